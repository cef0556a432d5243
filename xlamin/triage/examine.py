"""Looks for every symptom in one Program."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.measure.lab import Lab
from xlamin.measure.probe import Probe
from xlamin.measure.profile import Kernel, profile
from xlamin.measure.statistics import Plan
from xlamin.program.comparison import Comparison
from xlamin.program.edit import keep_ops, neighbourhood, suspect_of
from xlamin.program.graph import Program
from xlamin.symptoms import Compile, Crash, Mismatch, Run
from xlamin.symptoms.base import Bar, Evidence
from xlamin.triage.findings import Row
from xlamin.worker.client import WorkerFailure

_SLOW_COMPILE = Bar(ratio=1.5, gap=0.5)
_HOT_SHARE, _SPOT_RATIO, _SPOT_GAP_SHARE = 0.2, 2.0, 0.15
_CLEAR = 3.0
_CLEARER = 1.5  # how much larger a later baseline's ratio must be, since the earlier ones are more familiar


@dataclass
class Sighting:
    symptom: str
    baseline: Baseline
    start: Program
    evidence: Evidence
    whole: Evidence


@dataclass
class Examination:
    """`sightings` holds the clearest of each symptom so far, so that running out of time loses little."""

    lab: Lab
    program: Program
    row: Row
    plan: Plan
    symptoms: tuple[str, ...]
    baseline: Baseline | None = None
    thorough: bool = True  # goes on to the other baselines after a clear slowdown
    sightings: dict[str, Sighting] = field(default_factory=dict)
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    _suspect_is_loaded: bool = False
    _first: Evidence | None = None

    @cached_property
    def suspect(self) -> Program:
        return suspect_of(self.program)

    @cached_property
    def kernels(self) -> list[Kernel]:
        self.row.kernels = profile(self.lab, self.suspect)
        return self.row.kernels

    def survives(self) -> Evidence | None:
        """Runs the suspect alone. Gives what went wrong, if anything did."""
        comparison = (self.baseline or baselines.Eager()).compare(self.program) if not self._names_many() else None
        with self.lab.trial(self.lab.lift(comparison or Comparison(self.suspect, "none")), reuse_stages=False) as trial:
            try:
                self.compile_seconds = trial.first_call("slow")
            except WorkerFailure as failure:
                evidence = Crash.evidence(failure, Bar())
                if evidence.holds and "crash" in self.symptoms:
                    self.sightings["crash"] = Sighting(
                        "crash", self._working_baseline(), self.program, evidence, evidence
                    )
                return evidence
            self.run_seconds = trial.ask("script.block", "slow", seconds=0.02, least=2)[0]
        self._suspect_is_loaded = True
        self.row.run_seconds = max(self.row.run_seconds or 0, self.run_seconds)
        return None

    def _names_many(self) -> bool:
        return self.baseline == baselines.Option()

    def _working_baseline(self) -> Baseline:
        for baseline, _, comparison in self._choices(Crash.baselines, "crash", 0):
            with suppress(WorkerFailure), self.lab.trial(self.lab.lift(comparison)) as trial:
                if trial.has_fast:
                    trial.first_call("fast")
                return baseline
        return Baseline()

    def _choices(
        self, names: tuple[str, ...], symptom: str, seconds: float
    ) -> Iterator[tuple[Baseline, Program, Comparison]]:
        for named in [self.baseline] if self.baseline else map(baselines.find, names):
            if self.baseline or named.could_win(self.program, symptom, seconds):
                for baseline, start in named.starts(self.program, lambda: self.kernels if symptom == "run" else []):
                    if comparison := baseline.compare(start):
                        yield baseline, start, comparison

    def look_at_results_and_run_time(self) -> None:
        timed = "run" in self.symptoms and self.run_seconds > Run.least_gap
        if "run" in self.symptoms and not timed:
            self.row.ruled_out.append(f"run time: a call takes under {1e3 * Run.least_gap:g} ms, too little to compare")
        seen = set()
        for choice in self._choices(Run.baselines, "run", self.run_seconds) if timed else ():
            seen.add(choice[0])
            self._compare(*choice, timed=True)
            if not self.thorough and any((each.evidence.low or 0) > _CLEAR for each in self.sightings.values()):
                return
        for choice in self._choices(Mismatch.baselines, "mismatch", 0) if "mismatch" in self.symptoms else ():
            if choice[0] not in seen and "mismatch" not in self.sightings:
                self._compare(*choice, timed=False)
        if timed and not seen:
            self.row.ruled_out.append("run time: it is one op or one stage, so every baseline would run the same code")

    def _compare(self, baseline: Baseline, start: Program, comparison: Comparison, *, timed: bool) -> None:
        try:
            with self.lab.trial(self.lab.lift(comparison), keep_suspect=self._suspect_is_loaded) as trial:
                trial.first_call("fast")
                trial.first_call("slow")
                self._suspect_is_loaded = True
                if self.program.twins and trial.agreement(on_other_inputs=True).differing > Bar().differing:
                    raise SpellingsDisagree
                if "mismatch" in self.symptoms and not self.program.twins:
                    self._note("mismatch", baseline, start, Mismatch().in_trial(trial, start))
                if timed and "mismatch" not in self.sightings:
                    self._note("run", baseline, start, Run().in_trial(trial, Bar(), self.plan))
        except WorkerFailure as failure:
            self._suspect_is_loaded = False
            self.row.ruled_out.append(f"not measured {baseline.phrase}: {str(failure).splitlines()[0][:150]}")

    def look_for_slow_spot(self) -> None:
        """Jit may speed a program up overall, and still make one part of it far slower."""
        if len(self.program.ops) > 1 and self.kernels and self.kernels[0].share > _HOT_SHARE:
            self._slice_hot_kernels()
            for choice in islice(self._choices(("split",), "run", self.run_seconds), 0 if self.sightings else 1):
                self._compare(*choice, timed=True)

    def _slice_hot_kernels(self) -> None:
        probe, eager = Probe(self.lab, self.program), baselines.Eager()
        bar = Bar(ratio=_SPOT_RATIO, gap=_SPOT_GAP_SHARE * self.run_seconds, degenerate=0.5)
        self._suspect_is_loaded = False
        for kernel in (kernel for kernel in self.kernels[:3] if kernel.share > _HOT_SHARE):
            for steps in (1, 4):
                spot = keep_ops(self.program, neighbourhood(self.program, kernel.ops, steps), probe.seeded)
                comparison = eager.compare(spot)
                if comparison and (evidence := Run().observe(self.lab, comparison, bar, self.plan)).holds:
                    whole = self._first or Evidence(False, slow=self.run_seconds)
                    self.sightings["run"] = Sighting("run", eager, spot, evidence, whole)
                    return
        self.row.ruled_out.append("a slow spot: its hottest kernels are no faster without jit")

    def look_at_compile_time(self) -> None:
        if self.compile_seconds < _SLOW_COMPILE.gap * 1.5:
            self.row.ruled_out.append(f"compile time: {self.compile_seconds:.2f} s is ordinary")
            return
        self._suspect_is_loaded = False
        for baseline, start, comparison in self._choices(
            Compile.baselines, "compile", self.compile_seconds / _SLOW_COMPILE.ratio
        ):
            if "compile" not in self.sightings:
                self._note(
                    "compile", baseline, start, Compile().observe(self.lab, comparison, _SLOW_COMPILE, self.plan)
                )

    def _note(self, symptom: str, baseline: Baseline, start: Program, evidence: Evidence) -> None:
        if evidence.ratio:
            ratios = self.row.ratios if symptom == "run" else self.row.compile_ratios
            ratios[baseline.spec] = max(evidence.ratio, ratios.get(baseline.spec, 0))
            self._first = self._first or evidence
        if not evidence.holds:
            what = {"run": "run time", "compile": "compile time", "mismatch": "a wrong result"}[symptom]
            figure = f"under jit it takes {evidence.ratio:.2f}x as long as {baseline.phrase}" if evidence.ratio else ""
            self.row.ruled_out.append(f"{what}: {', but '.join(filter(None, [figure, evidence.why]))}")
        elif symptom not in self.sightings or (evidence.ratio or 0) > _CLEARER * (
            self.sightings[symptom].evidence.ratio or 1
        ):
            self.sightings[symptom] = Sighting(symptom, baseline, start, evidence, evidence)


class SpellingsDisagree(Exception):
    """The two functions of --against give different values."""
