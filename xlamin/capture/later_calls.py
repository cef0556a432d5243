"""Decides which later calls of a known function are looked at, and lets the others pass at next to no cost."""

import os
import time
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import jax

from xlamin.capture import ledger
from xlamin.capture.arguments import is_deleted
from xlamin.capture.calls import Arguments, Call
from xlamin.capture.records import Known, Record
from xlamin.capture.repeats import Repeats
from xlamin.capture.variants import LOWER_FOR

if TYPE_CHECKING:
    from xlamin.capture.recorder import Recorder

WATCHED_CALLS = 8  # of each program: enough to see how long it takes, and which arguments its results replace
_SHARE_FOR_LOOKS = 0.02  # of the run


class LaterCalls:
    """Handles the calls of a function after its first few: it counts them all, and looks at some.

    For `compare` it chooses those by their numbers, and otherwise by the clock.
    """

    def __init__(self, recorder: "Recorder", *, for_compare: bool) -> None:
        self._recorder, self._for_compare = recorder, for_compare
        self.counters: list[Repeats] = []
        # By a jaxpr, and by a function's record and the hash of a call's types.
        self._last: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()
        self._by_types: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()

    def remember(self, call: Call, lowering: Any) -> None:
        self._last[call.jaxpr] = weakref.ref(lowering)

    def known(self, call: Call, least_calls: int) -> Known | None:
        """Returns the records of the call's program, if so many calls of it have been watched."""
        lowering = (reference := self._last.get(call.jaxpr)) and reference()
        known = self._recorder.known.get(lowering) if lowering else None
        return known if known and known.lowered.calls >= least_calls else None

    def hand_over(self, call: Call) -> Repeats | None:
        """Returns the counter for later calls like this one, if they may go by JAX's fast path."""
        known = self.known(call, WATCHED_CALLS)
        if not (known and call.arguments) or self._must_watch_next(known.record):
            return None
        arrays, types = _flattened(call.arguments)
        if len(arrays) == len(call.arrays or ()):
            self._by_types[id(known.record), types] = self._last[call.jaxpr]()
        return self._counter(known)

    def in_python(self, call: Call, known: Known) -> Sequence[Any]:
        """Serves a call that never gets to the fast path: with a callback, under grad, or compiled ahead of time."""
        recorder, repeats = self._recorder, self._counter(known)
        start, at_start = time.perf_counter(), recorder.events.total
        if self._must_watch_next(known.record) or (start >= repeats.look_at and not self._for_compare):
            outputs = recorder.watch(call)
            self._put_off_next_look(repeats, time.perf_counter() - start - known.lowered.call_seconds)
            return outputs
        repeats.count(outputs := call.run())
        spent = recorder.events.since(at_start)
        repeats.seen_seconds += time.perf_counter() - start - spent.lowering - spent.compiling
        if spent.compilations:  # its arrays lie elsewhere than before, so it is another program
            known.record.tally.add_call(replace(call, execute=None), known.lowered, None, spent, 0.0)
            self._last.pop(call.jaxpr, None)
        recorder.charge_callbacks(known.record.tally.function)
        return outputs

    def look(self, record: Record, jitted: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """Reads the data of a call that the fast path has just made, and stores it if it is of a new kind."""
        if self._must_watch_next(record):
            jitted._clear_cache()  # so the next call comes to the hooks, before any donated array is gone
            return
        recorder, start = self._recorder, time.perf_counter()
        if self._for_compare or not recorder.is_recording:
            return
        arguments, options = Arguments.of(jitted._jit_info, args, kwargs), dict(jitted._jit_info.compiler_options_kvs)
        name = record.tally.function.name
        with recorder.guarded(name):
            arrays, types = _flattened(arguments)
            if lowering := self._by_types.get((id(record), types)):
                jit = recorder.hooks.jit_of(jitted)
                call = Call(jit, jitted._fun, name, None, arrays, arguments, options, 0.0, lambda _: lowering)
                # Not under the lock: a callback that they wait for may need it.
                jax.block_until_ready(record.programs.not_carried(arrays))
                with recorder.lock:
                    self._read(call, lowering, recorder.known[lowering])
        assert record.repeats
        self._put_off_next_look(record.repeats, time.perf_counter() - start)

    def _read(self, call: Call, lowering: Any, known: Known) -> None:
        programs = known.record.programs
        self._counter(known)
        known.record.tally.function.unread_calls -= 1
        if LOWER_FOR not in os.environ and programs.has_new_data(call, known.lowered.signature.module):
            if any(map(is_deleted, call.arrays or ())):
                self._recorder.miss(
                    f"A later call of {call.name} had a new kind of data, such as NaN, and could not be stored, as it "
                    "had used up its donated arguments. Make that call first, or leave out the donation."
                )
            else:
                self._recorder.store(call, lowering, known)
        programs.after_call(call, ())

    def _counter(self, known: Known) -> Repeats:
        record, lowered = known
        with self._recorder.lock:
            if record.repeats is None:
                record.repeats = Repeats(record.tally.function, partial(self.look, record))
                self.counters = [*self.counters, record.repeats]  # another thread may be reading the old list
            if record.repeats.variant is not lowered.variant:
                record.repeats.take_over(lowered.variant, lowered.call_seconds)
        return record.repeats

    def _must_watch_next(self, record: Record) -> bool:
        calls = record.tally.function.calls + (record.repeats.unsettled_calls if record.repeats else 0)
        return self._recorder.stopper.is_waiting_for_a_call or (self._for_compare and ledger.is_noted(calls + 1))

    def _put_off_next_look(self, repeats: Repeats, seconds: float) -> None:
        if not self._for_compare:
            repeats.has_looked(max(0.0, seconds), _SHARE_FOR_LOOKS / len(self.counters))


def _flattened(arguments: Arguments) -> tuple[list[Any], int]:
    """Returns a call's arrays, and a hash that is the same for the calls that run the same program."""
    static, dynamic = arguments.split()
    arrays, tree = jax.tree.flatten(list(dynamic.values()))
    types = [(getattr(each, "shape", None), getattr(each, "dtype", type(each))) for each in arrays]
    return arrays, hash((tree, *static.items(), *types))
