"""Reads optimised HLO: its instructions, and the ops and source lines behind each."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from xlamin.lift.writer import OP_SCOPE
from xlamin.program.cost import cost
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Source, walk
from xlamin.program.sharding.ops import device_count

_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) \(.*\{\n(?:.*\n)*?\}$", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ +(ROOT )?%?([\w.-]+) = (\(.*?\)|\S+) ([\w-]+)\((.*)$", re.MULTILINE)
_CALLED = re.compile(r"(?:calls|body|condition|to_apply|_computations?)=\{?((?:%[\w.-]+(?:, (?=%))?)+)")
_NAME = re.compile(r"%([\w.-]+)")
_ARRAY = re.compile(r"\b(pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
_RUNS_ITS_CALLEES = ("while", "conditional", "call")
# By HLO's opcode, the kind of op that a pass may rebuild, and how many times as large padding may make it.
_REBUILT = {"convolution": ("convolution", 1), "dot": ("dot_general", 1), "reduce-window": ("reduce_window", 2)}


@dataclass(frozen=True)
class Instruction:
    name: str
    type: str
    opcode: str
    line: str
    is_root: bool
    operands: tuple[str, ...]

    @property
    def arrays(self) -> list[tuple[int, str]]:
        """Returns the bytes and the type of each result."""
        return [
            (math.prod(map(int, re.findall(r"\d+", found[3]))) * max(1, int(found[2] or 8) // 8), found[0])
            for found in _ARRAY.finditer(self.type)
        ]


class Optimized:
    """Holds a compiled module. If it is that of a scoped lift, its metadata names the Program's ops."""

    def __init__(self, text: str, program: Program) -> None:
        found = list(_COMPUTATION.finditer(text))
        self._texts = {match[2]: match[0] for match in found}
        self.entry = next((match[2] for match in found if match[1]), "")
        self.computations = {name: list(_instructions(body)) for name, body in self._texts.items()}
        self.instructions = {each.name: each for body in self.computations.values() for each in body}
        self._ops = {op.id: op for op in walk(program.ops, CONTROL_FLOW)}
        self._ops_behind: dict[str, list[Op]] = {}
        self.is_partitioned = device_count(program) > 1

    def callees(self, instruction: Instruction) -> list[str]:
        """Returns the names of the computations that the instruction calls, however deeply."""
        direct = [name for names in _CALLED.findall(instruction.line) for name in _NAME.findall(names)]
        deeper = (name for each in direct for inner in self.computations.get(each, ()) for name in self.callees(inner))
        return list(dict.fromkeys([*direct, *deeper]))

    def text(self, instruction: Instruction) -> str:
        return "\n\n".join([*(self._texts.get(name, "") for name in self.callees(instruction)), instruction.line])

    def scheduled(self, computation: str | None = None) -> Iterator[Instruction]:
        """Yields the instructions that are not within a fusion or a reduction, and so have buffers."""
        for instruction in self.computations.get(computation or self.entry, ()):
            yield instruction
            if instruction.opcode in _RUNS_ITS_CALLEES:
                for names in _CALLED.findall(instruction.line):
                    for name in _NAME.findall(names):
                        yield from self.scheduled(name)

    @cached_property
    def in_loops(self) -> set[str]:
        return self._names_within("while")

    @cached_property
    def fused(self) -> set[str]:
        return self._names_within("fusion")

    def _names_within(self, opcode: str) -> set[str]:
        callers = (each for each in self.instructions.values() if each.opcode == opcode)
        called = {name for caller in callers for name in self.callees(caller)}
        return {each.name for name in called for each in self.computations.get(name, ())}

    def ops(self, instruction: Instruction) -> list[Op]:
        """Returns the ops behind the instruction, the costliest first, and then the loops around them."""
        if instruction.name not in self._ops_behind:
            self._ops_behind[instruction.name] = self._find_ops(instruction)
        return self._ops_behind[instruction.name]

    def _find_ops(self, instruction: Instruction) -> list[Op]:
        inside = (each for name in self.callees(instruction) for each in self.computations.get(name, ()))
        ids = self._named_ids(self.text(instruction))
        ids |= {op.id for each in (instruction, *inside) for op in self._ops_rebuilt_as(each)}
        return sorted((self._ops[id] for id in ids), key=lambda op: (-cost(op), op.id))

    def _named_ids(self, text: str) -> set[int]:
        scopes = " ".join(re.findall(r'op_name="([^"]*)"', text))
        return {int(id) for id in re.findall(rf"\b{OP_SCOPE}(\d+)\b", scopes)} & self._ops.keys()

    def _ops_rebuilt_as(self, instruction: Instruction) -> list[Op]:
        """Returns the ops that an instruction without an op's name may stand for, by its kind and size.

        A pass that rebuilds an op in another layout may drop its metadata.
        """
        if instruction.opcode not in _REBUILT or self._named_ids(instruction.line):
            return []
        (kind, growth), array = _REBUILT[instruction.opcode], _ARRAY.search(instruction.type)
        size = math.prod(map(int, re.findall(r"\d+", array[3]))) if array else 0
        alike = [op for op in self._unnamed_ops if op.kind == kind]
        of_that_size = [op for op in alike if size / growth <= math.prod(op.type.shape) <= size]
        return of_that_size or (
            alike if instruction.opcode == "convolution" else []
        )  # groups may be masked in a larger one

    @cached_property
    def _unnamed_ops(self) -> list[Op]:
        named = self._named_ids("\n".join(each.line for each in self.instructions.values() if each.opcode in _REBUILT))
        return [op for op in self._ops.values() if op.id not in named]

    def blamed_ops(self, instruction: Instruction) -> list[Op]:
        """Returns the ops to blame for the instruction, which are its own if it has any.

        For one that XLA added, such as a copy, they are those that it serves, or else those that it follows.
        """
        operands = (self.ops(self.instructions[name]) for name in instruction.operands if name in self.instructions)
        return self.ops(instruction) or self.served_ops(instruction) or next(filter(None, operands), [])

    def served_ops(self, instruction: Instruction) -> list[Op]:
        """Returns the ops of its first reader that has any. A tuple stands for the loop that reads it."""
        readers = self._readers[instruction.name]
        served = (self.served_ops(each) if each.opcode == "tuple" else self.ops(each) for each in readers)
        return next(filter(None, served), [])

    @cached_property
    def _readers(self) -> dict[str, list[Instruction]]:
        readers = defaultdict(list)
        for instruction in self.instructions.values():
            for name in instruction.operands:
                readers[name].append(instruction)
        return readers


def _instructions(text: str) -> Iterator[Instruction]:
    for found in _INSTRUCTION.finditer(text):
        operands = tuple(_NAME.findall(re.split(r"\)(?:, \w+=|$)", found[5])[0]))
        yield Instruction(found[2], found[3], found[4], found[0].strip(), bool(found[1]), operands)


def sources_of(ops: list[Op]) -> tuple[Source, ...]:
    return tuple({str(op.source): op.source.without_stack for op in ops if op.source}.values())


def without_metadata(hlo: str) -> str:
    """Returns the HLO without its metadata, which holds the names and paths of files."""
    hlo = re.sub(r"(?m)^(FileNames|FunctionNames|FileLocations|StackFrames)\n(\d+ .*\n)*\n*", "", hlo)
    return re.sub(r', metadata=\{(?:[^}"]|"(?:[^"\\]|\\.)*")*\}', "", hlo)
