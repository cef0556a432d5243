"""Looks for a baseline that gives a program's values in much less time, compile time or memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile

from xlamin import baselines, policy
from xlamin.baselines import Against, Barrier, Donated, Eager, OneDevice, OpByOp, Option, Respelled, Split, Version
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.option import accepted, memory_options
from xlamin.baselines.reordered import Reordered
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer, in_turn
from xlamin.measure.collectives import collectives
from xlamin.measure.first_run import FirstRun
from xlamin.measure.profile import hottest_op
from xlamin.measure.work import traffic_without_jit
from xlamin.program.comparison import Comparison
from xlamin.program.edit import keep_ops
from xlamin.program.graph import CASE, SCAN, SHARD_MAP, WHILE, Program, Source, walk
from xlamin.program.sharding.ops import device_count, shard_maps
from xlamin.program.sharding.unshard import one_share
from xlamin.symptoms import Compile, Memory, Run
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Effort, Gap, Holds, Rejected, Unsure, Verdict
from xlamin.triage import actions, donation, product_order
from xlamin.triage.examination import Examination
from xlamin.triage.findings import Finding

_MOST_OF_A_KIND = 5
_LEAST_TRIAL_SECONDS, _MOST_FURTHER_SECONDS = 0.2, 10.0


def look(examination: Examination, criterion: GapCriterion) -> Iterator[Finding]:
    """Yields ever better findings, until one is clear. A later one of the same kind takes the place of an earlier."""
    bench, run = examination.bench, examination.run
    if not examination.baseline and (why := criterion.why_ordinary(bench, run)):
        examination.notes.ruled_out.append(f"{criterion.name}: {why}")
        is_noticeable = run.compilation.seconds > policy.ORDINARY_COMPILE_SECONDS[0]
        if isinstance(criterion, Compile) and is_noticeable and examination.cure:
            yield from _of_whole(examination, criterion, [examination.cure])  # one fault often costs both
        if isinstance(criterion, Run) and run.seconds > bench.least_run_gap:  # efficient products may yet be needless
            (reordered,) = examination.candidates([Reordered()], Clues(run.kernels))
            for each in reordered:
                yield from _of_whole(examination, criterion, [each])
        return
    best = 1.0
    for finding in chain(_of_whole(examination, criterion), _of_one_device(examination, criterion)):
        ratio = finding.ratio or 0.0
        if finding.fix or ratio > best**2:  # a later baseline is less familiar, so it must gain in another order
            best = best if finding.fix else ratio
            if not examination.cure and isinstance(finding.baseline, Barrier):
                examination.cure = finding.baseline
            yield finding
        if ratio > policy.CLEAR_RATIO or not isinstance(criterion, Run):
            return


def _of_whole(
    examination: Examination, criterion: GapCriterion, only: list[Baseline] | None = None
) -> Iterator[Finding]:
    bench, run = examination.bench, examination.run
    if isinstance(named := examination.baseline, Version | Against):  # each needs a script of its own, and has no rival
        if any(any(each) for each in examination.candidates([])) and isinstance(
            verdict := examination.check(criterion, named), Holds
        ):
            yield examination.finding(
                criterion, named, verdict.seen, _line_at_fault(examination, criterion, named, examination.program)
            )
        return
    cost = run.compilation.seconds if isinstance(criterion, Compile) else run.seconds
    shared = replace(criterion, error_share=examination.error_share)
    explorer = Explorer(bench, shared, bench.lift(Comparison(examination.suspect, "none")), Gap(((cost, 0.0),)))
    found: list[Finding] = []
    results = explorer.explore(only) if only else _results(examination, criterion, explorer, found)
    for result in results:
        if isinstance(option := result.baseline, Option) and result.left < 1 / criterion.floor:
            result = explorer.fewest(option.parts, lambda each: each.left < 1 / criterion.floor) or result
        for earlier in filter(None, (each.measured for each in found)):
            earlier.evidence = list(explorer.evidence)
        if finding := _finding(examination, criterion, explorer, result):
            found.append(finding)
            yield finding


def _results(
    examination: Examination, criterion: GapCriterion, explorer: Explorer, found: list[Finding]
) -> Iterator[Result]:
    """Tries the first candidate of each kind, the familiar ones first, and then more until something is `found`."""
    each_kind = _each_kind(examination, criterion)
    yield from explorer.explore(in_turn(each_kind, 1))
    if isinstance(criterion, Run) and examination.baseline in (None, Respelled()) and not examination.is_explained:
        known = {each.choice for each in explorer.evidence}
        yield from (each for each in actions.search(examination, explorer) if each.choice not in known)
        each_kind = [(each for each in kind if type(each) is not Respelled) for kind in each_kind]
    further = islice(in_turn(each_kind, _MOST_OF_A_KIND), _further_candidates(examination, criterion))
    is_open = lambda _: not (examination.is_explained or any(each.fault for each in found))  # noqa: E731
    yield from explorer.explore(takewhile(is_open, further))


def _each_kind(examination: Examination, criterion: GapCriterion) -> list[Iterator[Baseline]]:
    """Returns for each kind of baseline the candidates that could win."""
    bench, run, program = examination.bench, examination.run, examination.program
    clues = Clues(run.kernels if isinstance(criterion, Run) else (), bench.setup.backend, gathering=run.gathering)
    if isinstance(criterion, Memory):
        with bench.trial(bench.lift(Comparison(examination.suspect, "none"))) as trial:
            options = accepted(trial, memory_options(bench.setup.backend))
        clues = replace(clues, buffers=[id for buffer in run.buffers for id in buffer.ops], options=options)
    kinds = baselines.finding(criterion.name)
    if isinstance(criterion, Run) and not examination.baseline:
        kinds = [donation.baseline(examination), *kinds]
    if isinstance(criterion, Compile) and not bench.setup.target:  # on a target, a program cannot be split instead
        kinds = [kind for kind in kinds if not isinstance(kind, Option)]

    def could_win(baseline: Baseline) -> bool:
        if isinstance(criterion, Run) and isinstance(baseline, OneDevice) and bench.setup.backend == "cpu":
            return bool(collectives(bench, program))  # without one, simulated devices are slow only by sharing cores
        if examination.baseline:
            return True
        if isinstance(criterion, Compile):
            return criterion.floor * baseline.least_compile_seconds(program) < run.compilation.seconds
        if not isinstance(criterion, Run):
            return True
        least = baseline.least_run_seconds(program)
        if isinstance(baseline, Eager | OpByOp):
            least += traffic_without_jit(program) / bench.peak.bytes
        return criterion.floor * least < run.seconds

    return [filter(could_win, each) for each in examination.candidates(kinds, clues)]


def _further_candidates(examination: Examination, criterion: GapCriterion) -> int:
    """Returns how many to try after the first of each kind: as many as can be compiled in the time that is at stake."""
    run = examination.run
    if isinstance(criterion, Compile) and _is_merely_large(run):
        return 0
    if not isinstance(criterion, Run):
        return _MOST_OF_A_KIND
    seconds = min(examination.seconds_at_stake, _MOST_FURTHER_SECONDS)
    return min(2 * _MOST_OF_A_KIND, int(seconds / (_LEAST_TRIAL_SECONDS + examination.trial_seconds)))


def _is_merely_large(run: FirstRun) -> bool:
    return run.compilation.seconds < run.ops * policy.ORDINARY_COMPILE_SECONDS_AN_OP


def _finding(examination: Examination, criterion: GapCriterion, explorer: Explorer, result: Result) -> Finding | None:
    baseline, program = result.baseline, examination.program
    focus = baseline.focus(program) if isinstance(criterion, Run) else None
    own_floor = replace(criterion, floor=max(criterion.floor, baseline.least_ratios.get(criterion.name, 1)))
    verdict = _verdict(examination, criterion if focus else own_floor, result)
    if not isinstance(verdict, Holds):
        return None
    seen, part = verdict.seen, None
    if focus:  # the op must be slow on its own too, and that is where a reduction starts
        part = keep_ops(program, focus, examination.probe.seeded)
        on_its_own = replace(criterion, floor=policy.SLOW_OP_RATIO, most_degenerate=0.5, least_gap=criterion.ample_gap)
        alone = examination.check(on_its_own, baseline, part)
        # A gap that is too small to account for the gain of the whole shows that gain to be noise.
        if isinstance(alone, Holds) and alone.seen.gap >= policy.HOT_SHARE * min(seen.slow, examination.run.seconds):
            seen = alone.seen
        elif isinstance(verdict := _verdict(examination, own_floor, result), Holds):
            seen, part = verdict.seen, None
        else:
            return None
    if part is None and _may_be_luck(examination, own_floor, baseline, seen):
        return None
    source = _line_at_fault(examination, criterion, baseline, part or program)
    found = examination.finding(
        criterion, baseline, seen, source, part=part, whole=verdict.seen, evidence=explorer.evidence
    )
    if isinstance(baseline, Reordered):
        return product_order.finding(program, baseline, found)
    return donation.finding(examination, found) if isinstance(baseline, Donated) else found


def _may_be_luck(examination: Examination, criterion: GapCriterion, baseline: Baseline, seen: Gap) -> bool:
    """Measures a narrow win again in a fresh process, if it was the best of the many forms of a search."""
    if not (isinstance(criterion, Run) and isinstance(baseline, Respelled)) or (seen.ratio or 0) > policy.CLEAR_RATIO:
        return False
    comparison = baseline.apply(examination.program)
    assert comparison
    return not isinstance(criterion.check(examination.bench, examination.bench.lift(comparison), Effort.FRESH), Holds)


def _verdict(examination: Examination, criterion: GapCriterion, result: Result) -> Verdict[Gap]:
    """Judges a result, and measures on where it is promising and its samples do not yet tell."""
    verdict: Verdict[Gap]
    if result.seen is None:
        verdict = Unsure(f"it could not run ({result.failure})") if result.failure else Rejected("it does not apply")
    else:
        floor = examination.bench.least_run_gap if isinstance(criterion, Run) else criterion.least_gap
        verdict = replace(criterion, error_share=examination.error_share, least_gap=floor).judge(result.seen, None)
        if isinstance(verdict, Unsure) and result.is_usable:
            return examination.check(criterion, result.baseline)
    examination.notes.add(criterion, result.baseline, verdict)
    return verdict


def _line_at_fault(
    examination: Examination, criterion: GapCriterion, baseline: Baseline, program: Program
) -> Source | None:
    run = examination.run
    if isinstance(criterion, Memory):
        return next((source for buffer in run.buffers for source in buffer.sources), None)
    if isinstance(criterion, Run) and (hottest := hottest_op(run.kernels, program)):
        return hottest[0].source
    if isinstance(criterion, Compile) and (isinstance(baseline, Split) or not baseline.at):
        return _most_compiled_line(program)
    return next((op.source for op in walk(program.ops) if op.id in baseline.at), None)


def _most_compiled_line(program: Program) -> Source | None:
    """Returns the line that gives XLA the most to compile. All branches count for the line of their switch."""
    weights: Counter[str] = Counter()
    sources = {}
    for op in walk(program.ops, (SCAN, WHILE, SHARD_MAP)):
        if op.source:
            sources[str(op.source)] = op.source
            weights[str(op.source)] += sum(1 for _ in walk([op], (CASE,)))
    return sources[weights.most_common(1)[0][0]] if weights else None


def _of_one_device(examination: Examination, criterion: GapCriterion) -> Iterator[Finding]:
    """Takes apart one device's share of a shard_map, which runs whole even without the outer jit."""
    program = examination.program
    if not (isinstance(criterion, Run) and shard_maps(program) and examination.baseline in (None, Eager())):
        return
    share = examination.of(one_share(program))
    seconds = examination.run.seconds / device_count(program)
    for baseline in chain.from_iterable(share.candidates([Eager(), OpByOp()])):
        if baseline.least_run_seconds(share.program) < seconds and isinstance(
            verdict := share.check(criterion, baseline), Holds
        ):
            source = _line_at_fault(examination, criterion, baseline, share.program)
            yield examination.finding(criterion, baseline, verdict.seen, source, part=share.program, whole=Gap())
