"""Finds the forms of a program that cost much less time, compile time or memory.

It judges each hotspot on a cut, where a trial is quick, and tries only the winners on the whole function. The search
from the top is for a cost that no cut accounts for.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from xlamin import baselines, policy
from xlamin.baselines.base import Baseline
from xlamin.explore.contest import Contest
from xlamin.explore.cuts import Cut, hot_cuts
from xlamin.explore.evidence import Result
from xlamin.explore.examination import Examination
from xlamin.explore.fault import Fault
from xlamin.measure.hotspots import origin
from xlamin.program.graph import walk
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap, Holds

_MOST_WIDENED = 2  # of the forms that win on a cut


def faults(whole: Examination, criterion: GapCriterion, replaced: Iterable[int] = ()) -> Iterator[Fault[Gap]]:
    """Yields the faults of the costliest places first. `replaced` are the ids of the inputs that could be donated."""
    bench, run, named = whole.bench, whole.run, whole.baseline
    driver = _Driver(contest := Contest(whole, criterion, tuple(replaced)))
    if named and named.needs_own_script:
        if any(map(any, whole.candidates([]))) and isinstance(verdict := whole.check(criterion, named), Holds):
            yield driver.fault(Result(named.choice, verdict.seen))
    elif not named and (why := criterion.why_ordinary(bench, run)):
        whole.notes.ruled_out.append(f"{criterion.name}: {why}")
        if criterion.is_noticeable(bench, run):  # efficient work may be needless, and one fault often costs twice
            sparing = contest.candidates(kind for kind in baselines.finding(criterion.name) if kind.spares_work)
            yield from driver.from_the_top([*sparing, whole.cures[:1]], seconds=0)
    else:
        yield from driver.faults()


class _Won(NamedTuple):
    """Holds a cut on which some forms gain."""

    cut: Cut
    plainest: Result  # that shows its gap
    gaining: list[Result]  # the best first


@dataclass
class _Driver:
    contest: Contest  # of the whole function
    judged: set[int] = field(default_factory=set)  # the ids of the ops whose other spellings a cut has settled
    pinned: list[Fault[Gap]] = field(default_factory=list)  # the faults whose cuts single out an op
    diffuse: list[Baseline] = field(default_factory=list)  # that win in the whole, for more than their cut shows

    @property
    def whole(self) -> Examination:
        return self.contest.examination

    @property
    def criterion(self) -> GapCriterion:
        return self.contest.criterion

    def faults(self) -> Iterator[Fault[Gap]]:
        whole, is_pinned_down = self.whole, True
        if not whole.baseline or whole.baseline.is_local:
            for cuts in hot_cuts(whole, self.criterion):
                for fault in self._in_one_place(cuts):
                    self.contest.left = max(0.0, self.contest.left - 1 + 1 / (fault.in_original.ratio or 1))
                    is_pinned_down &= bool(fault.at_fault) or not self.criterion.is_paid_in_each_call
                    self.pinned += [fault] if fault.at_fault and fault.is_cut else []
                    yield fault
                if is_pinned_down and self.contest.left < 1 / policy.CLEAR_RATIO:
                    return
        if is_pinned_down and self.pinned and whole.has_dear_trials and not (self.diffuse or whole.baseline):
            whole.notes.leads.append(
                f"For the symptom {self.criterion.name}, no form of the whole function was tried after this finding, "
                "as each takes seconds. Mend it and check again."
            )
            return
        kinds = map(self._unjudged, self.contest.candidates(baselines.finding(self.criterion.name)))
        seconds = self.contest.seconds if self.contest.left == 1 else 0
        yield from self.from_the_top([*kinds, *([each] for each in self.diffuse)], seconds)

    def _unjudged(self, candidates: Iterable[Baseline]) -> Iterator[Baseline]:
        return (each for each in candidates if not (each.is_local and self.judged.issuperset(each.at)))

    def from_the_top(self, kinds: Iterable[Iterable[Baseline]], seconds: float) -> Iterator[Fault[Gap]]:
        results = self.contest.screened(kinds, seconds, stops_at_a_clear_win=self.whole.has_dear_trials)
        for best in self.contest.winners(results):
            if best.left * policy.WORTH_REPORTING < self.contest.left or self.contest.left == 1:
                yield self._of_known_cut(best) or self._of_whole(best, results)

    def _of_whole(self, best: Result, results: list[Result]) -> Fault[Gap]:
        gaining = self.contest.gaining(results) if best.baseline.is_xlas_matter else []
        return self.fault(self.contest.plainest(best, gaining) or best, gaining, best)

    def _of_known_cut(self, best: Result) -> Fault[Gap] | None:
        """Returns an earlier fault with this better form, if that acts within its cut. The cut is the better start."""
        baseline = best.baseline
        for fault in self.pinned:
            if baseline.at and baseline.is_xlas_matter and baseline.apply(fault.start):
                return msgspec.structs.replace(fault, best=best, evidence=list(self.contest.explorer.evidence))
        return None

    def _in_one_place(self, cuts: Iterable[Cut]) -> Iterator[Fault[Gap]]:
        """Screens the cuts of one hotspot, and tries what wins there on all its ops in the whole function."""
        won: list[_Won] = []
        widened: list[Result] = []
        for cut in cuts:
            mended = {id for each in widened if each.left < 1 for id in each.baseline.at}
            if not (cut.lead and cut.lead.id in mended) and (outcome := self._on_cut(cut)):
                won.append(outcome)
                widened += self._widened(outcome.gaining)
        if not won:
            return
        widened += self.contest.explorer.combine(widened)
        cut, plainest, gaining = won[0]
        is_clear = gaining[0].left < 1 / policy.SLOW_OP_RATIO
        winners = list(self.contest.winners(widened, is_backed=True, is_clear=is_clear))
        for best in winners:
            fault = self.fault(plainest, gaining, best, cut)
            has_only_a_part = not is_clear and gaining[0].left > policy.WORTH_REPORTING * best.left
            is_aimless = cut.lead and self.criterion.is_paid_in_each_call and not (fault.at_fault or best.baseline.at)
            if has_only_a_part or is_aimless:
                self.diffuse.append(best.baseline)
            elif best.baseline.is_xlas_matter and plainest.baseline.is_xlas_matter:
                yield fault
            else:
                yield self.fault(best, [], best)
        if not winners and plainest.baseline.is_xlas_matter and cut.has_its_cost:
            yield from self._by_the_profile(won[0], widened)

    def _by_the_profile(self, won: _Won, widened: list[Result]) -> Iterator[Fault[Gap]]:
        """Scales a cut's gain to a function that cannot take its form, such as a loop of too many trips to unroll."""
        fault, bench = self.fault(won.plainest, won.gaining, None, won.cut), self.whole.bench
        is_refuted = any(each.baseline.at and each.is_usable for each in widened)
        if is_refuted or not isinstance(self.criterion.on(bench).judge(fault.seen, None), Holds):
            return
        if (fault.in_original.ratio or 0) >= policy.SCALED_RATIO:
            yield fault
        else:
            words = self.criterion.describe(fault.seen, fault.other_way)
            self.whole.notes.leads.append(
                f"On its own, the part at {fault.source or 'its hottest kernel'} {words}. "
                "No form was found that gains enough in the whole function."
            )

    def _on_cut(self, cut: Cut) -> _Won | None:
        part, criterion = cut.examination, replace(self.criterion, repeats=cut.repeats)
        if part.run.failure or criterion.why_ordinary(part.bench, part.run):
            return None
        contest = Contest(part, criterion, self.contest.replaced)
        kinds = contest.candidates(baselines.finding(criterion.name))
        results = contest.screened(kinds, self.contest.seconds * cut.share)
        if cut.lead:
            self.judged |= {op.id for op in walk(self.whole.program.ops) if origin(op) == origin(cut.lead)}
        gaining = sorted(filter(contest.gains, results), key=lambda each: each.left)
        for result in results:
            if result.baseline.is_local and result.is_usable and result not in gaining:  # those are tried on the whole
                self.whole.notes.add_ratio(criterion, result.baseline, 1 / (1 - cut.share * (1 - result.left)))
        plainest = contest.plainest(gaining[0], gaining, is_backed=True) if gaining else None
        return _Won(cut, plainest, gaining) if plainest else None

    def _widened(self, gaining: list[Result]) -> Iterator[Result]:
        """Tries the best forms on the whole function, first those that touch nothing but the hotspot."""
        contest, program = self.contest, self.whole.program
        placed_first = sorted(gaining, key=lambda each: not each.baseline.at)
        forms = dict.fromkeys(each.baseline.widened(program) for each in placed_first)
        for count, form in enumerate((each for each in forms if each.apply(program) and contest.could_win(each)), 1):
            result = contest.explorer.result(form)
            if result.seen and not contest.gains(result):  # which a burst of load may have caused
                result = contest.explorer.steadied(result)
            yield result
            if contest.gains(result) or count == _MOST_WIDENED:
                return

    def fault(
        self, shown: Result, gaining: Iterable[Result] = (), best: Result | None = None, cut: Cut | None = None
    ) -> Fault[Gap]:
        """Returns the fault that `shown` shows in the cut or the whole, with the mark that the gains there bear out."""
        assert shown.seen
        whole, criterion = self.whole, self.criterion
        start = cut.examination if cut else whole
        fault = whole.fault(criterion, shown.baseline, shown.seen, cut and start.program)
        fault.best, fault.source = best, criterion.line(start.run, start.program, (best or shown).baseline)
        if best:
            fault.evidence = list(self.contest.explorer.evidence)
        if cut:
            same = self.contest.explorer.evidence.of(shown.baseline.widened(whole.program))
            fault.whole = same.seen if same and same.seen and self.contest.gains(same) else Gap()
            fault.cost, fault.share = criterion.known(whole.run).slow, cut.share
            fault.source = (cut.lead and cut.lead.source) or fault.source
        curing = (each for each in (shown, *gaining) if 1 - each.left >= policy.CURES * (1 - shown.left))
        undone = {how for each in curing for how in each.baseline.undoes}
        marks, fault.at_fault = criterion.blame(start.run, start.program, shown.seen)
        fault.mark = next((each for each in marks if each.how in undone), None)
        return fault
