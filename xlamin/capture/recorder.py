"""Takes each call of the user's, and stores its Program before it runs: the call may never return."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import jax

from xlamin import compat, limits, storage
from xlamin.capture import hooks, ledger
from xlamin.capture.accounting import Accountant
from xlamin.capture.arguments import is_deleted
from xlamin.capture.callables import jittable_forms
from xlamin.capture.calls import Arguments, Call
from xlamin.capture.clock import Clock
from xlamin.capture.fast_path import FastPath
from xlamin.capture.lifetimes import Lifetimes
from xlamin.capture.messages import Purpose
from xlamin.capture.origins import identify
from xlamin.capture.programs import Programs
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.repeats import SHARE_FOR_LOOKS, Repeats
from xlamin.capture.sampler import Sampler
from xlamin.capture.stopping import Stopper
from xlamin.capture.tally import MOST_SIGNATURES, Events, Lowered, Tally
from xlamin.capture.tracer import Tracer
from xlamin.capture.variants import LOWER_FOR
from xlamin.errors import XlaminError

_LONGEST_DISPATCH_SECONDS = 1e-3  # of JAX's slow path, which the script would not have taken without the hooks
_WATCHED_CALLS = 8  # of each program: enough to see how long it takes, and which arguments its results replace


@dataclass
class _Record:
    """Holds what is kept of one function."""

    tally: Tally
    programs: Programs
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    repeats: Repeats = field(init=False)
    lowerings: weakref.WeakValueDictionary[int, Any] = field(default_factory=weakref.WeakValueDictionary)  # by types


class Recorder:
    def __init__(
        self,
        folder: CaptureFolder,
        recording: Recording,
        purpose: Purpose = "read",
        stopper: Stopper | None = None,
    ) -> None:
        self.folder, self.recording = folder, recording
        self.clock = Clock()
        self.tracer = None if purpose == "read" else Tracer(folder, keeps_outputs=purpose == "compare")
        self._stopper = stopper or Stopper(lambda _: None)
        self._hooks = hooks.Hooks(self)
        self._fast_path = FastPath(self._hooks.repeats_of)
        self._accountant: Accountant | None = None
        self._is_closed = False
        self._watches_every_call, self._for_compare = purpose == "unsafe edits", purpose == "compare"
        self._watched_calls = 0
        self.lock = threading.RLock()  # held for the records, and never while XLA compiles or runs
        self._events = Events()
        self._process = os.getpid()
        self._records: dict[object, list[_Record]] = {}
        self._lowerings: weakref.WeakKeyDictionary[Any, tuple[_Record, Lowered]] = weakref.WeakKeyDictionary()
        self._last_lowering: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()  # by jaxpr
        self._repeats: list[Repeats] = []  # that are in use
        self._marked: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self, sampler: Sampler | None = None) -> None:
        """With a sampler, the recording gets an account of the run."""
        jax.monitoring.register_event_duration_secs_listener(self._events.add)
        self._hooks.install()
        if self.tracer:
            self.tracer.call_sites.install()
        if sampler:
            self._fast_path.install()
            self._accountant = Accountant(sampler, self._fast_path)
            self._accountant.install([Recorder.call.__code__, Recorder._look.__code__], self._hooks.is_users_jit)

    def record_without_running(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], name: str | None
    ) -> None:
        """For a function that may have been jitted before any recorder was there."""
        call = _traced(function, args, kwargs)
        lowering, (named, _) = self._lower(call), identify(call)
        named.name = name or named.name
        record = self._open_record(named)
        if variant := self._store(call, lowering, record, record.tally.add_lowering(call, lowering)):
            named.calls = variant.calls = 1
        self.flush()

    @property
    def calls(self) -> int:
        """Returns a number that grows with each jitted call."""
        return self._watched_calls + sum(each.calls for each in self._repeats)

    @property
    def longest_call_seconds(self) -> float:
        return max((each.run_seconds / each.calls for each in self.recording.functions if each.calls), default=0.0)

    def look_at_next_calls(self) -> None:
        for repeats in self._repeats:
            repeats.look_at = 0.0

    def miss(self, why: str) -> None:
        with self.lock:
            if why not in self.recording.missed:
                self.recording.missed.append(why)

    def call(self, call: Call) -> Sequence[Any]:
        """Every call of the user's comes through here. Only what JAX would have raised is raised."""
        if os.getpid() != self._process:  # a fork of the script, which must not write over this recording
            with suppress(OSError), self.folder.jax_processes.open("a") as file:
                file.write(f"{os.getpid()}\n")
            return _execute(call)
        if self._is_closed:
            return _execute(call)
        fast_path, was_in_call = self._fast_path, self._fast_path.is_in_call
        fast_path.is_in_call, fast_path.is_after_call = True, False
        try:
            # Some calls never get to the fast path: those with callbacks, under grad, or compiled ahead of time.
            known = self._known(call, least_calls=2 * _WATCHED_CALLS)
            return self._sampled_call(call, *known) if known and call.execute else self._call(call)
        finally:
            fast_path.is_in_call, fast_path.is_after_call = was_in_call, True

    def repeats_for(self, call: Call) -> Repeats | None:
        known = self._known(call, least_calls=_WATCHED_CALLS)
        if not (known and call.arguments and self._accountant) or self._stopper.is_waiting_for_a_call:
            return None
        if self._for_compare and self._is_next_noted(known[0]):
            return None
        with self._guarded(call), self.lock:
            arrays, types = _flattened(call.arguments)
            if len(arrays) == len(call.arrays or ()):
                known[0].lowerings[types] = self._last_lowering[call.jaxpr]()
            return self._counter(*known)
        return None

    def _known(self, call: Call, least_calls: int) -> tuple[_Record, Lowered] | None:
        """Returns the records of the call's program, if so many calls of it have been watched."""
        lowering = (reference := self._last_lowering.get(call.jaxpr)) and reference()
        known = self._lowerings.get(lowering) if lowering else None
        return known if known and known[1].calls >= least_calls and not self._watches_every_call else None

    def _counter(self, record: _Record, lowered: Lowered) -> Repeats:
        repeats = record.repeats
        if repeats.variant is not lowered.variant or repeats not in self._repeats:
            with self.lock:
                repeats.take_over(lowered.variant, lowered.call_seconds)
                self._repeats = [*dict.fromkeys([*self._repeats, repeats])]
        return repeats

    def _sampled_call(self, call: Call, record: _Record, lowered: Lowered) -> Sequence[Any]:
        """Only counts a call that JAX makes in Python, unless it is time to look at one."""
        repeats, start, at_start = self._counter(record, lowered), time.perf_counter(), self._events.total
        if self._is_next_noted(record) if self._for_compare else start >= repeats.look_at:
            outputs = self._call(call)
            repeats.has_looked(max(0.0, time.perf_counter() - start - lowered.call_seconds), self._share_for_looks)
            return outputs
        repeats.count(outputs := _execute(call))
        spent = self._events.since(at_start)
        repeats.seen_seconds += time.perf_counter() - start - spent.lowering - spent.compiling
        if spent.compilations:  # its arrays lie elsewhere than before, so it is another program
            record.tally.add_call(replace(call, execute=None), lowered, None, spent, 0.0)
            self._last_lowering.pop(call.jaxpr, None)
        if self._accountant:
            self._accountant.add_callbacks(record.tally.function)
        return outputs

    def _is_next_noted(self, record: _Record) -> bool:
        """Returns whether `compare` needs the data of the function's next call. Its count is then up to date."""
        repeats = record.repeats
        if ledger.is_noted(record.tally.function.calls + repeats.unsettled_calls + 1):
            with self.lock:
                repeats.settle()
            return True
        return self._stopper.is_waiting_for_a_call

    @property
    def _share_for_looks(self) -> float:
        return SHARE_FOR_LOOKS / len(self._repeats)

    def _look(self, record: _Record, jitted: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """Reads the data of a call that the fast path has just made, and stores it if it is of a new kind."""
        # To note data or to stop, it takes the moment before a call: afterwards, donated arrays are gone.
        if self._is_next_noted(record) if self._for_compare else self._stopper.is_waiting_for_a_call:
            jitted._clear_cache()
            return
        if self._for_compare:
            return
        start, arguments = time.perf_counter(), Arguments.of(jitted._jit_info, args, kwargs)
        name, options = record.tally.function.name, dict(jitted._jit_info.compiler_options_kvs)
        call = Call(self._hooks.jit_of(jitted), jitted._fun, name, None, None, arguments, options, 0.0, lambda _: None)
        with self._guarded(call):
            arrays, types = _flattened(arguments)
            if (lowering := record.lowerings.get(types)) and os.getpid() == self._process and not self._is_closed:
                # Not under the lock: a callback that they wait for may need it. Carried ones are not read.
                jax.block_until_ready(record.programs.not_carried(arrays))
                with self.lock:
                    self._read(replace(call, arrays=arrays, lower=lambda _: lowering), record, lowering)
        record.repeats.has_looked(time.perf_counter() - start, self._share_for_looks)

    def _read(self, call: Call, record: _Record, lowering: Any) -> None:
        lowered = self._lowerings[lowering][1]
        self._counter(record, lowered)
        record.tally.function.unread_calls -= 1
        if LOWER_FOR not in os.environ and record.programs.has_new_data(call, lowered.signature.module):
            if any(map(is_deleted, call.arrays or ())):
                self.miss(
                    f"A later call of {call.name} had a new kind of data, such as NaN, and could not be stored, as it "
                    "had used up its donated arguments. Make that call first, or leave out the donation."
                )
            else:
                self._store(call, lowering, record, lowered)
        record.programs.after_call(call, ())

    def _call(self, call: Call) -> Sequence[Any]:
        at_start = self._events.total
        lowering = known = variant = None
        with self._guarded(call):
            lowering = self._lower(call)
            jax.block_until_ready(call.arrays)  # not under the lock: a callback that they wait for may need it
            with self.lock:
                if known := self._lowerings.get(lowering) or self._enter(call, lowering):
                    known[0].repeats.settle()
                    variant = self._store(call, lowering, *known)
                    self._last_lowering[call.jaxpr] = weakref.ref(lowering)
                    if self._watches_every_call:
                        known[0].lifetimes.follow(call)
        self._stopper.at_jitted_call()
        name = known[0].tally.function.name if known else call.name
        if lowering and call.compile:
            with self.clock.waiting(name, variant, is_compiling=True):
                call.compile(lowering)
        compiled, when_compiled = time.perf_counter(), self._events.total
        try:
            with self.clock.waiting(name, variant, is_compiling=False):
                outputs, running = self._run(call)
        except KeyboardInterrupt:
            for unfinished in filter(None, [known and known[0].tally.function, variant]):
                unfinished.unfinished_seconds += time.perf_counter() - compiled
            if known and self._accountant:
                self._accountant.add_callbacks(known[0].tally.function)
            raise
        spent = self._events.since(at_start)
        if not call.compile:  # it compiles as it runs
            running = max(0.0, running - self._events.since(when_compiled).compiling)
        with self._guarded(call), self.lock:
            if known:
                tally, programs, lowered = known[0].tally, known[0].programs, known[1]
                tally.add_call(call, lowered, variant, spent, running)
                programs.after_call(call, outputs)
                if self._accountant:
                    self._accountant.add_callbacks(tally.function)
            self._watched_calls += 1
            # A function's first compilations tell why it recompiles. A loop that compiles for ever only repeats.
            is_telling = known and spent.compilations and known[0].tally.function.compilations <= MOST_SIGNATURES
            if is_telling or (variant and variant.calls <= 1):
                self.clock.saw_new()
        return outputs

    def _run(self, call: Call) -> tuple[Sequence[Any], float]:
        """Returns the outputs, and the seconds that the call would have taken without capture."""
        self._hooks.take_launch_seconds()
        start = time.perf_counter()
        outputs = _execute(call)
        launched = time.perf_counter()
        for output in outputs:
            if hasattr(output, "block_until_ready"):
                output.block_until_ready()
        end, launch = time.perf_counter(), self._hooks.take_launch_seconds()
        if launch is None:
            return outputs, end - start
        has_transfer = not all(isinstance(each, jax.Array) for each in call.arrays or ())
        return outputs, max(launch + end - launched, has_transfer * (end - start - _LONGEST_DISPATCH_SECONDS))

    @contextmanager
    def _guarded(self, call: Call) -> Iterator[None]:
        """An error in here would surface at the user's line. If the fault is theirs, JAX raises it again itself."""
        try:
            yield
        except XlaminError as error:
            self.recording.error = str(error)
        except Exception as error:
            self.miss(f"xlamin could not record {call.name} ({error!r:.200}). Try it as an IR file, from .as_text().")

    def _lower(self, call: Call, platforms: tuple[str, ...] | None = None) -> Any:
        with self.lock:
            if call.jaxpr not in self._marked:
                self._marked.add(call.jaxpr)
                compat.mark_stages(call)
        with hooks.whole_call_stacks():
            return call.lower(platforms)

    def _enter(self, call: Call, lowering: Any) -> tuple[_Record, Lowered] | None:
        function, key = identify(call)
        records = self._records.setdefault(key, [])
        same = (each for each in records if each.tally.is_of(call))
        earlier = (each for each in reversed(records) if each.tally.is_succeeded_by(call))
        record = next(same, None) or next(earlier, None)
        if record is None:
            if len(self.recording.functions) >= limits.FUNCTIONS:
                self.miss(f"Only the first {limits.FUNCTIONS} functions were recorded. Run a part of the script.")
                return None
            records.append(record := self._open_record(function))
        self._lowerings[lowering] = record, (lowered := record.tally.add_lowering(call, lowering))
        if self._watches_every_call:
            record.tally.compare_constants(lowered.signature, lowering)
        return self._lowerings[lowering]

    def _open_record(self, function: Function) -> _Record:
        self.recording.functions.append(function)
        record = _Record(Tally(function), Programs(self.folder, function, self.tracer, for_compare=self._for_compare))
        record.repeats = Repeats(function, partial(self._look, record))
        return record

    def _store(self, call: Call, lowering: Any, record: _Record, lowered: Lowered) -> Variant | None:
        platform = os.environ.get(LOWER_FOR)
        variant, is_new = record.programs.before_call(
            call, lowered.signature.module, lambda: self._lower(call, (platform,)) if platform else lowering
        )
        if record.programs.is_full:
            self.miss(
                f"Only the first {limits.PROGRAMS_PER_FUNCTION} forms of {record.tally.function.name} were examined. "
                "Call it first with the arguments that matter."
            )
        if is_new:
            self.clock.saw_new()
            self.flush()
        return variant

    def close(self) -> None:
        """Writes the recording for the last time. What the tracer has JAX do afterwards is no part of it."""
        if self._accountant:
            self._accountant.close()
        if self._watches_every_call:
            for record in chain.from_iterable(self._records.values()):
                record.tally.function.outliving = record.lifetimes.outliving
        self.flush()
        self._is_closed = True

    def flush(self) -> None:
        if os.getpid() == self._process:
            with self.lock:
                for repeats in self._repeats:
                    repeats.settle()
                if self._accountant:
                    self.recording.account = self._accountant.account(self.recording.functions, self._repeats)
                storage.write_json(self.folder.index, self.recording)


def _flattened(arguments: Arguments) -> tuple[list[Any], int]:
    """Returns a call's arrays, and a hash that is the same for the calls that run the same program."""
    static, dynamic = arguments.split()
    arrays, tree = jax.tree.flatten(list(dynamic.values()))
    types = [(getattr(each, "shape", None), getattr(each, "dtype", type(each))) for each in arrays]
    return arrays, hash((tree, *static.items(), *types))


def _execute(call: Call) -> Sequence[Any]:
    return call.execute(call.arrays or ()) if call.execute else ()


def _traced(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Call:
    failures = []
    for form in jittable_forms(function, args, kwargs):
        try:
            return hooks.call_of(*form)
        except (TypeError, IndexError, ValueError) as failure:  # JAX's errors for a traced value are among these
            failures.append(failure)
    first_line = str(failures[-1]).partition("\n")[0][:300]
    raise XlaminError(
        f"The function cannot be traced with these arguments ({type(failures[-1]).__name__}: {first_line}). "
        "Pass the jitted function within it, or give its script to xlamin check."
    ) from failures[-1]
