"""Where a jitted Program's time goes: its kernels, and the ops and source lines behind them."""

from collections.abc import Sequence

from msgspec import Struct

from xlamin import policy
from xlamin.measure.bench import Trial
from xlamin.measure.hlo import Instruction, Optimized, sources_of, without_metadata
from xlamin.measure.work import Peak, Work, work_of
from xlamin.program.cost import cost
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Source, walk
from xlamin.program.locations import is_users_file
from xlamin.worker.runner import compiler

_CALLS = 3
UNNAMED = "(kernels that the profiler did not name)"
_TOUCH_A_PART = ("gather", "scatter", "slice", "dynamic-slice", "dynamic-update-slice")


class Kernel(Struct, frozen=True):
    """A fusion, or another instruction that runs as one."""

    name: str
    seconds: float
    share: float
    ops: tuple[int, ...]  # the ids of the ops behind it, the costliest first, and then of the loops around them
    sources: tuple[Source, ...]  # in the same order
    hlo: str
    work: Work = Work()  # in a call; none where it is not known
    library_line: str = ""  # behind the first of the sources, where that calls a library

    def is_near(self, peak: Peak) -> bool:
        """Returns whether it computes or moves data so fast that no spelling of the same work could gain much."""
        return self.seconds > 0 and peak.share(self.work, self.seconds) > policy.NEAR_PEAK_SHARE


def profile_in(trial: Trial, module: Optimized, *, is_long: bool = False) -> list[Kernel]:
    """Returns the kernels of the trial's suspect, hottest first, or none if the profile names none.

    The trial is of a scoped lift, and the module is its suspect. Time that belongs to no instruction of the module
    is one Kernel, called UNNAMED, so that the other shares stay true.
    """
    events = trial.ask(compiler.profile, 1 if is_long else _CALLS)
    timed = [module.instructions[name] for name in events if name in module.instructions]
    # A loop's event spans those of its body, where they have their own.
    leaves = [each for each in timed if not any(inner.name in events for inner in _within(module, each))]
    unnamed = sum(seconds for name, (seconds, _) in events.items() if name not in module.instructions)
    total = sum(events[each.name][0] for each in leaves) + unnamed or 1.0
    kernels = [_kernel(module, each, *events[each.name], total=total) for each in leaves]
    if kernels and unnamed:
        kernels.append(Kernel(UNNAMED, unnamed, unnamed / total, ops=(), sources=(), hlo=""))
    return sorted(kernels, key=lambda kernel: -kernel.seconds)


def hottest_op(found: Sequence[Kernel], program: Program) -> tuple[Op, float] | None:
    """The costliest op of the hottest kernel, and about its own share. Kernels of one op of the source count as one."""
    ops = {op.id: op for op in walk(program.ops, CONTROL_FLOW)}
    groups: dict[tuple[str, str], list[tuple[Kernel, list[Op]]]] = {}
    for kernel in found:
        if fused := [ops[id] for id in kernel.ops if id in ops]:
            groups.setdefault(_origin(fused[0]), []).append((kernel, fused))
    if not groups:
        return None
    origin, group = max(groups.items(), key=lambda each: sum(kernel.share for kernel, _ in each[1]))

    def own_part(fused: list[Op]) -> float:
        whole = sum(map(cost, fused))
        return sum(cost(op) for op in fused if _origin(op) == origin) / whole if whole else 1.0

    return group[0][1][0], sum(kernel.share * own_part(fused) for kernel, fused in group)


def _origin(op: Op) -> tuple[str, str]:
    return op.kind, str(op.source)


def _within(module: Optimized, instruction: Instruction) -> list[Instruction]:
    return [each for name in module.callees(instruction) for each in module.computations.get(name, ())]


def _kernel(module: Optimized, instruction: Instruction, seconds: float, runs: float, total: float) -> Kernel:
    ops = module.blamed_ops(instruction)
    work = _work(module, instruction)
    return Kernel(
        instruction.name,
        seconds,
        seconds / total,
        tuple(op.id for op in ops),
        sources_of(ops),
        without_metadata(module.text(instruction)),
        Work(runs * work.flops, runs * work.bytes),
        _library_line(next((op.source for op in ops if op.source), None)),
    )


def _work(module: Optimized, instruction: Instruction) -> Work:
    opcodes = {each.opcode for each in (instruction, *_within(module, instruction))}
    if "while" in opcodes:
        return Work()  # its trips are not counted
    if module.is_partitioned:
        return Work()  # a device's share of the ops is not known
    work = work_of(module.ops(instruction))
    if opcodes.intersection(_TOUCH_A_PART):
        return work
    touched = (module.instructions[name] for name in {instruction.name, *instruction.operands})
    return Work(work.flops, sum(size for each in touched for size, _ in each.arrays))


def _library_line(source: Source | None) -> str:
    """From the package's name on, which holds none of the user's folders."""
    if not source or not source.stack or is_users_file((frame := source.stack[0]).path):
        return ""
    _, installed, path = frame.path.rpartition("-packages/")
    return f"{path}:{frame.line}" if installed else ""
