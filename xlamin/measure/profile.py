"""Finds where a jitted Program's time goes: its kernels, and the ops and source lines behind them."""

from msgspec import Struct

from xlamin import policy
from xlamin.measure.bench import Trial
from xlamin.measure.hlo import Instruction, Optimized, sources_of, without_metadata
from xlamin.measure.marks import Mark, computed_in, marks_of
from xlamin.measure.work import Peak, Work, work_of
from xlamin.program.cost import cost
from xlamin.program.graph import Op, Source
from xlamin.program.locations import installed_path, is_users_file
from xlamin.worker.runner import compiler

UNNAMED = "(kernels that the profiler did not name)"
# HLO's names for StableHLO's ops, where they differ.
_OPCODES = {"dot_general": "dot", "broadcast_in_dim": "broadcast"}
_TOUCH_A_PART = ("gather", "scatter", "slice", "dynamic-slice", "dynamic-update-slice")


class Kernel(Struct, frozen=True):
    """Describes a fusion, or another instruction that runs as one kernel, with its time and the ops behind it."""

    name: str
    seconds: float
    share: float
    ops: tuple[int, ...]  # the ids of the ops behind it, the costliest first, and then of the loops around them
    sources: tuple[Source, ...]  # in the same order
    hlo: str
    work: Work = Work()  # in a call; none where it is not known
    library_line: str = ""  # behind the first of the sources, where that calls a library
    runs: float = 1.0  # in a call
    marks: tuple[Mark, ...] = ()  # of its costliest op, the most particular first
    lead_share: float = 1.0  # of its estimated work, that of the costliest op and the others of its kind

    def is_near(self, peak: Peak) -> bool:
        """Returns whether it computes or moves data so fast that no spelling of the same work could gain much."""
        return self.seconds > 0 and peak.share(self.work, self.seconds) > policy.NEAR_PEAK_SHARE


def profile_in(trial: Trial, module: Optimized, calls: int) -> list[Kernel]:
    """Returns the kernels of the trial's suspect, hottest first, or none if the profile names none.

    The trial is of a scoped lift, and the module is its suspect. Time that belongs to no instruction of the module
    is one Kernel, called UNNAMED, so that the other shares stay true.
    """
    events = trial.ask(compiler.profile, calls)
    timed = [module.instructions[name] for name in events if name in module.instructions]
    # A loop's event spans those of its body, where they have their own.
    leaves = [each for each in timed if not any(inner.name in events for inner in _within(module, each))]
    unnamed = sum(seconds for name, (seconds, _) in events.items() if name not in module.instructions)
    total = sum(events[each.name][0] for each in leaves) + unnamed or 1.0
    kernels = [_kernel(module, each, *events[each.name], total=total) for each in leaves]
    if kernels and unnamed:
        kernels.append(Kernel(UNNAMED, unnamed, unnamed / total, ops=(), sources=(), hlo=""))
    return sorted(kernels, key=lambda kernel: -kernel.seconds)


def _within(module: Optimized, instruction: Instruction) -> list[Instruction]:
    return [each for name in module.callees(instruction) for each in module.computations.get(name, ())]


def _kernel(module: Optimized, instruction: Instruction, seconds: float, runs: float, total: float) -> Kernel:
    ops, marks, lead_share = _ops_and_marks(module, instruction)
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
        runs,
        tuple(marks),
        round(lead_share, 2),
    )


def _ops_and_marks(module: Optimized, kernel: Instruction) -> tuple[list[Op], list[Mark], float]:
    """Returns the ops behind a kernel, first that on which it probably spends most, its marks and its share."""
    ops = module.blamed_ops(kernel)
    if kernel.opcode == "copy" or not ops:
        return ops, marks_of(module, kernel, 1.0), 1.0
    # A small loop runs as one kernel.
    parts = module.scheduled(module.callees(kernel)[0]) if kernel.opcode == "call" else [kernel]
    own: dict[int, tuple[float, Instruction]] = {}
    for instruction, times in (each for part in parts for each in computed_in(module, part)):
        for op in module.ops(instruction)[:1]:
            # An instruction that only lays out an op's operand bears that op's name too.
            if _OPCODES.get(op.kind, op.kind) == instruction.opcode.replace("-", "_"):
                own[op.id] = max(own.get(op.id, (0.0, instruction)), (times, instruction), key=lambda each: each[0])
    work = {op: cost(op) * max(1.0, own[op.id][0] if op.id in own else 1.0) for op in ops}
    lead = max(ops, key=work.__getitem__)
    share = sum(each for op, each in work.items() if op.kind == lead.kind) / (sum(work.values()) or 1.0)
    marks = marks_of(module, own[lead.id][1], own[lead.id][0]) if lead.id in own else []
    return [lead, *(op for op in ops if op is not lead)], marks, share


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
    """Returns the library's file and line that made the op, or "" if no library did.

    The path starts at the package's name, so it holds none of the user's folders.
    """
    if not source or not source.stack or is_users_file((frame := source.stack[0]).path):
        return ""
    path = installed_path(frame.path)
    return f"{path}:{frame.line}" if path else ""
