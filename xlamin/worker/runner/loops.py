"""Tells whether a program's loops end, with jit and without."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from xlamin import compat
from xlamin.worker.runner import rounding, script, watched

_QUARTERS = 4


def returns_within(seconds: float) -> bool:
    """Returns whether the suspect's call ends within so many seconds, counted from the end of compiling.

    If it does not, the call goes on, and the worker is of no further use.
    """
    compiled = threading.Event()

    def call() -> None:
        with suppress(Exception):  # which is an end too
            script.first_call("slow")
        compiled.set()

    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **__: compiled.set() if event.endswith(compat.COMPILE_EVENT) else None
    )
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    compiled.wait()
    thread.join(seconds)
    return not thread.is_alive()


@dataclass
class _Loop:
    position: int
    started: float = field(default_factory=time.monotonic)
    trips: int = 0
    period: int = 0
    gaps: dict[int, list[float]] = field(default_factory=dict)  # by comparison: how far apart its operands were

    @property
    def is_closing_in(self) -> bool:
        """Returns whether the loop seems to near its end.

        It does if the operands of some comparison were closer throughout the last quarter of the trips than ever in the
        second, or if the trips are too few to tell.
        """

        def shrinks(gaps: list[float]) -> bool:
            quarter = len(gaps) // _QUARTERS
            return quarter < 2 or bool(np.max(gaps[-quarter:]) < np.min(gaps[quarter : 2 * quarter]))

        return any(map(shrinks, self.gaps.values()))


class _Stopped(Exception):
    pass


def on_host(program: dict[str, Any], seconds: float) -> dict[str, Any] | None:
    """Runs the program with its loops on the host. Returns None if it ends, or else what was seen of the stuck loop.

    A loop's note lists the carries that its test depends on. The other watched ops are comparisons.
    """
    running: list[_Loop] = []
    deadline = time.monotonic() + seconds

    def measure(dial: Any, position: int, note: Any, compute: Any, operands: dict[int, Any]) -> Any:
        if running and operands:
            values = [np.asarray(x).astype(complex) for x in operands.values()]
            other = values[1] if len(values) > 1 else note["constant"]
            running[-1].gaps.setdefault(position, []).append(float(np.abs(values[0] - other).sum()))
        return compute(*operands.values())

    def drive(position: int, test: Any, step: Any, state: Any) -> Any:
        running.append(loop := _Loop(position))
        marked, marked_at = None, 0
        while test(state):
            leaves = jax.tree.leaves(state)
            deciding = [np.asarray(leaves[k]).tobytes() for k in program["notes"][position]["deciding"]]
            if deciding == marked:
                loop.period = loop.trips - marked_at
            if loop.period or time.monotonic() > deadline:
                raise _Stopped
            if loop.trips >= 2 * marked_at:  # Brent's way to find a cycle with one stored state
                marked, marked_at = deciding, loop.trips
            state = step(state)
            loop.trips += 1
        running.pop()
        return state

    with suppress(_Stopped):
        watched.runner(program, measure, on_host=True, drive=drive)()
        return None
    lasting = [loop for loop in running if loop.period or loop.started < deadline - seconds / 2]
    if not lasting:
        return {"position": None}
    loop = lasting[-1]
    return {"position": loop.position, "trips": loop.trips, "period": loop.period, "is_closing_in": loop.is_closing_in}


def run_nudged(program: dict[str, Any], runs: int) -> None:
    """Returns only if the loops end however their ops round."""
    run = watched.runner(program, rounding.nudge, on_host=True)
    for number in range(1, 1 + runs):
        run(number)
