"""Lets an exception reach the script while XLA compiles or runs a call that may never return.

Python handles signals only in the main thread, and only between its own instructions. So the main thread hands such
work to another, and waits for it.
"""

import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from typing import Any

_STACK_BYTES = 64 << 20  # XLA's passes recurse, and a thread gets far less than the main one on some systems


def interruptibly(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Returns `function(*args, **kwargs)`. The function must not read JAX's settings, which are per thread."""
    if threading.current_thread() is not threading.main_thread() or not threading.main_thread().is_alive():
        return function(*args, **kwargs)
    return _in_other_thread(function, *args, **kwargs)


def _in_other_thread(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    outcome: Future[Any] = Future()
    _jobs().put((outcome, partial(function, *args, **kwargs)))
    try:
        return outcome.result()
    finally:
        if not outcome.done():  # that thread is lost, and the script's `finally` may need another
            _jobs.cache_clear()


def own_thread() -> Callable[..., Any]:
    """Starts the other thread now, and returns the function that has it make a call."""
    _jobs()
    return _in_other_thread


class WatchedExecutable:
    """Stands in for one of XLA's executables, and tells `on_run` the seconds that each launch took.

    The CPU runs a small loop in the calling thread, so one that has a loop is launched from another.
    """

    def __init__(self, executable: Any, on_run: Callable[[float], None], *, has_loop: bool) -> None:
        self._executable, self._on_run, self._has_loop = executable, on_run, has_loop

    def execute_sharded(self, *args: Any, **kwargs: Any) -> Any:
        results, seconds = interruptibly(self._timed, args, kwargs) if self._has_loop else self._timed(args, kwargs)
        self._on_run(seconds)
        return results

    def _timed(self, args: Any, kwargs: Any) -> tuple[Any, float]:
        start = time.perf_counter()
        return self._executable.execute_sharded(*args, **kwargs), time.perf_counter() - start

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executable, name)


@cache
def _jobs() -> queue.SimpleQueue[Any]:
    """Starts a daemon thread, since Python would wait at its exit for one of a ThreadPoolExecutor."""
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    usual_size = threading.stack_size(_STACK_BYTES)
    threading.Thread(target=_work, args=[jobs], daemon=True).start()
    threading.stack_size(usual_size)
    return jobs


def _work(jobs: queue.SimpleQueue[Any]) -> None:
    while True:
        outcome, job = jobs.get()
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)
        del outcome, job  # they hold the call's arrays


os.register_at_fork(after_in_child=_jobs.cache_clear)
