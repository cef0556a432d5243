"""Measures how much of a run's compiling is left when each executable is loaded from a cache instead."""

from contextlib import suppress

from xlamin.capture.recording import Compiling
from xlamin.measure.bench import Bench
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import loading


def share_left_by_loading(bench: Bench, compiling: Compiling) -> float | None:
    """Returns None if none of the run's executables can be loaded."""
    with suppress(WorkerFailure):
        loaded = bench.ask(loading.seconds_to_load, [path for path, _ in compiling.samples])
        pairs = [(load, seconds) for load, (_, seconds) in zip(loaded, compiling.samples) if load is not None]
        if pairs:
            return sum(load for load, _ in pairs) / sum(seconds for _, seconds in pairs)
    return None
