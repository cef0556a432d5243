"""Runs the user's own test, in llvm-reduce's convention: it gets a candidate's path, and exit 0 means interesting."""

import shlex
import tempfile

from xlamin import scratch
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench
from xlamin.program.text import to_stablehlo
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Holds, Rejected, Seen, Unsure, Verdict
from xlamin.worker.process import Child, tail
from xlamin.worker.runner import compiler
from xlamin.worker.turns import free_accelerator

_CANNOT_RUN = (126, 127)  # the shell's statuses for a command that it cannot execute or find


class Exit(Seen, frozen=True, omit_defaults=True):
    status: int | None = 0  # None if it timed out
    output: str = ""


class UsersTest(Criterion[Exit]):
    """Decides whether a program passes the user's test. `argument` is the shell command."""

    name = "test"
    seen = Exit
    needs_results = False
    runs_program = False

    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> Exit:
        if repro.comparison and effort is not Effort.FINAL:
            module = to_stablehlo(repro.comparison.program, bench.store)
        else:
            with bench.trial(repro, fresh=True) as trial:
                module = trial.ask(compiler.texts)["mlir"]
        free_accelerator()  # the command may need it
        with scratch.folder() as folder, tempfile.TemporaryFile() as log:
            candidate = folder / "candidate.mlir"
            candidate.write_text(module, encoding="utf-8")
            with Child(["sh", "-c", f"{self.argument} {shlex.quote(str(candidate))}"], log) as child:
                status = child.wait(min(bench.patience, bench.budget.left))
            output = " ".join(tail(log, size=300).split())
        bench.budget.check()
        return Exit() if status == 0 else Exit(status, output)

    def judge(self, seen: Exit, best: Exit | None) -> Verdict[Exit]:
        if seen.status == 0:
            return Holds(seen)
        why = "the test timed out" if seen.status is None else f"the test exits {seen.status}"
        if seen.output:
            why += f" ({seen.output})"
        return Unsure(why, seen) if seen.status in (None, *_CANNOT_RUN) else Rejected(why, seen)

    def describe(self, seen: Exit, baseline: Baseline) -> str:
        return "passes your test"

    def headline(self, seen: Exit, baseline: Baseline) -> str:
        return "is a reduced test case"

    def matter(self, baseline: Baseline) -> str:
        return "What this shows, and whose matter it is, depends on the test; xlamin did not judge that."
