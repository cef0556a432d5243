"""The user's own test, in llvm-reduce's convention: it gets a candidate's path, and exit 0 means interesting."""

import shlex
import tempfile
from pathlib import Path

from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab
from xlamin.measure.statistics import Plan
from xlamin.program.comparison import Comparison
from xlamin.program.text import to_stablehlo
from xlamin.symptoms.base import Bar, Evidence, Symptom
from xlamin.worker.process import Child, tail


class UsersTest(Symptom):
    """Its argument is the shell command."""

    name = "test"
    baselines = ("none",)
    judges_text = True

    def _run(self, lab: Lab, module: str) -> Evidence:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
            candidate = Path(folder, "candidate.mlir")
            candidate.write_text(module, encoding="utf-8")
            with Child(["sh", "-c", f"{self.argument} {shlex.quote(str(candidate))}"], log) as child:
                status = child.wait(min(lab.patience, lab.budget.left))
            output = " ".join(tail(log, size=300).split())
        lab.budget.check()
        if status == 0:
            return Evidence(True, "the test exits 0")
        ending = "timed out" if status is None else f"exits {status}"
        return Evidence(False, f"the test {ending}" + f" ({output})" * bool(output), failed=status in (126, 127))

    def _observe(self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan, fresh: bool) -> Evidence:
        return self._run(lab, to_stablehlo(comparison.program, lab.store))

    def _confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None) -> Evidence:
        with lab.trial(repro, fresh=True) as trial:
            return self._run(lab, trial.ask("compiler.texts")["mlir"])
