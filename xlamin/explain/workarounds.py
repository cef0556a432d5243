"""Ways around the fault, each measured on the user's whole function with its real inputs."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from xlamin import baselines
from xlamin.explain.culprits import CURED, Culprit, Cures
from xlamin.measure.lab import Lab
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_values, restage, suspect_of
from xlamin.program.graph import Op, Program, Value, Var, next_id, reads, stages
from xlamin.symptoms.base import Bar, Symptom
from xlamin.symptoms.timed import Timed
from xlamin.triage.findings import Fault
from xlamin.worker.client import WorkerFailure

_WORTHWHILE = 1.15
_PLACES, _MOST_CUTS = 5, 3
_WORTH_A_CUT = 1.07  # what each further place must gain, or noise alone would add places


class Workaround(Struct, frozen=True):
    kind: str  # option, split, barrier, or a baseline's name
    advice: str
    places: tuple[str, ...] = ()  # these hold the user's names, so they stay apart from our words
    before: float | None = None  # seconds
    after: float | None = None


@dataclass
class Workarounds:
    """Results gather in `found` and `removed`, so that running out of time loses only what was not yet measured."""

    lab: Lab
    fault: Fault
    symptom: Symptom
    found: list[Workaround] = field(default_factory=list)
    removed: dict[str, float] = field(default_factory=dict)  # by culprit: the share of the original's gap
    _before: float | None = None

    @cached_property
    def program(self) -> Program:
        return suspect_of(self.fault.original)

    def best(self) -> list[Workaround]:
        """The best of each kind, best first."""
        ranked = sorted(
            self.found, key=lambda each: (each.after or 0) / (each.before or 1) * _WORTH_A_CUT ** len(each.places)
        )
        return [each for k, each in enumerate(ranked) if all(each.kind != other.kind for other in ranked[:k])]

    def from_triage(self) -> None:
        baseline, whole = baselines.find(self.fault.baseline), self.fault.whole
        if baseline.advice and whole.holds:
            self.found.append(Workaround(baseline.name, baseline.advice, (), whole.slow or None, whole.fast or None))

    def try_options(self, culprits: Sequence[Culprit]) -> None:
        for culprit in culprits[:2]:
            advice = f"Pass `compiler_options={culprit.options!r}` to `jax.jit`."
            if isinstance(self.symptom, Timed):
                if after := self._offer("option", advice, Comparison(self.program, "jit", options=culprit.options)):
                    self.removed[culprit.name] = round(
                        min(1.0, ((self._before or 0) - after) / self.fault.evidence.gap), 3
                    )
            elif comparison := baselines.find(self.fault.baseline).compare(self.fault.start):
                share = Cures(self.lab, self.lab.lift(comparison), self.symptom, self.fault.whole).remaining(
                    culprit.options
                )
                self.removed |= {} if share is None else {culprit.name: 1 - share}
                self.found[:0] = [Workaround("option", advice)] * (share is not None and share < CURED)

    def try_splits(self, kernels: Sequence[Kernel]) -> None:
        """Adds the best cut, one at a time, until most of the gap is gone."""
        program, cuts, best = self.program, list[int](), float("inf")
        places = list(itertools.islice(_boundaries(program, kernels), _PLACES))
        advice = "Split the function into separately jitted parts, ending one after:"
        while places and len(cuts) < _MOST_CUTS and not self._closes_gap(best):
            times = {}
            for cut in places:
                split = Comparison(restage(program, [*cuts, cut]), "staged")
                times[cut] = self._offer("split", advice, split, _describe(program, [*cuts, cut])) or float("inf")
                if self._closes_gap(times[cut]):
                    break
            if min(times.values()) >= best / _WORTH_A_CUT:
                break
            cuts.append(min(times, key=times.__getitem__))
            best = times[cuts[-1]]
            places.remove(cuts[-1])
        if cuts:
            advice = "Pass the values that are still needed through `jax.lax.optimization_barrier` after:"
            self._offer(
                "barrier",
                advice,
                Comparison(program, "jit", other=_with_barriers(program, cuts)),
                _describe(program, cuts),
            )

    def _closes_gap(self, seconds: float) -> bool:
        """The gap is scaled to this process's time for the suspect, which the load may have changed since triage."""
        if self._before is None:
            return False
        evidence = self.fault.evidence
        return self._before - seconds >= (1 - CURED) * evidence.gap * min(1, self._before / self.fault.whole.slow)

    def _offer(self, kind: str, advice: str, comparison: Comparison, places: tuple[str, ...] = ()) -> float | None:
        """Gives its time, and keeps it if that is worthwhile."""
        assert isinstance(self.symptom, Timed)
        keep = self._before is not None
        with (
            suppress(WorkerFailure),
            self.lab.trial(self.lab.lift(comparison), reuse_stages=False, keep_suspect=keep) as trial,
        ):
            if self._before is None:
                trial.warm_compiler()
                self._before = self.symptom.time(trial, "slow")
            trial.first_call("slow")
            after = self.symptom.time(trial, "fast")
            if trial.agreement().differing > Bar().differing:
                return None
            if self.symptom.name == "run" and self._before > _WORTHWHILE * after:  # side by side, as the load drifts
                self._before, after = self.symptom.time(trial, "slow"), self.symptom.time(trial, "fast")
            if self._before > _WORTHWHILE * after:
                self.found.append(Workaround(kind, advice, places, self._before, after))
            return after
        return None


