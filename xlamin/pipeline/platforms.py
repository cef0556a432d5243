"""Decides where the user's programs are compiled: on a backend of this machine, or for a GPU that is not there."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from xlamin.capture.recording import Recording
from xlamin.errors import XlaminError
from xlamin.measure.bench import ask_new_worker
from xlamin.pipeline import cards
from xlamin.program.comparison import GPU_COMPILER, Setup
from xlamin.triage.question import Question
from xlamin.worker import wheels
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import device
from xlamin.worker.runner.target import try_compiler

_ALIASES = {"cuda": "gpu", "rocm": "gpu"}


@dataclass(frozen=True)
class Platform:
    name: str | None  # None leaves the choice to JAX
    target: str = ""
    missed: str = ""

    def mark(self, recording: Recording) -> Recording:
        """Writes the target, and anything that was missed, into the recording and returns it.

        The script ran on the CPU, so its recording knows nothing of the target.
        """
        if self.missed:
            recording.missed.append(self.missed)
        if self.target:
            for variant in (variant for function in recording.functions for variant in function.variants):
                variant.setup = replace(variant.setup, backend="gpu", target=self.target)
            recording.notes.append(
                f"Compiled for an {Setup(target=self.target).card} and not run, so speed and results were not examined."
            )
        return recording


def choose(backend: str | None, target: str | None, question: Question, subject: Path | None) -> Platform:
    """Refuses what cannot work before the user's script runs. `subject` may be a dump that names its own GPU."""
    if target and backend:
        raise XlaminError("--target compiles for a GPU that is not there, and --backend runs on one. Give only one.")
    if target:
        return _for_target(target, question)
    if backend not in (None, "cpu"):
        backends = ask_new_worker(None, device.backends)
        if _ALIASES.get(backend, backend) not in backends:
            hint = " With no GPU, --target h100 still compiles for one." if "gpu" not in backends else ""
            raise XlaminError(f"There is no backend {backend!r} here. Choose among: {', '.join(backends)}.{hint}")
    if (
        backend
        or not subject
        or not (config := cards.dumped_config(subject))
        or "gpu" in ask_new_worker(None, device.backends)
    ):
        return Platform(backend)
    try:
        return _for_target(str(config), question)
    except XlaminError as error:
        return Platform("cpu", missed=f"This dump is from a GPU, and was examined on the CPU. {error}")


def _for_target(target: str, question: Question) -> Platform:
    config = cards.config_of(target)
    if question.symptom and question.criteria[0].needs_device:
        raise XlaminError(
            f"The symptom {question.symptom} needs the device, and a target is only compiled for. "
            "Use --backend gpu on a machine that has one."
        )
    if why := wheels.why_no_compiler():
        raise XlaminError(why)
    try:
        ask_new_worker(GPU_COMPILER, try_compiler, config)
    except WorkerFailure as failure:
        raise XlaminError(
            f"XLA cannot compile for {target} here ({failure.first_line}). A config must come from this jaxlib or an "
            f"older one, and the compiler needs ptxas: {wheels.install_command()}"
        ) from None
    return Platform(GPU_COMPILER, config)
