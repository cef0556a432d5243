"""Looks for a call of JAX's that costs the whole function much more than another way to write it.

A choice that `vmap` or `grad` has made is on both sides of every other comparison, so these take the tracer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

import msgspec

from xlamin import policy
from xlamin.baselines import Rewritten
from xlamin.baselines.rewrites import REWRITES
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings
from xlamin.capture.tracing import CallSite, Lowering, Substitution, TraceRequest
from xlamin.explore.explorer import Explorer
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, Op, Program, walk
from xlamin.program.locations import source_of
from xlamin.program.shortening import cut_lengths, with_fewer_trips
from xlamin.program.sites import stack_of
from xlamin.symptoms import Memory, Run
from xlamin.symptoms.equality import difference
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.memory import Footprints
from xlamin.symptoms.verdict import Effort, Gap, Holds, Rejected, Unsure, Verdict
from xlamin.triage.examination import Examination
from xlamin.triage.findings import Finding
from xlamin.triage.retracing import Retracer
from xlamin.worker.client import WorkerFailure

_MOST_CANDIDATES, _MOST_SECONDS = 4, 20.0  # for each symptom
_WATCHED = tuple(dict.fromkeys(name for rewrite in REWRITES.values() for name in rewrite.stands_for))


def look(whole: Examination, short: Examination, retracer: Retracer | None, symptoms: list[str]) -> Iterator[Finding]:
    """Yields the first rewrite that saves enough memory, and the first that saves enough time."""
    if retracer is None:
        return
    run, scratch = short.run, whole.run.footprint.scratch if whole.run.footprint else 0
    by_memory = None
    if Memory.name in symptoms and scratch >= policy.LEAST_MEMORY_GAP:
        by_memory = _Search(whole, retracer, Memory(trusts_values=True), scratch).first_finding()
        yield from filter(None, [by_memory])
    # Kernels that run at the machine's peak are no reason to stop, as a rewrite may spare their work.
    if Run.name in symptoms and run.kernels and run.seconds > short.bench.least_run_gap:
        criterion = Run(floor=policy.SPELLING_RATIO, least_gap=short.bench.least_run_gap, error_share=short.error_share)
        if by_time := _Search(short, retracer, criterion, scratch).first_finding():
            if by_memory and (by_memory.source, by_memory.cause) == (by_time.source, by_time.cause):
                by_memory.summary += f", and runs {by_time.ratio:.1f}x slower"
                by_memory.seconds_lost, by_memory.weight = by_time.seconds_lost, by_time.weight
            else:
                yield by_time


class _Plan(NamedTuple):
    """Holds a rewrite at some sites, with the ids of the ops that those give and their share of the cost."""

    rewrite: Rewrite
    substitution: Substitution
    ops: set[int]
    share: float


@dataclass
class _Search:
    examination: Examination
    retracer: Retracer
    criterion: GapCriterion
    scratch: int

    def first_finding(self) -> Finding | None:
        examination, criterion = self.examination, self.criterion
        tracing = examination.function.trace_seconds / max(1, examination.function.compilations)
        each_takes = examination.trial_seconds + tracing or 1.0
        candidates = list(islice(self._candidates(), max(1, min(_MOST_CANDIDATES, int(_MOST_SECONDS / each_takes)))))
        if not candidates:
            return None
        repro = examination.bench.lift(Comparison(self._suspect, "none"))
        known, needed = Gap(((examination.run.seconds, 0.0),)), examination.run.footprint
        if isinstance(criterion, Memory) and needed:
            known = Footprints(((needed.total, 0.0),), given=needed.given)
        explorer = Explorer(examination.bench, criterion, repro, known)
        for candidate, result in zip(candidates, explorer.explore(candidates)):
            verdict = self._verdict(candidate, result.seen) if result.seen else Rejected("it could not run")
            examination.notes.add(criterion, candidate, verdict)
            if isinstance(verdict, Holds):
                return self._finding(candidate, verdict.seen)
        return None

    @cached_property
    def _request(self) -> TraceRequest:
        return TraceRequest(self.examination.variant.file, trips=cut_lengths(self.examination.program))

    @cached_property
    def _survey(self) -> Lowering:
        return self.retracer.lower(TraceRequest(self._request.file, only_types=True, watched=_WATCHED))

    @cached_property
    def _before(self) -> Lowering:
        """The captured program serves, unless the tracer has loops to shorten."""
        if self._request.trips:
            return self.retracer.lower(self._request)
        return msgspec.structs.replace(self._survey, file=self._request.file)

    @cached_property
    def _suspect(self) -> Program:
        return self._shortened(self.retracer.folder.read_program(self._before.file))

    def _shortened(self, program: Program) -> Program:
        """The tracer has shortened the scans already."""
        return with_fewer_trips(program, self.examination.share_of_trips, with_scans=False)

    def _candidates(self) -> Iterator[Rewritten]:
        numbers = count()
        for plans in self._plans():
            if (before := self._before).error:
                return
            substitutions = tuple(plan.substitution for plan in plans)
            after = self.retracer.lower(msgspec.structs.replace(self._request, substitutions=substitutions))
            is_alike = (after.types, after.positions) == (before.types, before.positions)
            if is_alike and not after.error and after.file != before.file:
                other = self.retracer.comparison(before, after).other
                assert other
                names = ",".join(plan.rewrite.name for plan in plans)
                yield Rewritten(names, (next(numbers),), substitutions, self._shortened(other))

    def _plans(self) -> Iterator[list[_Plan]]:
        """Yields the rewrites that act on different ops together, and then each one that could win alone."""
        plans, together = list(self._single_plans()), list[_Plan]()
        for plan in (each for each in plans if each.share >= policy.HOT_SHARE):
            if all(plan.ops.isdisjoint(each.ops) and plan.rewrite != each.rewrite for each in together):
                together.append(plan)
        groups = [together] if len(together) > 1 else []
        groups += ([plan] for plan in plans)
        return (group for group in groups if sum(plan.share for plan in group) >= 1 - 1 / self.criterion.floor)

    def _single_plans(self) -> Iterator[_Plan]:
        """Yields for each rewrite all its sites together, and then the costliest alone."""
        regions = sorted(map(self._region, self._survey.sites), key=lambda each: -self._share(each))
        for rewrite in (each for each in REWRITES.values() if self.criterion.name in each.helps):
            own = (each for each in regions if each.site.function in rewrite.stands_for)
            usable = [(each, settings) for each in own for settings in rewrite.settings(each)]
            alike = [each for each, settings in usable if not settings]
            is_apart = sum(len(each.ops) for each in alike) == len({op.id for each in alike for op in each.ops})
            groups: list[tuple[list[Region], Settings]] = [(alike, {})] if len(alike) > 1 and is_apart else []
            for group, settings in [*groups, *(([each], settings) for each, settings in usable[:2])]:
                substitution = Substitution(rewrite.source(settings), [each.site for each in group])
                ops = {op.id for each in group for op in each.ops}
                yield _Plan(rewrite, substitution, ops, sum(map(self._share, group)))

    def _region(self, site: CallSite) -> Region:
        spans, ops = {frame.span for frame in site.running}, walk(self.examination.program.ops, CONTROL_FLOW)
        own = [op for op in ops if not spans or any(frame.span in spans for frame in stack_of(op))]
        return Region(site, own, self.scratch)

    @cached_property
    def _all_bytes(self) -> int:
        return _bytes_given(walk(self.examination.program.ops, CONTROL_FLOW))

    def _share(self, region: Region) -> float:
        """Returns its share of the time, or for memory of the bytes that all ops give."""
        if isinstance(self.criterion, Memory):
            return _bytes_given(region.ops) / self._all_bytes
        ids = {op.id for op in region.ops}
        return sum(kernel.share for kernel in self.examination.run.kernels if ids.intersection(kernel.ops))

    def _verdict(self, candidate: Rewritten, seen: Gap) -> Verdict[Gap]:
        """The best of several forms may be lucky, so a narrow or unsure win is measured again in fresh processes."""
        bench, criterion, comparison = self.examination.bench, self.criterion, candidate.apply(self._suspect)
        assert comparison
        verdict = criterion.judge(seen, None)
        if isinstance(criterion, Memory) and Memory.saving(seen) < policy.SPELLING_MEMORY_RATIO:
            return Rejected(f"{seen.ratio:.2f}x", seen)
        is_close = criterion.exceeds(seen) is None
        if not isinstance(verdict, Holds) and not is_close:
            return Rejected(verdict.why, seen)
        if self.retracer.lower(TraceRequest(self._request.file)).file != self._request.file:
            return Rejected("the function reads something that has changed since it was called", seen)
        try:
            if criterion.needs_clock and (is_close or (seen.ratio or 0) < policy.CLEAR_RATIO):
                seen = criterion.observe(bench, bench.lift(comparison), Effort.FINAL)
                if (seen.ratio or 0) < criterion.floor:
                    return Rejected(f"{seen.ratio:.2f}x in fresh processes", seen)
            if not candidate.keeps_arithmetic:
                with bench.trial(bench.lift(comparison)) as trial:
                    if difference(trial, "fast", "slow"):
                        return Rejected(f"{seen.ratio:.2f}x, but it is less accurate", seen)
        except WorkerFailure as failure:
            return Unsure(f"it could not be measured again ({failure.first_line})", seen)
        return Holds(seen)

    def _finding(self, candidate: Rewritten, seen: Gap) -> Finding:
        sites = [site for each in candidate.substitutions for site in each.sites]
        source = source_of([sites[0].users_frame], read_lines=True)
        finding = self.examination.finding(self.criterion, candidate, seen, source and source.without_stack)
        places = ", ".join(dict.fromkeys(str(site.frame) for site in sites))
        advice = f"{candidate.cause} Write it {candidate.phrase}, at {places}."
        return msgspec.structs.replace(
            finding, kind="spelling", cause=candidate.cause, fix=advice, compared_with=candidate
        )


def _bytes_given(ops: Iterable[Op]) -> int:
    return sum(var.type.bytes for op in ops for var in op.results)
