"""The suspect gives other values than the baseline, by more than rounding explains."""

from msgspec.structs import replace

from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import Plan
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_values
from xlamin.program.graph import Literal, Program, Type, Value, Var, walk
from xlamin.symptoms.base import Bar, Evidence, Symptom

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


class Mismatch(Symptom):
    name = "mismatch"
    baselines = ("eager", "op-by-op")
    depends_on_values = True

    def _observe(self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan, fresh: bool) -> Evidence:
        with lab.trial(lab.lift(comparison), fresh=fresh) as trial:
            trial.first_call("fast")
            trial.first_call("slow")
            return self.in_trial(trial, comparison.program)

    def in_trial(self, trial: Trial, program: Program | None) -> Evidence:
        """Both sides have had their first call. Without the Program, any difference counts."""
        agreement = trial.agreement()
        if not agreement.differing or agreement.degenerate == 1:
            return Evidence(False, "the results agree")
        if program is None:
            return Evidence(True, "the results differ")
        precise = in_float64(program)
        steps = trial.lab.steps(program), precise and trial.lab.steps(precise)
        found = trial.ask("stepwise.arbitrate", program=steps[0], precise=steps[1])
        if not found["wrong"]:
            return Evidence(False, "the results differ only by rounding")
        figures = {name: min(value, 1e308) for name, value in found.items()} | {"float64": float(bool(precise))}
        return Evidence(True, f"{found['wrong']:,} of {found['total']:,} elements are wrong", figures=figures)

    def remaining(self, trial: Trial, side: str, reference: Evidence) -> float:
        trial.first_call(side)
        return float(trial.agreement(side).differing > 0)

    def _confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None) -> Evidence:
        views: list[Evidence] = []
        while len(views) < _PROCESSES and all(view.holds for view in views):
            with lab.trial(repro, fresh=True) as trial:
                trial.first_call("fast")
                trial.first_call("slow")
                views.append(self.in_trial(trial, comparison.program if comparison and not views else None))
        return views[0] if views[-1].holds else views[-1]
