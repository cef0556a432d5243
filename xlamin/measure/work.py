"""Estimates the work that a kernel has to do, and how much of it this machine could do in the time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from xlamin.program.cost import MOVES_ONLY, multiply_adds
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Value, reads, stages

_PRODUCTS = ("dot", "dot_general", "convolution")
_READS_A_PART = ("gather", "slice", "dynamic_slice")
_WRITES_A_PART = {"dynamic_update_slice": 1, "scatter": -1}  # which operand is the part


class Work(NamedTuple):
    flops: float = 0.0
    bytes: float = 0.0


class Peak(Struct, frozen=True):
    """Holds the work that this machine can do in a second, as measured with a large product and a large copy."""

    flops: float
    bytes: float

    def share(self, work: Work, seconds: float) -> float:
        """Returns the share of the peak that this work reaches in these seconds, in flops or in bytes if more."""
        return max(work.flops / self.flops, work.bytes / self.bytes) / seconds


def work_of(ops: Sequence[Op]) -> Work:
    """Returns the flops and bytes that the ops need if each is done once. What XLA repeats thus shows as a low rate."""
    ops = [op for op in ops if op.name not in CONTROL_FLOW]
    made, read = {var for op in ops for var in op.results}, {value for op in ops for value in op.operands}
    moved: dict[Value, int] = {}
    for op in ops:
        sizes = {value: value.type.bytes for value in op.operands if value not in made}
        sizes |= {var: var.type.bytes for var in op.results if var not in read}
        if op.kind in _READS_A_PART and op.operands[0] in sizes:
            sizes[op.operands[0]] = min(sizes[op.operands[0]], op.type.bytes)
        if op.kind in _WRITES_A_PART:
            part = op.operands[_WRITES_A_PART[op.kind]].type.bytes
            sizes |= {whole: part for whole in (op.operands[0], op.results[0]) if whole in sizes}
        moved |= {value: max(size, moved.get(value, 0)) for value, size in sizes.items()}
    return Work(sum(map(_flops, ops)), sum(moved.values()))


def traffic_without_jit(program: Program) -> int:
    """Returns the bytes that are read and written if each stage runs on its own."""
    needed, moved = set(program.outputs), 0
    for run in reversed(stages(program.ops)):
        made, read = {var for op in run for var in op.results}, {var for op in run for var in reads(op)}
        in_part = {op.operands[0] for op in run if op.kind in _READS_A_PART}
        moved += sum(var.type.bytes for var in (read - made - in_part) | (made & needed))
        needed |= read
    return moved


def _flops(op: Op) -> float:
    """Estimates an op's flops. An elementwise op or a reduction takes one for each element, whatever the function."""
    if op.kind in _PRODUCTS:
        return 2 * multiply_adds(op)
    if op.kind in (*MOVES_ONLY, *_READS_A_PART, *_WRITES_A_PART):
        return 0.0
    return max(math.prod(value.type.shape) for value in (*op.operands, *op.results))
