"""Takes the noise out of the search for a large program that runs slowly, such as a solver.

There the loss is spread over hundreds of ops, and each cut changes the time by less than page faults do. If page
faults are the fault, the search follows the bytes of the temporaries, which the compiler reports with no noise, and
asks the clock only at the end. If they are not, it shrinks the arrays until there are none.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from xlamin.measure import heap
from xlamin.measure.bench import Bench
from xlamin.measure.buffers import footprint
from xlamin.measure.work import traffic_without_jit
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.size import is_too_large
from xlamin.search import passes
from xlamin.search.history import History, Step
from xlamin.search.passes.base import Context, Passes
from xlamin.search.passes.enlarge import enlarged
from xlamin.search.passes.shapes import halved
from xlamin.search.search import Check, search
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Seen, Verdict
from xlamin.worker.client import WorkerFailure

_BUDGET_SHARE = 0.1
_MOVES = Passes(grained=passes.STANDARD.grained, structural=passes.STANDARD.structural)
_KEPT_OF_MARK = 0.9  # of the strongest so far: what fades towards the original's is lost in the noise of the clock
_SHORT_CALL_SECONDS = 0.03  # timing it costs about as much as compiling it


def shortcut(bench: Bench, history: History, context: Context, check: Check) -> None:
    """Extends the history by a program that is smaller or quicker to try, if a fresh process confirms one."""
    start = history.best
    if not is_too_large(start.program) or start.program.twins or bench.setup.backend != "cpu":
        return
    programs = _by_temporaries(bench, history, context, check) if bench.setup.has_used_heap else _shrunk(start)
    for program in programs:
        history.trials += 1
        if isinstance(verdict := check(program, Effort.FRESH), Holds):
            history.steps.append(Step(program, verdict.seen, history.earlier_seconds + bench.budget.spent, "shortcut"))
            history.on_change(True)
            return


def _shrunk(start: Step) -> Iterable[Program]:
    """Returns the program with arrays that make its call short, and then with arrays of twice that size."""
    programs = [start.program]
    if isinstance(start.seen, Gap) and not any(each.key for each in start.program.inputs):
        while start.seen.slow / 2 ** len(programs) > _SHORT_CALL_SECONDS / 2 and (smaller := halved(programs[-1])):
            programs.append(smaller)
    return programs[:0:-1][:2]


def temporaries(bench: Bench, program: Program) -> Gap:
    """Returns the bytes that XLA sets aside in each call, beside those that the program moves without jit."""
    with bench.trial(bench.lift(Comparison(program, "none"))) as trial:
        return Gap(((footprint(trial, "slow").scratch, traffic_without_jit(program)),))


@dataclass
class _MarkCheck:
    """Accepts a program whose temporaries are as large, beside its traffic, as `least`, which rises with them."""

    bench: Bench
    least: float
    admits: Callable[[Program], bool]

    def __call__(
        self, program: Program, effort: Effort, best: Seen | None = None, error_share: float = 1.0
    ) -> Verdict[Any]:
        try:
            seen = temporaries(self.bench, program)
        except WorkerFailure as failure:
            return Rejected(failure.first_line)
        if not seen.fast or seen.ratios[0] < self.least:
            return Rejected("the mark has faded")
        self.least = max(self.least, _KEPT_OF_MARK * seen.ratios[0])
        return Holds(seen)


def _by_temporaries(bench: Bench, history: History, context: Context, check: Check) -> Iterator[Program]:
    """Yields programs that keep the mark, the smallest first, each with arrays large enough to be mapped afresh."""
    trail = History([history.best])
    with bench.budget.at_most(_BUDGET_SHARE * bench.budget.total):
        least = temporaries(bench, history.best.program).ratios[0]
        search(trail, _MOVES, context, _MarkCheck(bench, least, check.admits), bench.budget)
    history.trials += trail.trials
    for step in reversed(trail.steps[1:]):
        factor = heap.shortfall(bench, step.program)
        if program := enlarged(step.program, factor) if factor > 1 else step.program:
            yield program
