"""What a caller asks for, and how it hears of progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from xlamin import baselines
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.run import start
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.explore.retracing import Retracer
from xlamin.measure.budget import Budget
from xlamin.pipeline import platforms, regression
from xlamin.symptoms import SYMPTOMS
from xlamin.triage.question import Question

# A Target, or a function that records calls made in this process.
Subject = Target | Callable[[CaptureFolder], Recording]


class Progress:
    """Silent as it stands."""

    def say(self, text: str) -> None:
        pass

    def account(self, recording: Recording) -> None:
        """Hears of the run as soon as the script has ended."""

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
    jobs: int | None = None  # None: from the cores and the memory
    target: str | None = None  # a GPU to compile for
    cause: str | None = None  # to reduce, in place of the largest


def symptom_names() -> list[str]:
    return [name for name, kind in SYMPTOMS.items() if kind.runs_program]


def checked_question(question: Question) -> Question:
    """Refuses what cannot work before the user's script runs, and gives a version its number."""
    if question.symptom not in (None, *symptom_names()):
        raise XlaminError(f"There is no symptom {question.symptom!r}. Choose among: {', '.join(symptom_names())}.")
    if question.baseline:
        baselines.named_by_user(question.baseline)
    return regression.with_release_number(question)


@contextmanager
def captured(
    subject: Subject, folder: CaptureFolder, request: Request, budget: Budget, progress: Progress
) -> Iterator[tuple[Recording, Retracer | None]]:
    """Runs a target once. Its process stays on as the tracer until the block ends."""
    if not isinstance(subject, Target):
        yield subject(folder), None
        return
    dump = Path(subject.name) if subject.kind == "ir" else None
    platform = platforms.choose(request.backend, request.target, request.question, dump)
    progress.say(f"Reading {subject.name}" if dump else f"Running {subject.name}, side effects and all")
    seconds = request.capture_seconds, budget.left / 2
    with start(subject, folder, platform.name, *seconds, progress.say, with_tracer=not dump) as script:
        yield platform.mark(script.recording()), None if dump else Retracer(script.ask, folder, budget)
