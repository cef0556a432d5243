"""Notes what XLA compiles in a run, to tell what JAX's persistent cache would save. It knows private JAX."""

import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache, compiler, xla_bridge

from xlamin import policy
from xlamin.capture.recording import Compiling

_MOST_SAMPLES, _MOST_BYTES = 150, 200_000_000


class Compilations:
    def __init__(self) -> None:
        self.summary = Compiling()
        self._seconds: dict[int, float] = {}  # by the id of each executable that could be loaded from a file

    def install(self) -> None:
        jax.monitoring.register_event_listener(self._on_event)

    def timed(self, compile: Callable[[], Any], has_callbacks: bool) -> Any:
        """Returns what `compile` gives. JAX comes here only for what its cache does not hold."""
        start = time.perf_counter()
        executable = compile()
        seconds, summary = time.perf_counter() - start, self.summary
        summary.seconds += seconds
        summary.count += 1
        summary.folder_is_set = bool(jax.config.jax_compilation_cache_dir and jax.config.jax_enable_compilation_cache)
        summary.is_cache_on = compilation_cache._cache is not None
        summary.least_seconds = jax.config.jax_persistent_cache_min_compile_time_secs
        if has_callbacks and not _caches_callbacks():
            summary.with_callbacks += seconds
        elif seconds < summary.least_seconds:
            summary.too_quick += seconds
        self._seconds[id(executable)] = 0.0 if has_callbacks else seconds
        return executable

    def _on_event(self, event: str, **_: object) -> None:
        self.summary.hits += event.endswith("/cache_hits")

    def keep_samples(self, folder: Path) -> None:
        """Writes the dearest executables that are still alive, as the cache would, for a worker to load."""
        if self.summary.seconds < policy.LEAST_CACHED_SECONDS:
            return
        alive = [(each, backend) for backend in xla_bridge._backends.values() for each in backend.live_executables()]
        alive.sort(key=lambda each: -self._seconds.get(id(each[0]), 0.0))
        size = 0
        for number, (executable, backend) in enumerate(alive[:_MOST_SAMPLES]):
            if (seconds := self._seconds.get(id(executable))) and size < _MOST_BYTES:
                with suppress(RuntimeError):  # not every backend can serialise
                    size += (path := folder / f"executable-{number}").write_bytes(
                        backend.serialize_executable(executable)
                    )
                    self.summary.samples.append((str(path), seconds))


def _caches_callbacks() -> bool:
    """Returns whether this jax's persistent cache can hold a function that has a host callback.

    It can only if it is able to hand the callbacks back when it reads an entry.
    """
    return "host_callbacks" in inspect.signature(compiler._cache_read).parameters
