"""The suspect dies of a signal, raises an internal error of XLA's, or hangs."""

import re

from xlamin import limits
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import SEARCH, Plan
from xlamin.program.comparison import Comparison
from xlamin.symptoms.base import Bar, Evidence, Symptom
from xlamin.worker.client import WorkerFailure

_PROCESSES = 4
_SEARCH_HANG_SECONDS = 15.0  # a guess, which confirmation puts to the full limit
_RUNS = Evidence(False, "it runs")
_OUT_OF_MEMORY = re.compile(r"RESOURCE_EXHAUSTED|bad_alloc|[Oo]ut of memory|MemoryError|allocat\w+ (failed|memory)")


def signature(failure: WorkerFailure) -> str:
    """The same for the same crash in a smaller program. Empty if this is no crash of XLA's."""
    internal = failure.how != "error" or "INTERNAL" in failure.message
    if not internal or failure.how == "SIGKILL" or _OUT_OF_MEMORY.search(failure.message):
        return ""
    first_line = failure.message.partition("\n")[0].removeprefix("JaxRuntimeError: ")
    general = re.sub(r"%[\w.-]+|\w+\[[\d,]*\](\{[\d,]*\})?|(?<![\w.])/\S+|0x[0-9a-f]+|\b\d+\b", "_", first_line)
    what = {"error": "an internal error", "hang": "a hang", "exit": "a fatal error"}.get(failure.how, failure.how)
    return f"{what} while {'running' if failure.compiled else 'compiling'}" + f": {general[:100]}" * bool(general)


class Crash(Symptom):
    name = "crash"
    baselines = ("eager", "op-by-op", "none")

    def bar(self, original: Evidence) -> Bar:
        return Bar(signature=original.why)

    @staticmethod
    def evidence(failure: WorkerFailure, bar: Bar) -> Evidence:
        found = signature(failure)
        return Evidence(bool(found) and bar.signature in ("", found), found or str(failure), failed=not found)

    def in_trial(self, trial: Trial, bar: Bar, side: str = "slow") -> Evidence:
        """Makes the side's first call."""
        try:
            trial.first_call(side)
        except WorkerFailure as failure:
            return self.evidence(failure, bar)
        return _RUNS

    def remaining(self, trial: Trial, side: str, reference: Evidence) -> float | None:
        evidence = self.in_trial(trial, Bar(signature=reference.why), side)
        if evidence != _RUNS:
            return 1.0 if evidence.holds else None
        return None if trial.has_fast and trial.agreement(side).differing > Bar().differing else 0.0

    def _observe(self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan, fresh: bool) -> Evidence:
        repro, hangs = lab.lift(comparison), plan is SEARCH and bar.signature.startswith("a hang")
        # Always a fresh process: a fault in memory can hide in a used heap, or strike the next candidate.
        with lab.trial(repro, fresh=True) as trial, lab.waiting(_SEARCH_HANG_SECONDS if hangs else lab.patience):
            evidence = self.in_trial(trial, bar)
        if evidence.holds and trial.has_fast:
            with lab.trial(repro) as trial:
                trial.first_call("fast")
        return evidence

    def _confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None) -> Evidence:
        for processes in range(1, _PROCESSES + 1):
            with lab.trial(repro, fresh=True) as trial, lab.waiting(limits.CANDIDATE_SECONDS):
                if trial.has_fast:
                    trial.first_call("fast")
                evidence = self.in_trial(trial, bar)
            evidence.figures["processes"] = processes
            if not evidence.holds or evidence.why.startswith("a hang"):
                break
        return evidence
