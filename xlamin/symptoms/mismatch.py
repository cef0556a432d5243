"""The suspect gives other values than the baseline, by more than rounding explains."""

from collections.abc import Iterator

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.program.edit import map_values
from xlamin.program.graph import Literal, Program, Type, Value, Var, walk
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.examination import Examination, Sighting
from xlamin.symptoms.verdict import Effort, Holds, Rejected, Seen, Verdict

_BASELINES = ("eager", "op-by-op")
_SLOWEST_BASELINE_SECONDS = 0.2
_PROCESSES = 3
_WIDER = {"float": "float64", "complex": "complex128"}
_TIED_TO_WIDTH = ("bitcast_convert", "custom_call", "reduce_precision", "next_after")


def in_float64(program: Program) -> Program | None:
    """None if some op means something else at another width."""
    if any(op.kind in _TIED_TO_WIDTH or op.attr("algorithm") for op in walk(program.ops)):
        return None

    def widen(value: Value) -> Value:
        type = Type(value.type.shape, _WIDER.get(value.type.kind, value.type.dtype))
        if isinstance(value, Var):
            return Var(value.id, type)
        return Literal.of(value.type.numpy.type(value.number), type.dtype)

    wide = map_values(program, widen)
    return replace(wide, inputs=tuple(replace(each, key=None, low=0, high=0) for each in wide.inputs))


class Difference(Seen, frozen=True, omit_defaults=True):
    differs: bool = False
    wrong: int = 0  # elements that rounding does not explain
    total: int = 0
    slow_error: float = 0.0
    fast_error: float = 0.0
    has_reference: bool = False
    processes: int = 1


class Mismatch(Criterion[Difference]):
    name = "mismatch"
    seen = Difference
    cures = ("option", "barrier")
    extra_moves = ("real values",)
    is_grave = True
    needs_device = True
    search_word = "wrong"

    def observe(self, lab: Lab, repro: Repro, effort: Effort) -> Difference:
        with self.trial(lab, repro, effort) as trial:
            seen = _arbitrated(trial)
        while effort is Effort.FINAL and seen.wrong and seen.processes < _PROCESSES:
            with self.trial(lab, repro, effort) as trial:
                seen = replace(seen, processes=seen.processes + 1) if trial.agreement().differing else Difference()
        return seen

    def judge(self, seen: Difference, best: Difference | None) -> Verdict[Difference]:
        if seen.wrong:
            return Holds(seen)
        return Rejected("the results differ only by rounding" if seen.differs else "the results agree", seen)

    def removed(self, trial: Trial, side: str, seen: Difference) -> float:
        return float(not trial.agreement(side).differing)

    def look(self, examination: Examination) -> Iterator[Sighting]:
        program = examination.program
        for baseline in () if program.twins else examination.candidates(_BASELINES):
            if examination.baseline or baseline.least_run_seconds(program) < _SLOWEST_BASELINE_SECONDS:
                verdict = examination.check(self, baseline)
                if isinstance(verdict, Holds):
                    yield Sighting(baseline, program, verdict.seen)
                    return

    def describe(self, seen: Difference, baseline: Baseline) -> str:
        return f"gives a wrong result under jit: {seen.wrong:,} of {seen.total:,} elements are wrong"

    def headline(self, seen: Difference, baseline: Baseline) -> str:
        return "gives a wrong result under jit"

    def matter(self, baseline: Baseline) -> str:
        return "This looks like a bug in XLA: the difference is far beyond what rounding explains."


def _arbitrated(trial: Trial) -> Difference:
    """A stored script comes without its Program, and then any difference counts."""
    agreement = trial.agreement()
    if not agreement.differing or agreement.degenerate == 1:
        return Difference()
    if trial.repro.comparison is None:
        return Difference(True, wrong=1, total=1)
    program = trial.repro.comparison.program
    precise = in_float64(program)
    found = trial.ask(
        "stepwise.arbitrate", program=trial.lab.steps(program), precise=precise and trial.lab.steps(precise)
    )
    errors = min(found["slow_error"], 1e308), min(found["fast_error"], 1e308)
    return Difference(True, found["wrong"], found["total"], *errors, bool(precise))
