"""Runs the experiments that tell a loop which never ends from a hang in XLA."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from xlamin.capture.recording import CaptureFolder, Variant
from xlamin.explore.examination import Examination
from xlamin.measure.arbiter import Arbiter
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, WHILE, Block, Literal, Op, Value, reads, walk
from xlamin.worker.client import Ending, WorkerFailure
from xlamin.worker.runner import loops as runner

# Both fit in a minute, after the time for which the script itself was left to run.
JIT_SECONDS, _HOST_SECONDS = 8.0, 8.0
_NUDGED_RUNS = 5


class Unending(NamedTuple):
    loop: Op
    trips: int  # that it was seen to make
    period: int  # the trips after which its state repeats, or 0


def never_ends(folder: CaptureFolder, variant: Variant) -> bool:
    """Returns whether a loop of the call comes back to a state that it has been in, which is proof.

    The script is still running, and holds any accelerator.
    """
    program = folder.program(variant)
    if variant.has_callbacks or all(op.name != WHILE for op in walk(program.ops)):
        return False
    with Bench(replace(variant.setup, backend="cpu", local={}), folder.store, Budget(math.inf)) as bench:
        found = unending_without_jit(Examination(bench, program))
    return bool(found and found.period)


def runs_on_under_jit(examination: Examination) -> bool:
    """Returns whether a program with a while loop is still running after some seconds."""
    bench = examination.bench
    if bench.setup.target or not _loops(examination):
        return False
    with (
        suppress(WorkerFailure),  # a crash is for its own symptom to find
        bench.trial(bench.lift(Comparison(examination.suspect, "none")), fresh=True) as trial,
    ):
        return not trial.ask(runner.returns_within, seconds=JIT_SECONDS)
    return False


def unending_without_jit(examination: Examination) -> Unending | None:
    """Returns None if the loops end, or may yet: a long loop that is closing in on its end is not endless."""
    bench, loops = examination.bench, _loops(examination)
    if not loops:
        return None
    notes: dict[int, Any] = {}
    for loop in loops:
        carries, comparisons = _deciding(loop)
        notes[loop.id] = {"deciding": carries}
        notes |= {op.id: {"constant": _constant(op, loop)} for op in comparisons}
    script = Arbiter(bench, examination.suspect).watched(examination.suspect, notes)
    found = None
    with suppress(WorkerFailure), bench.waiting(3 * _HOST_SECONDS):
        found = bench.ask_apart(runner.on_host, script, _HOST_SECONDS)
    if not found or found["position"] is None or (found["is_closing_in"] and not found["period"]):
        return None
    loop = next(loop for loop in loops if loop.id == list(notes)[found["position"]])
    return Unending(loop, found["trips"], found["period"] or 0)


def ended_by_rounding(examination: Examination) -> Op | None:
    """Returns a loop that ends without jit only because of how its ops happen to round."""
    bench, loops, arbiter = examination.bench, _loops(examination), Arbiter(examination.bench, examination.suspect)
    if not loops or not arbiter.notes:
        return None
    script = arbiter.watched(examination.suspect, arbiter.notes)
    try:
        with bench.waiting(_NUDGED_RUNS * _HOST_SECONDS):
            bench.ask_apart(runner.run_nudged, script, _NUDGED_RUNS)
    except WorkerFailure as failure:
        if failure.ending is not Ending.HANG:
            raise
        return loops[-1]
    return None


def _loops(examination: Examination) -> list[Op]:
    return [op for op in walk(examination.suspect.ops, CONTROL_FLOW) if op.name == WHILE]


def _deciding(loop: Op) -> tuple[list[int], list[Op]]:
    """Returns the carries on which the loop's test depends, now or in a later trip, and the comparisons on the way."""
    test, body = loop.regions
    needed = _needed(test, test.results)
    carries: list[int] = []
    while (found := [k for k, pair in enumerate(zip(test.params, body.params)) if needed & {*pair}]) != carries:
        carries = found
        needed |= _needed(body, (body.results[k] for k in carries))
    on_the_way = (op for op in (*test.ops, *body.ops) if needed.intersection(op.results))
    return carries, [op for op in walk(on_the_way, CONTROL_FLOW) if op.kind == "compare"]


def _needed(block: Block, results: Iterable[Value]) -> set[Value]:
    needed = set(results)
    for op in reversed(block.ops):
        if needed.intersection(op.results):
            needed.update(reads(op))
    return needed


def _constant(comparison: Op, loop: Op) -> float:
    """Returns the literal number in a comparison, or 0 if there is none. Lifting writes it into the expression."""
    splats = {op.results[0]: op.operands[0] for op in walk([loop]) if op.kind == "broadcast_in_dim"}
    values = (splats.get(value, value) for value in comparison.operands)  # type: ignore[arg-type]
    return next((value.number.real for value in values if isinstance(value, Literal)), 0.0)
