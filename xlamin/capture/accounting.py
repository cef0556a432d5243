"""Joins the profiler's samples and the clocks of the jitted calls into the account of a run."""

import linecache
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import PurePath
from types import CodeType

import jax

from xlamin import compat
from xlamin.capture.activities import CAPTURE, Classifier
from xlamin.capture.fast_path import FastPath
from xlamin.capture.recording import PARTS, Account, Cost, Function
from xlamin.capture.repeats import Repeats
from xlamin.capture.sampler import Sampler
from xlamin.capture.side_hooks import SideHooks
from xlamin.capture.stacks import Place
from xlamin.program.graph import Source

_MOST_LINES = 200
_LONGEST_LINE = 200
_UNSAMPLED = {"jaxpr_trace_duration": "trace", compat.LOWER_EVENT: "compile"}
_PART_OF = {"compiling ops": "compiling", "copying": "unjitted"}
# Where a script waits for its jitted calls without our seeing why, the likeliest first.
_MAY_BE_WAITS = ("waiting", "copying", "python")


class Accountant:
    def __init__(self, sampler: Sampler, fast_path: FastPath) -> None:
        self.sampler, self._fast_path = sampler, fast_path
        self.hooks = SideHooks(fast_path)
        self._pauses: list[ExitStack] = []
        self._ended_at: float | None = None

    def install(self, recording: Sequence[CodeType], is_users_jit: Callable[[object], bool]) -> None:
        """Installs the hooks and listeners, and gives the sampler its classifier.

        `recording` holds the functions in which the recorder handles a jitted call of the user's.
        """
        self.hooks.install()
        jax.monitoring.register_scalar_listener(self._on_begin)
        jax.monitoring.register_event_duration_secs_listener(self._on_end)
        marks = dict.fromkeys(recording, "call") | {
            FastPath.after_dispatch.__code__: "dispatched",
            FastPath.wait_for_op.__code__: "wait",
            SideHooks.run_callback.__code__: "callback",
        }
        self.sampler.classify = Classifier(marks, is_users_jit)

    def _on_begin(self, event: str, *_: object, **__: object) -> None:
        """Pauses the profiler while JAX traces or lowers. That is all small Python calls, which it slows most."""
        if (role := _UNSAMPLED.get(event.rpartition("/")[2])) and threading.current_thread() is threading.main_thread():
            self._pauses.append(pause := ExitStack())
            self.sampler.wake()
            if self.sampler.is_running:
                pause.enter_context(self.sampler.paused(self.sampler.classify(sys._getframe(1), role)))

    def _on_end(self, event: str, *_: object, **__: object) -> None:
        if event.rpartition("/")[2] in _UNSAMPLED and threading.current_thread() is threading.main_thread():
            with suppress(IndexError):  # it began before we listened
                self._pauses.pop().close()

    def close(self) -> None:
        self.sampler.stop()
        self._ended_at = self._ended_at or time.perf_counter()

    def add_callbacks(self, function: Function) -> None:
        """Charges the host callbacks since the last jitted call to this function."""
        for place, (seconds, calls) in self.hooks.take_callbacks().items():
            source = _source_at(place)
            if not (cost := next((each for each in function.callbacks if each.source == source), None)):
                function.callbacks.append(cost := Cost("callbacks", source))
            cost.seconds += seconds
            cost.count += int(calls)

    def account(self, functions: Sequence[Function], repeats: Sequence[Repeats]) -> Account:
        """Returns the account of the run so far. Any thread may ask for it, while the script goes on."""
        lines = defaultdict[tuple[str, Source | None, str], float](float)
        for (kind, code, line, library, _), spent in dict(self.sampler.seconds).items():
            if kind != CAPTURE:
                lines[kind, _source(code, line) if code else None, library] += spent
        costs = [Cost(kind, source, spent, library=library) for (kind, source, library), spent in lines.items()]
        running = sum(each.running_seconds for each in functions)
        elapsed = (self._ended_at or time.perf_counter()) - self.sampler.started_at
        # While the device ran a call, or another thread waited for one, the profiler saw the main thread elsewhere.
        unseen = sum(max(0.0, each.estimated_seconds - each.seen_seconds) for each in repeats)
        _deduct(costs, max(unseen, running + sum(lines.values()) - elapsed))
        seconds = dict.fromkeys(PARTS, 0.0)
        for cost in costs:
            cost.kind = "unjitted" if cost.kind == "waiting" else cost.kind
            seconds[_PART_OF.get(cost.kind, cost.kind)] += cost.seconds
        seconds["callbacks"] = min(running, sum(each.callback_seconds for each in functions))
        seconds["jitted"] = running - seconds["callbacks"]
        return Account(
            seconds,
            sorted(_joined(costs), key=lambda each: -each.seconds)[:_MOST_LINES],
            [
                Cost("reading", _source_at(place), count=count)
                for place, count in self.hooks.reads.copy().most_common(1)
            ],
            self._fast_path.ops,
            max(self.hooks.compilations.copy().values(), default=0),
            max(0.0, elapsed - sum(seconds.values())),
        )


def _deduct(costs: Sequence[Cost], seconds: float) -> None:
    """Takes these seconds off the costs that may have been waits, each in proportion."""
    for kind in _MAY_BE_WAITS:
        own = [each for each in costs if each.kind == kind]
        total = sum(each.seconds for each in own)
        taken = min(seconds, total)
        if taken:
            for cost in own:
                cost.seconds *= 1 - taken / total
        seconds -= taken


def _joined(costs: Sequence[Cost]) -> list[Cost]:
    """Returns one cost for each kind, line and library."""
    joined: dict[object, Cost] = {}
    for cost in costs:
        empty = Cost(cost.kind, cost.source, library=cost.library)
        joined.setdefault((cost.kind, cost.source, cost.library), empty).seconds += cost.seconds
    return list(joined.values())


def _source_at(place: Place | None) -> Source | None:
    return _source(place.code, place.frame.line) if place else None


def _source(code: CodeType, line: int) -> Source:
    """Returns the Source for a line of this code. A comprehension or a lambda counts as the function around it."""
    names = [name for name in code.co_qualname.split(".") if not name.startswith("<")]
    text = linecache.getline(code.co_filename, line or 0).strip()[:_LONGEST_LINE]
    return Source(PurePath(code.co_filename).name, line or 0, names[-1] if names else "<module>", text)
