"""Finds where in a program a wrong result or a crash begins, and what in XLA makes a wrong result."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

from msgspec.structs import replace

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.baselines.option import DISABLE, Option
from xlamin.explore.cuts import made_up
from xlamin.explore.examination import Examination
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.lift.writer import OP_SCOPE
from xlamin.measure.arbiter import Arbiter
from xlamin.measure.bench import Bench
from xlamin.measure.first_run import first_run
from xlamin.program.comparison import Comparison
from xlamin.program.cutting import narrowed
from xlamin.program.edit import slice_for
from xlamin.program.graph import CASE, SCAN, WHILE, Op, Program, free_vars, reads, walk
from xlamin.program.precision import PRODUCTS
from xlamin.program.sharding.ops import device_count
from xlamin.symptoms.crash import Crash
from xlamin.symptoms.death import Death, death
from xlamin.symptoms.difference import Difference
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.verdict import Holds
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compiler, extremes

LOCATING_SECONDS = 20.0
_LOCATING_COMPILATIONS = 10  # of the whole: the windows of all rounds come to about four times its ops
_SLOWEST_BASELINE_SECONDS = 0.2
_PRODUCT = re.compile(rf" (?:multiply|divide)\(.*op_name=\"[^\"]*\b{OP_SCOPE}(\d+)\b")


def locating_seconds(examination: Examination) -> float:
    function = examination.function
    compiling = max(examination.run.compilation.seconds, function.compile_seconds / max(1, function.compilations))
    return LOCATING_SECONDS + _LOCATING_COMPILATIONS * compiling


def working_baseline(examination: Examination, seen: Death) -> Baseline | None:
    """Returns the first way in which a program that crashes does run."""
    candidates = chain.from_iterable(examination.candidates(baselines.finding(Crash.name)))
    quick = (
        each for each in candidates if each.least_dispatch_seconds(examination.program) < _SLOWEST_BASELINE_SECONDS
    )
    explorer = examination.explorer_of(Crash(), seen)
    return next((each for each in quick if explorer.result(each).left < 1), None)


def ever_smaller_crashes(examination: Examination, seen: Death) -> Iterator[Program]:
    crashes = partial(_crashes, examination, seen)
    return _windows(examination, examination.suspect, crashes, needs_values=not seen.is_in_compiler)


def ever_smaller_mismatches(examination: Examination, fault: Fault[Difference]) -> Iterator[Fault[Difference]]:
    """Yields the fault with a start that is ever smaller, and has the values that its ops get in the function."""
    seen, criterion = [fault.seen], fault.criterion

    def is_wrong(part: Program) -> bool:
        if isinstance(verdict := examination.verdict(criterion, fault.other_way, part), Holds):
            seen.append(verdict.seen)
        return isinstance(verdict, Holds)

    for part in _windows(examination, fault.start, is_wrong, needs_values=True):
        yield replace(fault, start=part, seen=seen[-1])


def _windows(
    examination: Examination, program: Program, shows: Callable[[Program], bool], *, needs_values: bool
) -> Iterator[Program]:
    if device_count(program) > 1 or program.twins:
        return iter(())
    return narrowed(program, shows, lambda whole: partial(examination.probe.real, whole) if needs_values else made_up)


def _crashes(examination: Examination, seen: Death, part: Program) -> bool:
    if seen.is_in_compiler:  # a loop on made-up values may never end, so it is not run
        failure = first_run(examination.bench, part, only_compile=True).failure
        return bool(failure and (found := death(failure)) and found.is_like(seen))
    return isinstance(examination.verdict(Crash(original=seen), Baseline(), part), Holds)


def first_extreme(examination: Examination, baseline: Baseline) -> tuple[int, Op] | None:
    """Returns the kind of the first event of `runner.extremes` behind a difference, and the op that makes it."""
    bench, comparison = examination.bench, baseline.apply(examination.program)
    assert comparison
    with bench.trial(bench.lift(comparison)) as trial:
        trial.agreement()  # which fetches a baseline that runs elsewhere
        return Arbiter.of(bench, comparison).first_event(trial)


def first_nan(examination: Examination) -> Op | None:
    """Returns the first op that makes a NaN which reaches an output, when the ops run one by one."""
    bench, comparison = examination.bench, Comparison(examination.suspect, "none")
    arbiter = Arbiter.of(bench, comparison)
    with bench.trial(bench.lift(comparison)) as trial:
        position = trial.ask(extremes.first_nan, narrow=arbiter.narrow, on_host=False) if arbiter.notes else None
    return (
        None
        if position is None
        else next(op for op in walk(arbiter.program.ops) if op.id == list(arbiter.notes)[position])
    )


def first_differing(bench: Bench, program: Program, baseline: Baseline, seen: Difference) -> Op:
    """Returns an op behind the worst output up to which both sides agree, and with which they no longer do."""
    assert seen.example
    needed = slice_for(program, [program.outputs[seen.example.output]])

    def differs_after(position: int) -> bool:
        if comparison := baseline.apply(_up_to(needed, position)):
            with suppress(WorkerFailure), bench.trial(bench.lift(comparison)) as trial:
                if seen.is_slight:
                    trial.tighten()
                return trial.agreement().differing > 0
        return False

    return needed.ops[bisect_left(range(len(needed.ops) - 1), True, key=differs_after)]


def first_crashing(examination: Examination, program: Program, seen: Death) -> Op:
    """Returns an op up to which the program runs, and with which it has the same crash. It looks into a loop too."""
    crashes = partial(_crashes, examination, seen)
    op = program.ops[bisect_left(range(len(program.ops) - 1), True, key=lambda k: crashes(_up_to(program, k)))]
    if op.name in (SCAN, WHILE, CASE):
        for region in op.regions:
            inputs = tuple(made_up([(var, op) for var in (*region.params, *free_vars(region))]))
            if region.ops and crashes(body := Program(inputs, region.ops, region.results)):
                return first_crashing(examination, body, seen)
    return op


def _up_to(program: Program, position: int) -> Program:
    """Returns the ops up to this one, which give all that the later ones and the caller read."""
    ops, rest = program.ops[: position + 1], program.ops[position + 1 :]
    read = {*program.outputs, *(var for op in rest for var in reads(op))}
    return replace(program, ops=ops, outputs=tuple(var for op in ops for var in op.results if var in read))


def cause(bench: Bench, comparison: Comparison, seen: Difference) -> str:
    """Returns what follows "It comes from". Each claim is an experiment: without that, the wrong values are gone."""
    explorer = Explorer(bench, Mismatch(), bench.lift(comparison), seen)
    without_fusion = Option(f"{DISABLE}={'fusion' if bench.setup.backend == 'cpu' else 'priority-fusion'}")
    results = explorer.explore([without_fusion, Option(f"{DISABLE}=algsimp")])
    is_from_fusion, is_from_simplifying = (each.left < 1 for each in results)
    # Without fusion the simplifications stay, and each op rounds alone.
    if seen.rounding_can_make_it and is_from_fusion:
        twice = " that is computed twice" if _repeats_a_product(bench, comparison.program) else ""
        what = f"a fused multiply-add of a product{twice}" if _has_multiply_add(comparison.program) else "a fused op"
        return f"the rounding in {what} (disabling fusion removes it)"
    if is_from_simplifying:
        return "an algebraic simplification (disabling algsimp removes it)"
    return "fusion (disabling it removes the fault)" if is_from_fusion else ""


def _has_multiply_add(program: Program) -> bool:
    """Returns whether a product of 32 bits or more is an operand of a sum or a difference.

    Processors have a fused multiply-add for such floats. Narrower ones gain digits in a fusion in any case.
    """
    ops = list(walk(program.ops))
    products = {op.results[0] for op in ops if op.kind in PRODUCTS and op.type.numpy.itemsize >= 4}
    return any(op.kind in ("add", "subtract") and products.intersection(op.operands) for op in ops)


def _repeats_a_product(bench: Bench, program: Program) -> bool:
    with (
        suppress(WorkerFailure),
        bench.trial(bench.lift(Comparison(program, "none"), scoped=True), reuse=False) as trial,
    ):
        return max(Counter(_PRODUCT.findall(trial.ask(compiler.optimized))).values(), default=0) > 1
    return False
