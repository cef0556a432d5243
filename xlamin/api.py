"""Provides the Python API, for notebooks and tests: `check`, `compare` and `reduce`."""

import html
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from xlamin.capture.recorder import Recorder
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.errors import XlaminError
from xlamin.lift.names import identifier
from xlamin.pipeline import check as checking
from xlamin.pipeline import compare as comparing
from xlamin.pipeline import reduce as reducing
from xlamin.pipeline.request import Progress, Request, Subject
from xlamin.report import comparison, diagnosis, summary
from xlamin.triage.findings import Triage
from xlamin.triage.question import Question

_OTHER = "against"


@dataclass(frozen=True)
class Finding:
    kind: str
    function: str
    summary: str
    baseline: str | None
    ratio: float | None


@dataclass(frozen=True)
class _Displayed:
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


@dataclass(frozen=True)
class CheckResult(_Displayed):
    findings: tuple[Finding, ...]  # worst first
    complete: bool = True  # False if something was not examined, so that no findings means "could not tell"


@dataclass(frozen=True)
class Reduction(_Displayed):
    status: Literal["confirmed", "unconfirmed", "nothing"]
    bundle: Path | None = None
    symptom: str | None = None
    ops: int | None = None
    ratio: float | None = None
    repro: str | None = field(default=None, repr=False)
    complete: bool = True

    def _repr_html_(self) -> str:
        script = f"<details open><summary>repro.py</summary><pre>{html.escape(self.repro or '')}</pre></details>"
        return super()._repr_html_() + (script if self.repro else "")


@dataclass(frozen=True)
class ComparisonResult(_Displayed):
    results: Literal["same", "differ", "unknown"]
    speed: Literal["faster", "same", "slower", "unknown"]  # of one call
    ratio: float | None  # the old call's time over the new one's
    line: int | None = None  # from which a difference comes


class _Printing(Progress):
    def say(self, text: str) -> None:
        print(text, file=sys.stderr)

    def searching(self, ops: int, ratio: float | None, trials: int, seconds_left: float, improved: bool) -> None:
        if improved:
            self.say(summary.status(ops, ratio, trials, seconds_left))


def _require_functions(functions: Sequence[object]) -> None:
    for function in functions:
        if not callable(function):
            raise XlaminError(f"A {type(function).__name__} is not a function. Pass the function, then its arguments.")


def _subject(functions: Sequence[Callable[..., Any]], args: Sequence[Any], kwargs: dict[str, Any] | None) -> Subject:
    _require_functions(functions)

    def record(folder: CaptureFolder) -> Recording:
        recorder = Recorder(folder, Recording())
        for position, function in enumerate(functions):
            recorder.record_without_running(function, args, kwargs or {}, _OTHER if position else None)
        return recorder.recording

    return record


def _findings(triage: Triage) -> tuple[Finding, ...]:
    return tuple(
        Finding(f.kind, f.function, f.summary, f.baseline.spec if f.baseline else None, f.ratio)
        for f in triage.findings
    )


def check(
    fn: Callable[..., Any], /, *args: Any, kwargs: dict[str, Any] | None = None, budget: float = 600
) -> CheckResult:
    """Looks for every symptom in `fn(*args, **kwargs)` under jit. `fn` may be jitted already.

    It is traced in this process and runs only in workers, so a crash does not take the caller with it.
    """
    triage = checking.check(_subject([fn], args, kwargs), Request(budget=budget), Progress())
    return CheckResult(
        "\n".join([*diagnosis.table_as_lines(triage), *diagnosis.lines(triage)]), _findings(triage), triage.complete
    )


def compare(
    old: Callable[..., Any],
    new: Callable[..., Any],
    /,
    *args: Any,
    kwargs: dict[str, Any] | None = None,
    budget: float = 600,
) -> ComparisonResult:
    """Judges whether `new(*args, **kwargs)` gives what `old` gives under jit, with the same derivatives, and how fast.

    Both are traced in this process, and run only in workers.
    """
    _require_functions([old, new])
    verdict = comparing.compare_functions(old, new, args, kwargs or {}, Request(budget=budget))
    (function,) = verdict.functions
    source = function.difference and function.difference.source
    text = "\n".join(comparison.lines(verdict))
    return ComparisonResult(text, verdict.results, verdict.speed, function.ratio, source.line if source else None)


def reduce(
    fn: Callable[..., Any],
    /,
    *args: Any,
    kwargs: dict[str, Any] | None = None,
    output: str | PathLike[str] | None = None,
    symptom: Literal["run", "compile", "memory", "mismatch", "crash"] | None = None,
    baseline: str | None = None,
    against: Callable[..., Any] | None = None,
    test: str | None = None,
    budget: float = 600,
    explain: bool = True,
    anonymize: bool = False,
) -> Reduction:
    """Reduces the worst fault of `fn(*args, **kwargs)` under jit. The options are those of `xlamin reduce`."""
    question = Question(symptom=symptom, baseline=baseline, against=against and _OTHER, test=test)
    request = Request(question, Path(output) if output else None, budget=budget, explain=explain, anonymize=anonymize)
    subject = _subject([fn, against] if against else [fn], args, kwargs)
    outcome = reducing.reduce(subject, identifier(getattr(fn, "__name__", ""), "f"), request, _Printing())
    text, report, folder = "\n".join(outcome.lines()), outcome.report, outcome.folder
    if not report or not folder:
        return Reduction(text, outcome.status, complete=outcome.complete)
    repro = (folder / "repro.py").read_text(encoding="utf-8")
    figures = report.symptom, report.ops.reduced, report.ratio.reduced
    return Reduction(text, outcome.status, folder, *figures, repro, outcome.complete)
