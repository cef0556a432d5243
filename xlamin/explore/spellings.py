"""Looks for a call of JAX's that costs the whole function much more than another way to write it.

A choice that `vmap` or `grad` has made is on both sides of every other comparison, so these take the tracer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import msgspec

from xlamin import policy
from xlamin.baselines.rewrites import REWRITES
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings
from xlamin.baselines.rewritten import Rewritten
from xlamin.capture.tracing import CallSite, Lowering, Substitution, TraceRequest
from xlamin.explore.examination import Examination
from xlamin.explore.explorer import Explorer
from xlamin.explore.retracing import Retracer
from xlamin.judge import values
from xlamin.judge.pair import Pair
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, Op, Program, walk
from xlamin.program.shortening import cut_lengths
from xlamin.program.sites import stack_of
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Unsure, Verdict
from xlamin.worker.client import WorkerFailure

_MOST_CANDIDATES, _MOST_SECONDS = 4, 20.0  # for each symptom
_WATCHED = tuple(dict.fromkeys(name for rewrite in REWRITES.values() for name in rewrite.stands_for))


class _Plan(NamedTuple):
    """Holds a rewrite at some sites, with the ids of the ops that those give and their share of the cost."""

    rewrite: Rewrite
    substitution: Substitution
    ops: set[int]
    share: float


@dataclass
class RewriteSearch:
    """Tries rewrites of a function's call sites, for one symptom.

    `scratch` is the bytes of the temporaries of the function with all its trips.
    """

    examination: Examination
    retracer: Retracer
    criterion: GapCriterion
    scratch: int

    def winners(self) -> Iterator[tuple[Rewritten, Gap]]:
        """Yields the first rewrite that wins. If that one is unsafe, it goes on to the first safe one."""
        examination = self.examination
        if self._survey.error:
            notes = examination.notes
            (notes.leads if self._survey.is_out_of_reach else notes.missed).append(
                f"other ways to write its calls were not tried, as {self._survey.error}"
            )
            return
        tracing = examination.function.trace_seconds / max(1, examination.function.compilations)
        each_takes = examination.trial_seconds + tracing or 1.0
        worth = self.criterion.worth(examination.run, examination.variant.calls)
        most = max(1, min(_MOST_CANDIDATES, int(min(_MOST_SECONDS, worth) / each_takes)))
        plans = list(self._plans())
        safe = [each for each in plans if not any(plan.rewrite.assumption for plan in each)]
        candidates = list(islice(self._candidates(plans), most))
        if winner := self._first_winner(candidates):
            yield winner
        if winner and winner[0].assumption:
            rest = candidates[candidates.index(winner[0]) + 1 :]
            rest += islice((each for each in self._candidates(safe) if each not in candidates), 1)
            yield from filter(None, [self._first_winner([each for each in rest if not each.assumption])])

    def _first_winner(self, candidates: list[Rewritten]) -> tuple[Rewritten, Gap] | None:
        examination, criterion = self.examination, self.criterion
        if not candidates:
            return None
        repro = examination.bench.lift(Comparison(self._suspect, "none"))
        explorer = Explorer(examination.bench, criterion, repro, criterion.known(examination.run))
        explorer.unexamined = examination.notes.missed
        for candidate, result in zip(candidates, explorer.explore(candidates)):
            verdict = explorer.verdict(result, criterion) if result.seen else Rejected("it could not run")
            if isinstance(verdict, Holds):
                verdict = self._objection(candidate, verdict.seen) or verdict
            elif result.seen and not result.is_usable:
                verdict = Rejected(verdict.why, result.seen)
            examination.notes.add(criterion, candidate, verdict)
            if isinstance(verdict, Holds):
                return candidate, verdict.seen
        return None

    @cached_property
    def _request(self) -> TraceRequest:
        return TraceRequest(self.examination.variant.file, trips=cut_lengths(self.examination.program))

    @cached_property
    def _survey(self) -> Lowering:
        return self.retracer.lower(TraceRequest(self._request.file, only_types=True, watched=_WATCHED))

    @cached_property
    def _before(self) -> Lowering:
        """Returns the lowering without a rewrite.

        The captured program serves, unless the tracer has loops to shorten.
        """
        if self._request.trips:
            return self.retracer.lower(self._request)
        return msgspec.structs.replace(self._survey, file=self._request.file)

    @cached_property
    def _suspect(self) -> Program:
        program = self._shortened(self.retracer.folder.read_program(self._before.file))
        assert program
        return program

    def _shortened(self, program: Program) -> Program | None:
        """Shortens the program as the examined one was, except for its scans, which the tracer has shortened."""
        return self.examination.shortening.of(program, with_scans=False)

    def _candidates(self, groups: Iterable[list[_Plan]]) -> Iterator[Rewritten]:
        for plans in groups:
            if (before := self._before).error:
                return
            substitutions = tuple(plan.substitution for plan in plans)
            after = self.retracer.lower(msgspec.structs.replace(self._request, substitutions=substitutions))
            is_alike = (after.types, after.positions) == (before.types, before.positions)
            if is_alike and not after.error and after.file != before.file:
                other = self.retracer.comparison(before, after).other
                assert other
                names = ",".join(plan.rewrite.name for plan in plans)
                if shorter := self._shortened(other):
                    yield Rewritten(names, (hash(after.file),), substitutions, shorter)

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
        return Region(site, own, self.scratch, self.examination.bench.setup.backend)

    @cached_property
    def _all_bytes(self) -> int:
        return _bytes_given(walk(self.examination.program.ops, CONTROL_FLOW))

    def _share(self, region: Region) -> float:
        """Returns its share of the time, or for memory of the bytes that all ops give."""
        if not self.criterion.is_paid_in_each_call:
            return _bytes_given(region.ops) / self._all_bytes
        ids = {op.id for op in region.ops}
        return sum(kernel.share for kernel in self.examination.run.kernels if ids.intersection(kernel.ops))

    def _objection(self, candidate: Rewritten, seen: Gap) -> Verdict[Gap] | None:
        """Returns why a rewrite that has won cannot be advised, if there is a reason."""
        bench, comparison = self.examination.bench, candidate.apply(self._suspect)
        assert comparison
        if self.retracer.lower(TraceRequest(self._request.file)).file != self._request.file:
            return Unsure("the function reads something that has changed since it was called", seen)
        if candidate.keeps_arithmetic:
            return None
        try:
            is_worse = values.disagreement(bench, Pair(comparison), within_tolerance=True)
        except values.MostlyNaN:
            return Unsure("its results are mostly NaN, which any edit would match", seen)
        except WorkerFailure as failure:
            return Unsure(f"its accuracy could not be measured ({failure.first_line})", seen)
        return Rejected(f"{seen.ratio:.2f}x, but it is less accurate", seen) if is_worse else None


def _bytes_given(ops: Iterable[Op]) -> int:
    return sum(var.type.bytes for op in ops for var in op.results)
