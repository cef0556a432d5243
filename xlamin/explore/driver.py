"""Finds the forms of a program that cost much less time, compile time or memory.

It judges each hotspot on a cut, where a trial is quick, and tries only the winners on the whole function. The search
from the top is for a cost that no cut accounts for.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from xlamin import baselines, policy
from xlamin.baselines.base import Baseline, Clues
from xlamin.explore.cuts import Cut, hot_cuts
from xlamin.explore.evidence import Result
from xlamin.explore.examination import Examination
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.explore.screening import screened
from xlamin.measure.budget import OutOfTime
from xlamin.measure.hotspots import origin
from xlamin.program.graph import walk
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap, Holds

_MOST_WIDENED = 2  # of the forms that win on a cut


def faults(whole: Examination, criterion: GapCriterion, replaced: Iterable[int] = ()) -> Iterator[Fault[Gap]]:
    """Yields the faults of the costliest places first. `replaced` are the ids of the inputs that could be donated."""
    bench, run, named = whole.bench, whole.run, whole.baseline
    driver = _Driver(whole, criterion, tuple(replaced))
    if named and named.needs_own_script:
        if any(map(any, whole.candidates([]))) and isinstance(verdict := whole.check(criterion, named), Holds):
            yield driver.fault(whole, Result(named.choice, verdict.seen), [])
    elif not named and (why := criterion.why_ordinary(bench, run)):
        whole.notes.ruled_out.append(f"{criterion.name}: {why}")
        if criterion.is_noticeable(bench, run):  # efficient work may be needless, and one fault often costs twice
            sparing = driver.candidates(whole, [kind for kind in baselines.finding(criterion.name) if kind.spares_work])
            yield from driver.from_the_top([*sparing, whole.cures[:1]], seconds=0)
    else:
        yield from driver.faults()


@dataclass
class _Driver:
    whole: Examination
    criterion: GapCriterion
    replaced: tuple[int, ...]
    left: float = 1.0  # of the function's cost, after the faults found so far
    judged: set[int] = field(default_factory=set)  # the ids of the ops whose other spellings a cut has settled

    @cached_property
    def explorer(self) -> Explorer:
        return self.whole.explorer(self.criterion)

    def faults(self) -> Iterator[Fault[Gap]]:
        whole, is_dear = self.whole, self.whole.trial_seconds > policy.DEAR_TRIAL_SECONDS
        if not whole.baseline or whole.baseline.is_local:
            for cuts in hot_cuts(whole, self.criterion):
                for fault in self._in_one_place(cuts):
                    self.left = max(0.0, self.left - 1 + 1 / (fault.in_original.ratio or 1))
                    yield fault
                if self.left < 1 / policy.CLEAR_RATIO:
                    return
        if self.left == 1 or not is_dear:
            kinds = self.candidates(whole, baselines.finding(self.criterion.name))
            unjudged = (
                (each for each in kind if not (each.is_local and self.judged >= set(each.at))) for kind in kinds
            )
            yield from self.from_the_top(unjudged, self._seconds(whole) if self.left == 1 else 0)

    def from_the_top(self, kinds: Iterable[Iterable[Baseline]], seconds: float) -> Iterator[Fault[Gap]]:
        results = self._screened(self.whole, self.explorer, kinds, seconds)
        for best, winners in self._winners(self.whole, self.explorer, results):
            if best.left * policy.WORTH_REPORTING < self.left or self.left == 1:
                plainest = self._plainest(self.explorer, best, winners) or best
                yield self.fault(self.whole, plainest, winners, best)

    def _in_one_place(self, cuts: Iterable[Cut]) -> Iterator[Fault[Gap]]:
        """Screens the cuts of one hotspot, and tries what wins there on all its ops in the whole function."""
        starts: list[tuple[Cut, Result, list[Result]]] = []
        widened: list[Result] = []
        for cut in cuts:
            mended = {id for each in widened if each.left < 1 for id in each.baseline.at}
            if not (cut.lead and cut.lead.id in mended) and (start := self._on_cut(cut)):
                starts.append(start)
                widened += self._widened(start[2])
        if not starts:
            return
        widened += self.explorer.combine(widened)
        cut, plainest, winners = starts[0]
        is_clear = min(each.left for each in winners) < 1 / policy.SLOW_OP_RATIO
        found = list(self._winners(self.whole, self.explorer, widened, is_backed=True, is_clear=is_clear))
        for best, _ in found:
            is_xlas = best.baseline.is_xlas_matter and plainest.baseline.is_xlas_matter
            yield (
                self.fault(cut.examination, plainest, winners, best, cut)
                if is_xlas
                else self.fault(self.whole, best, [], best)
            )
        if found or not plainest.baseline.is_xlas_matter:
            return
        fault = self.fault(cut.examination, plainest, winners, None, cut)
        is_refuted = any(each.baseline.at and each.is_usable for each in widened)
        if not is_refuted and (fault.in_original.ratio or 0) >= policy.SCALED_RATIO:
            yield fault
        elif plainest.seen:
            words = self.criterion.describe(plainest.seen, plainest.baseline)
            self.whole.notes.leads.append(
                f"On its own, the part at {fault.source or 'its hottest kernel'} {words}. "
                "No form was found that gains enough in the whole function."
            )

    def _on_cut(self, cut: Cut) -> tuple[Cut, Result, list[Result]] | None:
        """Returns the cut with the plainest baseline that shows its gap, and with all that gain there."""
        part, explorer = cut.examination, cut.examination.explorer(self.criterion)
        if part.run.failure or self.criterion.why_ordinary(part.bench, part.run):
            return None
        kinds = self.candidates(part, baselines.finding(self.criterion.name))
        results = self._screened(part, explorer, kinds, self._seconds(self.whole) * cut.share)
        if cut.lead:
            self.judged |= {op.id for op in walk(self.whole.program.ops) if origin(op) == origin(cut.lead)}
        for result in (each for each in results if each.baseline.is_local and each.is_usable):
            if result.left >= 1 / self.criterion.floor:  # one that gains is measured on the whole
                self.whole.notes.add_ratio(self.criterion, result.baseline, 1 / (1 - cut.share * (1 - result.left)))
        gaining = sorted((each for each in results if each.left < 1 / self.criterion.floor), key=lambda each: each.left)
        plainest = self._plainest(explorer, gaining[0], gaining, is_backed=True) if gaining else None
        return (cut, plainest, gaining) if plainest else None

    def _widened(self, winners: list[Result]) -> Iterator[Result]:
        """Tries the best forms on the whole function, first those that touch nothing but the hotspot."""
        whole = self.whole
        forms = dict.fromkeys(
            each.baseline.widened(whole.program) for each in sorted(winners, key=lambda each: not each.baseline.at)
        )
        usable = (each for each in forms if each.apply(whole.program) and self._could_win(whole, each))
        for count, form in enumerate(usable, 1):
            result = self.explorer.result(form)
            if result.seen and result.left >= 1 / self.criterion.floor:  # which a burst of load may have caused
                result = self.explorer.steadied(result)
            yield result
            if result.left < 1 / self.criterion.floor or count == _MOST_WIDENED:
                return

    def candidates(self, examination: Examination, kinds: Iterable[Baseline]) -> list[Iterator[Baseline]]:
        clues: Clues = self.criterion.clues(examination.bench, examination.run, examination.suspect)
        each_kind = examination.candidates(kinds, replace(clues, replaced=self.replaced))
        return [(each for each in kind if self._could_win(examination, each)) for kind in each_kind]

    def _could_win(self, examination: Examination, baseline: Baseline) -> bool:
        bench, program = examination.bench, examination.program
        if self.criterion.is_paid_in_each_call and not baseline.can_be_timed(bench, program):
            return False
        return bool(examination.baseline) or self.criterion.could_lose_to(baseline, bench, examination.run, program)

    def _seconds(self, examination: Examination) -> float:
        if examination.is_explained:
            return 0.0
        return self.criterion.seconds_to_explore(examination.run, examination.variant.calls)

    def _screened(
        self, examination: Examination, explorer: Explorer, kinds: Iterable[Iterable[Baseline]], seconds: float
    ) -> list[Result]:
        """Where trials are dear any clear win ends them. Elsewhere it must be one that a patch could make."""
        is_dear, results = examination.trial_seconds > policy.DEAR_TRIAL_SECONDS, list[Result]()

        def is_enough(result: Result) -> bool:
            return result.baseline.is_narrow and result.left < 1 - policy.CURES

        with suppress(OutOfTime):  # what has won by then still counts
            for result in screened(explorer, kinds, seconds, is_enough):
                if result.baseline.parts[1:] and result.left < (bar := 1 / self.criterion.floor):
                    result = explorer.fewest(result.baseline.parts, lambda each: each.left < bar) or result  # noqa: B023
                results.append(result)
                if is_dear and examination is self.whole and result.left < 1 / policy.CLEAR_RATIO:
                    break
        return results

    def _winners(
        self,
        examination: Examination,
        explorer: Explorer,
        results: Iterable[Result],
        *,
        is_backed: bool = False,
        is_clear: bool = False,
    ) -> Iterator[tuple[Result, list[Result]]]:
        """Yields the best result that holds, with those that gain too. One that is the user's to fix comes apart.

        A form that `is_clear` on a cut need only be worth reporting in the whole.
        """
        ranked, best = sorted(results, key=lambda each: each.left), list[Result]()
        for result in ranked:
            baseline = result.baseline
            criterion = self.criterion if is_clear else self.criterion.against(baseline)
            is_outdone = any(each.baseline.is_xlas_matter <= baseline.is_xlas_matter for each in best)
            verdict = explorer.verdict(result, criterion, measures_again=not is_outdone, is_backed=is_backed)
            examination.notes.add(criterion, baseline, verdict)
            if isinstance(verdict, Holds) and not is_outdone:
                best.append(explorer.result(baseline))
        gaining = [each for each in ranked if each.left < 1 / self.criterion.floor and each.baseline.is_xlas_matter]
        examination.cures += (
            each.baseline for each in gaining if best and "recomputed" in each.baseline.undoes and each.baseline.at
        )
        for each in best:
            yield each, gaining if each.baseline.is_xlas_matter else []
        examination.bench.budget.check()

    def _plainest(
        self, explorer: Explorer, best: Result, gaining: list[Result], *, is_backed: bool = False
    ) -> Result | None:
        """Returns the plainest form that holds, of those that remove most of what the best one does."""
        near = (each for each in gaining if 1 - each.left >= policy.CURES * (1 - best.left))
        for result in sorted(
            near, key=lambda each: (not each.baseline.is_xlas_matter, each.baseline.plainness, each.left)
        ):
            criterion = self.criterion.against(result.baseline)
            if isinstance(explorer.verdict(result, criterion, is_backed=is_backed), Holds):
                return explorer.result(result.baseline)
        return None

    def fault(
        self,
        start: Examination,
        shown: Result,
        winners: list[Result],
        best: Result | None = None,
        cut: Cut | None = None,
    ) -> Fault[Gap]:
        """Returns the fault that `shown` shows in the start, with the mark that the winners there bear out."""
        assert shown.seen
        whole, criterion = self.whole, self.criterion
        fault = whole.fault(criterion, shown.baseline, shown.seen, cut and start.program)
        fault.best, fault.source = best, criterion.line(start.run, start.program, (best or shown).baseline)
        if best:
            fault.evidence = list(self.explorer.evidence)
        if cut:
            same = self.explorer.evidence.of(shown.baseline.widened(whole.program))
            is_alike = same and same.seen and same.left < 1 / criterion.floor
            fault.whole = same.seen if same and same.seen and is_alike else Gap()
            fault.cost = criterion.known(whole.run).slow
            fault.share, fault.source = cut.share, cut.lead and cut.lead.source or fault.source
        undone = {
            how
            for each in (shown, *winners)
            if 1 - each.left >= policy.CURES * (1 - shown.left)
            for how in each.baseline.undoes
        }
        marks, at_fault = criterion.blame(start.run, start.program, shown.seen)
        fault.mark, fault.at_fault = next((each for each in marks if each.how in undone), None), at_fault
        return fault
