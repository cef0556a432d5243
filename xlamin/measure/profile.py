"""Where a jitted Program's time goes: its kernels, and the ops and source lines behind them."""

import re
from collections.abc import Iterator

from msgspec import Struct

from xlamin.measure.lab import Lab
from xlamin.program.graph import Program, Source, walk
from xlamin.worker.client import WorkerFailure

_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) \(.*\{\n(?:.*\n)*?\}$", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = .*$", re.MULTILINE)
_CALLED = re.compile(r"(?:calls|body|condition|to_apply|_computations?)=\{?((?:%[\w.-]+(?:, (?=%))?)+)")


class Kernel(Struct, frozen=True):
    """A fusion, or another instruction that runs as one."""

    name: str
    seconds: float
    share: float
    ops: tuple[int, ...]  # the ids of the first results of the top-level ops behind it
    sources: tuple[Source, ...]
    hlo: str


def profile(lab: Lab, program: Program) -> list[Kernel]:
    """Hottest first. Empty if it cannot be profiled."""
    try:
        options = lab.setup.compiler_options
        found = lab.call(lab.worker(), "compiler.profile", program=lab.steps(program), calls=3, options=options)
    except WorkerFailure:
        return []
    return kernels(found["hlo"], found["seconds"], program)


def kernels(hlo: str, seconds: dict[str, float], program: Program) -> list[Kernel]:
    computations = {match[1]: match[0] for match in _COMPUTATION.finditer(hlo)}
    instructions = {match[1]: match[0] for match in _INSTRUCTION.finditer(hlo)}

    def called(text: str) -> Iterator[str]:
        for name in dict.fromkeys(name for names in _CALLED.findall(text) for name in re.findall(r"%([\w.-]+)", names)):
            yield computations.get(name, "")
            yield from called(computations.get(name, ""))

    texts = {
        name: [*called(instructions[name]), instructions[name].strip()] for name in seconds if name in instructions
    }
    # A loop's event spans those of its body, where they have their own.
    leaves = [name for name in texts if not seconds.keys() & _INSTRUCTION.findall("\n".join(texts[name][:-1]))]
    total, ops = sum(seconds[name] for name in leaves) or 1.0, {op.results[0].id: op for op in program.ops}
    found = []
    for name in sorted(leaves, key=lambda name: -seconds[name]):
        text = "\n\n".join(texts[name])
        ids = sorted({int(id) for id in re.findall(r'op_name="[^"]*?\bop(\d+)\b', text)} & ops.keys())
        sources = {str(op.source): op.source for op in walk(ops[id] for id in ids) if op.source}.values()
        found.append(
            Kernel(name, seconds[name], seconds[name] / total, tuple(ids), tuple(sources), without_metadata(text))
        )
    return found


def without_metadata(hlo: str) -> str:
    """Metadata holds the names and paths of files."""
    hlo = re.sub(r"(?m)^(FileNames|FunctionNames|FileLocations|StackFrames)\n(\d+ .*\n)*\n*", "", hlo)
    return re.sub(r', metadata=\{(?:[^}"]|"(?:[^"\\]|\\.)*")*\}', "", hlo)