def _boundaries(program: Program, kernels: Sequence[Kernel]) -> Iterator[int]:
    """Positions between stages, first those that part or end hot kernels, then ends of lines and the middle."""
    position = {op.results[0].id: k for k, op in enumerate(program.ops)}
    spans = [(min(at), max(at) + 1, kernel.share) for kernel in kernels if (at := [position[id] for id in kernel.ops])]

    def promise(cut: int) -> float:
        ends_line = program.ops[cut - 1].stage.source != program.ops[cut].stage.source
        heat = sum(share * (1 + (cut - first) / (last - first)) for first, last, share in spans if first < cut <= last)
        return heat * (1 + ends_line) + (ends_line - 4 * abs(cut / len(program.ops) - 0.5)) / 100

    return iter(sorted(list(itertools.accumulate(map(len, stages(program.ops))))[:-1], key=lambda cut: -promise(cut)))


def _describe(program: Program, cuts: Sequence[int]) -> tuple[str, ...]:
    def place(cut: int) -> str:
        stage = program.ops[cut - 1].stage
        alike = [
            run[0].stage
            for run in stages(program.ops)
            if (run[0].stage.name, run[0].stage.source) == (stage.name, stage.source)
        ]
        which = f" (call {alike.index(stage) + 1} of {len(alike)})" if len(alike) > 1 else ""
        return f"{stage.name} at {stage.source}{which}" if stage.source else f"op {cut} ({program.ops[cut - 1].kind})"

    return tuple(map(place, sorted(cuts)))


def _with_barriers(program: Program, cuts: Sequence[int]) -> Program:
    for cut in sorted(cuts, reverse=True):
        head, tail = program.ops[:cut], replace(program, inputs=(), ops=program.ops[cut:])
        needed = {var for op in tail.ops for var in reads(op)}
        crossing = [var for op in head for var in op.results if var in needed]
        passed: dict[Value, Var] = {
            var: Var(id, var.type) for var, id in zip(crossing, itertools.count(next_id(program)))
        }
        tail = map_values(tail, lambda value: passed.get(value, value))  # noqa: B023
        barrier = Op("stablehlo.optimization_barrier", tuple(crossing), tuple(passed.values()), head[-1].stage)
        program = replace(tail, inputs=program.inputs, ops=(*head, *[barrier] * bool(crossing), *tail.ops))
    return program
