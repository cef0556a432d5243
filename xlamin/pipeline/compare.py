"""Runs `compare`: each version once, the old one first, and then the judge."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from xlamin import scratch
from xlamin.capture.messages import Limits
from xlamin.capture.recorder import Recorder
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.run import Surroundings
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.measure.bench import Bench
from xlamin.pipeline import platforms
from xlamin.pipeline.request import OtherSide, Progress, Request
from xlamin.program.comparison import Setup
from xlamin.program.values import ValueStore
from xlamin.versions import revision
from xlamin.versions.other_jax import other_jax
from xlamin.versions.runs import Run, Version, run_of
from xlamin.versions.verdicts import Verdict
from xlamin.versions.whole import verdict_on, verdict_on_functions
from xlamin.worker import environments


def compare(target: Target, other: OtherSide, request: Request, progress: Progress) -> Verdict:
    with scratch.folder() as work, Bench(Setup(), ValueStore(work / "values"), request.new_budget()) as bench:
        bench.server()  # it imports jax while the scripts do
        with both_runs(target, other, request, bench, progress) as (old, new):
            return verdict_on(bench, old, new, progress.say)


def compare_functions(
    old: Callable[..., Any], new: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], request: Request
) -> Verdict:
    with scratch.folder() as work, Bench(Setup(), ValueStore(work / "values"), request.new_budget()) as bench:
        bench.server()
        runs = []
        for side, function in (("old", old), ("new", new)):
            (work / side).mkdir()
            recorder = Recorder(CaptureFolder(work / side, bench.store), Recording(), "compare")
            recorder.record_without_running(function, args, kwargs, None)
            assert recorder.tracer
            runs.append(Run(side, recorder.folder, recorder.recording, recorder.tracer.lower_here))
        return verdict_on_functions(bench, *runs)


@contextmanager
def both_runs(
    target: Target, other: OtherSide, request: Request, bench: Bench, progress: Progress
) -> Iterator[tuple[Run, Run]]:
    """Gives the old run and the new one. Their data is in the bench's store."""
    for each in filter(None, [target, other.script]):
        if each.kind in ("ir", "log"):
            raise XlaminError(
                f"{each.name} is no script or notebook, so it cannot be run. Give the script that made it."
            )
    backend = platforms.choose(request.backend, None, request.question, None).name
    limits = Limits(request.capture_seconds, request.budget and request.budget / 3)
    with scratch.folder() as work, ExitStack() as stack:
        old = _old_version(target, other, backend or "cpu", work)
        new = Version(f"{target.name} on jax {environments.installed()}" if other.release else target.name, target)
        progress.say(f"Running {old.name} and then {new.name}, once each, side effects and all")
        runs = []
        with progress.script_running(), nullcontext() if request.budget else bench.budget.paused():
            for side, version in (("old", old), ("new", new)):
                try:
                    runs.append(stack.enter_context(run_of(version, work / side, bench, backend, limits, progress.say)))
                except XlaminError as error:
                    raise XlaminError(f"The {side} version, {version.name}, cannot be compared: {error}") from None
        yield runs[0], runs[1]


def _old_version(target: Target, other: OtherSide, platform: str, work: Path) -> Version:
    if other.script:
        return Version(other.script.name, other.script)
    if other.release:
        (overlay := work / "overlay").mkdir()
        version, surroundings = other_jax(other.release, platform, overlay)
        return Version(f"{target.name} on jax {version}", target, surroundings, version)
    assert other.since
    mirror, script = work / "root", target.path.resolve()
    repository = revision.check_out(other.since, script, mirror)
    copied = target if target.kind == "module" else replace(target, name=str(revision.mirrored(script, mirror)))
    folder, copy = (str(revision.mirrored(each, mirror)) for each in (Path.cwd(), repository))
    surroundings = Surroundings(folder=folder, copied_repository=(str(repository), copy))
    return Version(f"{target.name} at {other.since}", copied, surroundings, mirror=str(mirror))
