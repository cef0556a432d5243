"""Compares a program's values under jit with those of the ways without it, and accounts for any difference."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.baselines.op_by_op import OpByOp
from xlamin.explore import long_loops, origin
from xlamin.explore.examination import Examination
from xlamin.explore.fault import Fault
from xlamin.program.graph import WHILE, Op, Program, Source
from xlamin.program.precision import random_outputs
from xlamin.program.sharding.ops import device_count, shard_maps
from xlamin.program.sharding.unshard import unsharded
from xlamin.symptoms.difference import Difference
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.verdict import Holds, Rejected, Unsure
from xlamin.triage import unstable
from xlamin.triage.findings import Finding, finding_of
from xlamin.worker.client import WorkerFailure

_DIFFERS_PART_WAY = (
    "a while loop differs part of the way through, which rounding may explain, and is too long to compare at its end. "
    "Give --symptom mismatch --baseline op-by-op"
)


def look(examination: Examination, criterion: Mismatch) -> Iterator[Finding]:
    program = examination.program
    differing: list[tuple[Examination, Baseline, Difference]] = []
    if program.twins:
        return
    if random := random_outputs(program):
        examination.notes.ruled_out.append(
            f"mismatch: {len(random):,} of its outputs are drawn anew at each call, so they have no value to compare"
        )
    if _agrees_with_numpy(examination):
        return
    for baseline in chain.from_iterable(examination.candidates(baselines.finding("mismatch"))):
        is_stepwise = baseline == OpByOp() and not examination.baseline
        # Within a shard_map JAX may compile for each dispatch. The one-device form has just been compared.
        examined = examination.of(unsharded(program)) if is_stepwise and shard_maps(program) else examination
        if is_stepwise and (loops := long_loops.too_long(examined)) is not None:
            yield from _in_first_trips(examined, criterion, baseline, loops)
            continue
        # A fragile NaN is no fault if the ways without jit do not even agree with each other.
        verdict = examined.check(Mismatch(may_be_fragile=False) if differing else criterion, baseline)
        if isinstance(verdict, Holds) and examination.shortening.share < 1 and _has_while_loop(program):
            examination.notes.missed.append(_DIFFERS_PART_WAY)
            return
        if isinstance(verdict, Holds):
            part = None if examined is examination else examined.program
            yield from _located(examination, examination.fault(criterion, baseline, verdict.seen, part))
            return
        if verdict.seen and verdict.seen.differs:
            differing.append((examined, baseline, verdict.seen))
    if differing:  # the first, unless that is only rounding and a later one is more
        yield from _not_wrong(*min(differing, key=lambda each: each[2].is_only_rounding))


def _agrees_with_numpy(examination: Examination) -> bool:
    """Compares with NumPy first. Most programs agree up to rounding, and then no op need be compiled on its own."""
    program = examination.program
    if examination.baseline or examination.bench.setup.backend != "cpu" or device_count(program) > 1:
        return False
    if OpByOp().apply(program) is None or long_loops.too_long(examination) is not None:
        return False
    verdict = examination.verdict(Mismatch(is_against_numpy=True), OpByOp())
    if not (isinstance(verdict, Rejected) and (seen := verdict.seen) and seen.is_only_rounding):
        return False
    examination.notes.ruled_out.append(f"mismatch op by op: {verdict.why}")
    if seen.differs:
        _note_rounding(examination, "op by op with NumPy", seen)
    return True


def _in_first_trips(
    examination: Examination, criterion: Mismatch, baseline: Baseline, loops: list[Op]
) -> Iterator[Finding]:
    outcome = None
    for part, uncut in long_loops.first_trips(examination, loops):
        if _agrees_with_numpy(examination.of(part)):
            outcome = "the results agree"
            continue
        verdict = examination.check(criterion, baseline, part)
        if isinstance(verdict, Holds) and _has_while_loop(part):
            verdict, part = Unsure(""), uncut
            if examination.shortening.share == 1:
                with examination.bench.budget.at_most(origin.LOCATING_SECONDS):
                    verdict = examination.check(criterion, baseline, uncut)
            if isinstance(verdict, Unsure):
                examination.notes.missed.append(_DIFFERS_PART_WAY)
        if isinstance(verdict, Holds):
            fault = examination.fault(criterion, baseline, verdict.seen, part)
            yield from _located(examination, replace(fault, source=part.ops[-1].source))
            return
        outcome = verdict.why or "it is unsure"
    if outcome:
        examination.notes.ruled_out.append(
            f"mismatch {baseline.phrase}: in the first trips of its long loops, {outcome}"
        )
    else:
        examination.notes.missed.append(
            "its loops are too long to run op by op, so a wrong result within them would go unseen. "
            "Call it with fewer steps, or give --symptom mismatch --baseline op-by-op"
        )


def _has_while_loop(program: Program) -> bool:
    """Returns whether the program has a while loop at its top level.

    Rounding can change how far an adaptive solver gets in so many trips, so only its end is judged.
    """
    return any(op.name == WHILE for op in program.ops)


def _first_line(examination: Examination, baseline: Baseline, seen: Difference) -> Source | None:
    with examination.bench.budget.at_most(origin.LOCATING_SECONDS):
        return origin.first_differing(examination.bench, examination.program, baseline, seen).source
    return None


def _located(examination: Examination, fault: Fault[Difference]) -> Iterator[Finding]:
    """Yields the finding twice. The first is there in case time runs out before its line and its cause are known."""
    yield finding_of(examination, fault)
    bench, baseline = examination.bench, fault.other_way
    with bench.budget.at_most(origin.locating_seconds(examination)):
        for smaller in origin.ever_smaller_mismatches(examination, fault):
            fault = smaller
    with bench.budget.at_most(origin.LOCATING_SECONDS):
        first = origin.first_differing(bench, fault.start, baseline, fault.seen)
        fault = replace(fault, source=first.source or fault.source, at_fault=(first.id,))
    with bench.budget.at_most(origin.LOCATING_SECONDS):
        comparison = baseline.apply(fault.start)
        assert comparison
        cause = origin.cause(bench, comparison, fault.seen)
        whole = replace(fault.whole, cause=cause) if fault.is_seen_in_original else fault.whole
        fault = replace(fault, seen=replace(fault.seen, cause=cause), whole=whole)
    yield finding_of(examination, fault)


def _not_wrong(examination: Examination, baseline: Baseline, seen: Difference) -> Iterator[Finding]:
    """Accounts for a difference that is not shown to be XLA's fault."""
    assert seen.example
    example, notes = seen.example.words(baseline.phrase), examination.notes
    try:
        finding = None if seen.is_only_rounding else unstable.beyond_range(examination, baseline, seen)
    except WorkerFailure as failure:
        notes.missed.append(f"{example}, and the cause could not be sought ({failure.first_line})")
        return
    if finding:
        yield finding
    elif seen.undecided or seen.lost:
        notes.settle("mismatch")
        notes.missed.append(f"{example}. That does not show which side is at fault. Try --baseline option")
    elif seen.lost_under_jit:
        yield unstable.without_digits(examination, _first_line(examination, baseline, seen), baseline, seen)
    else:
        _note_rounding(examination, baseline.phrase, seen)


def _note_rounding(examination: Examination, baseline_phrase: str, seen: Difference) -> None:
    assert seen.example
    example = seen.example.words(baseline_phrase)
    examination.notes.leads.append(f"Rounding changes {seen.disputed:,} of {seen.total:,} elements: {example}.")
