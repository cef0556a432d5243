"""What a caller asks for, and how it hears of progress."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from xlamin import baselines
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.measure.budget import Budget
from xlamin.symptoms import SYMPTOMS
from xlamin.triage.triage import Question
from xlamin.worker import environments
from xlamin.worker.client import Worker
from xlamin.worker.forkserver import ForkServer

# A Target, or a function that records calls made in this process.
Subject = Target | Callable[[CaptureFolder], Recording]
_BACKEND_ALIASES = {"cuda": "gpu", "rocm": "gpu"}


class Progress:
    """Silent as it stands."""

    def say(self, text: str) -> None:
        pass

    def searching(self, ops: int, ratio: float | None, trials: int, seconds_left: float, improved: bool) -> None:
        pass


@dataclass(frozen=True)
class Request:
    question: Question = Question()
    output: Path | None = None
    backend: str | None = None
    budget: float = 600.0
    capture_seconds: float = 20.0
    explain: bool = True
    resume: bool = False
    anonymize: bool = False


def symptom_names() -> list[str]:
    return [name for name, kind in SYMPTOMS.items() if kind.runs_program]


def checked_question(question: Question, backend: str | None) -> Question:
    """Refuses what cannot work before the user's script runs, and gives a version its number."""
    if question.symptom not in (None, *symptom_names()):
        raise XlaminError(f"There is no symptom {question.symptom!r}. Choose among: {', '.join(symptom_names())}.")
    if backend not in (None, "cpu"):
        with closing(ForkServer(None)) as server, Worker(server) as worker:
            backends = worker.call("compiler.environment", 120)["backends"]
        if _BACKEND_ALIASES.get(backend, backend) not in backends:
            raise XlaminError(f"There is no backend {backend!r} here. Choose among: {', '.join(backends)}.")
    baseline = question.baseline and baselines.find(question.baseline)
    if not isinstance(baseline, baselines.Version):
        return question
    version = environments.resolve(baseline.argument)
    try:
        environments.python_for(version, _BACKEND_ALIASES.get(backend or "cpu", backend or "cpu"))
    except environments.Offline:
        raise
    except environments.Unavailable as error:
        raise XlaminError(f"Cannot compare with jax {version}: {error}. Name another release.") from None
    return replace(question, baseline=f"version:{version}")


def record(subject: Subject, folder: CaptureFolder, request: Request, budget: Budget, progress: Progress) -> Recording:
    if not isinstance(subject, Target):
        return subject(folder)
    progress.say(f"Reading {subject.name}" if subject.kind == "ir" else f"Running {subject.name}, side effects and all")
    return capture(subject, folder, request.backend, request.capture_seconds, budget.left / 2)
