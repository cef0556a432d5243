"""Finds where a jitted Program's memory goes. That is read from the compiler, so the Program need not fit."""

import os
from typing import NamedTuple

from msgspec import Struct

from xlamin import limits
from xlamin.measure.bench import Trial
from xlamin.measure.hlo import Instruction, Optimized, sources_of
from xlamin.program.graph import Program, Source
from xlamin.worker.runner import compiler, device

_MOST_BUFFERS = 5
_OWNS_NO_BUFFER = ("parameter", "constant", "bitcast", "tuple", "get-tuple-element", "while", "conditional", "call")
_PASSES_ON = ("tuple", "bitcast", "get-tuple-element")
_COPIES_TO_COMPARE = 3  # both sides' results, and what comparing them takes


class Footprint(NamedTuple):
    given: int = 0  # bytes of the inputs and outputs, which every way to compute it needs
    scratch: int = 0
    fits_accelerator: bool | None = None  # None on the CPU

    @property
    def total(self) -> int:
        return self.given + self.scratch

    @property
    def fits(self) -> bool:
        """Returns whether a worker on this machine has the memory to run it, and to compare its results."""
        host_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * limits.CANDIDATE_MEMORY_SHARE
        to_compare = _COPIES_TO_COMPARE * self.given  # the results are compared on the host, wherever they were made
        if self.fits_accelerator is None:
            return to_compare + self.scratch < host_memory
        return self.fits_accelerator and to_compare < host_memory


class Buffer(Struct, frozen=True):
    """Describes an intermediate result that is stored."""

    type: str
    bytes: int
    ops: tuple[int, ...]
    sources: tuple[Source, ...]


def footprint(trial: Trial, side: str) -> Footprint:
    given, scratch = trial.ask(compiler.footprint, side)
    if not trial.bench.setup.uses_accelerator:
        return Footprint(given, scratch)
    # The inputs are loaded already. They count once more for the copy that a call gets to donate, or with other values.
    return Footprint(given, scratch, trial.ask(device.has_room_for, given + scratch))


def given_bytes(program: Program) -> int:
    arguments = [each.var for each in program.inputs if not (each.captured or each.donated)]
    return sum(value.type.bytes for value in (*arguments, *program.outputs))


def largest_buffers(module: Optimized, scratch: int) -> list[Buffer]:
    """Returns the few largest intermediate results, the largest first.

    One that is larger than all the scratch memory is left out, as it lives in an input or an output.
    """
    returned = _returned(module)
    stored = [
        (size, type, each)
        for each in module.scheduled()
        if each.opcode not in _OWNS_NO_BUFFER and each.name not in returned
        for size, type in each.arrays
        if size <= scratch
    ]
    buffers = []
    for size, type, instruction in sorted(stored, key=lambda each: -each[0])[:_MOST_BUFFERS]:
        ops = sorted(module.blamed_ops(instruction), key=lambda op: (-op.type.bytes, -op.id))
        buffers.append(Buffer(type, size, tuple(op.id for op in ops), sources_of(ops)))
    return buffers


def _returned(module: Optimized) -> set[str]:
    pending: list[Instruction] = [each for each in module.computations.get(module.entry, ()) if each.is_root]
    names = set()
    while pending:
        names.add((instruction := pending.pop()).name)
        if instruction.opcode in _PASSES_ON:
            pending += (module.instructions[name] for name in instruction.operands)
    return names
