"""Where a jitted Program's time goes: its kernels, and the ops and source lines behind them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from xlamin.lift.writer import OP_SCOPE
from xlamin.measure.lab import Lab, Trial
from xlamin.program.cost import cost
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Source, walk
from xlamin.worker.client import WorkerFailure

_CALLS = 2
_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) \(.*\{\n(?:.*\n)*?\}$", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = .*$", re.MULTILINE)
_CALLED = re.compile(r"(?:calls|body|condition|to_apply|_computations?)=\{?((?:%[\w.-]+(?:, (?=%))?)+)")


class Kernel(Struct, frozen=True):
    """A fusion, or another instruction that runs as one."""

    name: str
    seconds: float
    share: float
    ops: tuple[int, ...]  # the ids of the ops behind it, the costliest first, and then of the loops around them
    sources: tuple[Source, ...]  # in the same order
    hlo: str


def profile(lab: Lab, program: Program) -> list[Kernel]:
    """Hottest first. Empty if it cannot be profiled."""
    try:
        with lab.trial(lab.lift_scoped(program), reuse=False) as trial:
            return profile_in(trial, program)
    except WorkerFailure:
        return []


def profile_in(trial: Trial, program: Program) -> list[Kernel]:
    """The trial is of `Lab.lift_scoped(program)`."""
    found = trial.ask("compiler.profile", calls=_CALLS)
    return kernels(found["hlo"], found["seconds"], program)


def hottest_op(found: Sequence[Kernel], program: Program) -> tuple[Op, float] | None:
    """The costliest op of the hottest kernel, and its share. Kernels of one op of the source count as one."""
    ops = {op.id: op for op in walk(program.ops, CONTROL_FLOW)}
    shares, examples = Counter[object](), dict[object, Op]()
    for kernel in found:
        if op := next((ops[id] for id in kernel.ops if id in ops), None):
            shares[op.kind, str(op.source)] += kernel.share  # type: ignore[assignment]
            examples.setdefault((op.kind, str(op.source)), op)
    return next(((examples[key], share) for key, share in shares.most_common(1)), None)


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
    total = sum(seconds[name] for name in leaves) or 1.0
    ops = {op.id: op for op in walk(program.ops, CONTROL_FLOW)}
    found = []
    for name in sorted(leaves, key=lambda name: -seconds[name]):
        text = "\n\n".join(texts[name])
        scopes = " ".join(re.findall(r'op_name="([^"]*)"', text))
        ids = {int(id) for id in re.findall(rf"\b{OP_SCOPE}(\d+)\b", scopes)} & ops.keys()
        ranked = sorted(ids, key=lambda id: (-cost(ops[id]), id))
        sources = {str(source): source.without_stack for id in ranked if (source := ops[id].source)}
        share = seconds[name] / total
        found.append(Kernel(name, seconds[name], share, tuple(ranked), tuple(sources.values()), without_metadata(text)))
    return found


def without_metadata(hlo: str) -> str:
    """Metadata holds the names and paths of files."""
    hlo = re.sub(r"(?m)^(FileNames|FunctionNames|FileLocations|StackFrames)\n(\d+ .*\n)*\n*", "", hlo)
    return re.sub(r', metadata=\{(?:[^}"]|"(?:[^"\\]|\\.)*")*\}', "", hlo)
