"""Defines what a caller asks for, and how it hears of progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from xlamin import baselines, policy
from xlamin.capture.messages import Limits, Purpose
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.run import Script
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.explore.endless import never_ends
from xlamin.explore.retracing import Retracer
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.pipeline import platforms, regression
from xlamin.symptoms import SYMPTOMS
from xlamin.triage.question import Question

# A Target, or a function that records calls made in this process.
Subject = Target | Callable[[CaptureFolder], Recording]


class Progress:
    """Hears of a command's progress and shows nothing. A subclass may show it."""

    def say(self, text: str) -> None:
        pass

    @contextmanager
    def script_running(self) -> Iterator[None]:
        """Leaves the terminal to the script."""
        yield

    def account(self, recording: Recording) -> None:
        """Hears of the run as soon as the script has ended."""

    def searching(self, ops: int, ratio: float | None, trials: int, seconds_left: float, improved: bool) -> None:
        pass


@dataclass(frozen=True)
class OtherSide:
    """Names the old version of a script, in one of three ways."""

    script: Target | None = None
    since: str | None = None  # a git revision
    release: str | None = None  # of jax, or the path of a Python


@dataclass(frozen=True)
class Request:
    question: Question = Question()
    output: Path | None = None
    backend: str | None = None
    budget: float | None = None  # None: the usual one, which begins when the script has ended
    capture_seconds: float | None = None
    explain: bool = True
    resume: bool = False
    anonymize: bool = False
    jobs: int | None = None  # None: from the cores and the memory
    target: str | None = None  # a GPU to compile for
    cause: str | None = None  # to reduce, in place of the largest
    unsafe_fixes: bool = False
    other_side: OtherSide | None = None  # for `reduce`

    def new_budget(self) -> Budget:
        return Budget(self.budget or policy.BUDGET_SECONDS)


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
    subject: Subject, folder: CaptureFolder, request: Request, bench: Bench, progress: Progress
) -> Iterator[tuple[Recording, Retracer | None]]:
    """Runs a target once. A fork of its process stays on as the tracer until the block ends."""
    if not isinstance(subject, Target):
        yield subject(folder), None
        return
    dump = Path(subject.name) if subject.kind == "ir" else None
    platform = platforms.choose(request.backend, request.target, request.question, dump)
    progress.say(f"Reading {subject.name}" if dump else f"Running {subject.name}, side effects and all")
    limits = Limits(request.capture_seconds)
    if request.budget:
        most = bench.budget.left / 2
        limits = Limits(request.capture_seconds and min(request.capture_seconds, most / 2), most)
    purpose: Purpose = "read" if dump else "unsafe edits" if request.unsafe_fixes else "examine"
    with Script(subject, folder, platform.name, limits, progress.say, purpose=purpose) as script:
        with progress.script_running(), nullcontext() if request.budget else bench.budget.paused():
            recording = script.recording(lambda variant: never_ends(folder, variant))
        yield platform.mark(recording), None if dump else Retracer(script.tracing, folder, bench)
