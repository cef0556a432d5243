"""Reads from optimised HLO what XLA does to the costliest op of a kernel. That needs no clock and no metadata."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from xlamin.measure.hlo import Instruction, Optimized

How = Literal["copied", "recomputed", "in_loop", "fused", "itself"]

_LEAST_TIMES = 2.0  # from here on an op counts as recomputed
_MOST_PATHS = 64  # that are told apart; they double with each step of a stencil
_REINDEXES = ("slice", "dynamic-slice", "broadcast", "transpose", "reverse", "pad", "gather")
_READS_ALL = ("reduce", "reduce-window", "concatenate", "dot", "convolution", "dynamic-update-slice")
_ATTRIBUTES = re.compile(r"(?:slice|dimensions|padding)=(\{.*?\}|\S+)")
_WORDS: dict[How, str] = {
    "copied": "an array that XLA copies",
    "recomputed": "{op} recomputed {times:,.0f} times in a fusion",
    "in_loop": "{op} in a loop body",
    "fused": "{op} in a fusion",
    "itself": "{op}",
}


class Mark(Struct, frozen=True):
    """Says what is seen of an op in the optimised HLO. A smaller program has the same fault only if it has this too."""

    how: How
    opcode: str
    times: float = 1.0  # that each of its elements is computed

    def words(self, quote: str = "") -> str:
        return _WORDS[self.how].format(op=f"{quote}{self.opcode}{quote}", times=self.times)

    def found_in(self, module: Optimized) -> "Mark | None":
        """Returns the strongest mark of this kind in another module."""
        alike = (
            mark
            for kernel in module.scheduled()
            for instruction, times in computed_in(module, kernel)
            if instruction.opcode == self.opcode
            for mark in marks_of(module, instruction, times)
            if mark.how == self.how
        )
        return max(alike, key=lambda mark: mark.times, default=None)


def marks_of(module: Optimized, instruction: Instruction, times: float) -> list[Mark]:
    """Returns all that can be said of an instruction, the most particular first."""
    seen: dict[How, bool] = {
        "copied": instruction.opcode == "copy",
        "recomputed": times >= _LEAST_TIMES,
        "in_loop": instruction.name in module.in_loops,
        "fused": instruction.name in module.fused,
        "itself": True,
    }
    return [Mark(how, instruction.opcode, round(times, 1)) for how, is_seen in seen.items() if is_seen]


def computed_in(module: Optimized, kernel: Instruction) -> Iterator[tuple[Instruction, float]]:
    """Yields the instructions of a kernel, each with how often the kernel computes one of its elements."""
    if kernel.opcode != "fusion":
        yield kernel, 1.0
        return
    body = module.computations[module.callees(kernel)[0]]
    if "kind=kCustom" in kernel.line:  # a library runs it, in its own way
        yield from ((instruction, 1.0) for instruction in body)
        return
    # A loop fusion computes each element of its result from scratch. Readers at the same index share what they read,
    # and each other way from the result to an instruction computes it once more.
    wanted: dict[str, dict[object, float]] = defaultdict(dict)
    for instruction in reversed(body):
        own: dict[object, float] = {(): _elements(instruction)} if instruction.is_root else wanted[instruction.name]
        if len(own) > _MOST_PATHS:
            own = {instruction.name: sum(own.values())}
        yield instruction, sum(own.values()) / _elements(instruction)
        for position, name in enumerate(instruction.operands):
            step, factor = _reading(instruction, position, module.instructions[name])
            for path, elements in own.items():
                longer = hash((path, step)) if step else path
                wanted[name][longer] = max(wanted[name].get(longer, 0.0), factor * elements)


def _reading(reader: Instruction, position: int, operand: Instruction) -> tuple[object, float]:
    """Returns what sets the reader's index apart from its operand's, and the elements read for each of its own."""
    factor = _elements(operand) / _elements(reader)
    step = reader.opcode, position, reader.type, *_ATTRIBUTES.findall(reader.line)[:1]
    if factor * _elements(reader) == 1:
        return "scalar", 0.0  # LLVM moves it out of the loop
    if reader.opcode in _REINDEXES and position == 0:
        return (*step, *reader.operands[1:]), 1.0
    if reader.opcode in _READS_ALL:
        return step, factor
    return None, factor


def _elements(instruction: Instruction) -> int:
    dimensions = re.search(r"\[([\d,]*)\]", instruction.type)
    return max(1, math.prod(map(int, re.findall(r"\d+", dimensions[1])))) if dimensions else 1
