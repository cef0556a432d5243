"""Takes each call of the user's, and stores its Program before it runs: the call may never return."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import jax

from xlamin import compat, limits, storage
from xlamin.capture import hooks
from xlamin.capture.accounting import Accountant
from xlamin.capture.callables import jittable_forms
from xlamin.capture.calls import Call
from xlamin.capture.clock import Clock
from xlamin.capture.compilations import Compilations
from xlamin.capture.fast_path import FastPath
from xlamin.capture.later_calls import WATCHED_CALLS, LaterCalls
from xlamin.capture.messages import Purpose
from xlamin.capture.origins import identify
from xlamin.capture.programs import Programs
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.records import Known, Record
from xlamin.capture.repeats import Repeats
from xlamin.capture.sampler import Sampler
from xlamin.capture.stopping import Stopper
from xlamin.capture.tally import MOST_SIGNATURES, Events, Tally
from xlamin.capture.tracer import Tracer
from xlamin.capture.variants import LOWER_FOR
from xlamin.errors import XlaminError

_LONGEST_DISPATCH_SECONDS = 1e-3  # of JAX's slow path, which the script would not have taken without the hooks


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
        self.stopper = stopper or Stopper(lambda _: None)
        self.compilations = Compilations()
        self.hooks, self.events = hooks.Hooks(self, self.compilations), Events()
        self.lock = threading.RLock()  # held for the records, and never while XLA compiles or runs
        self.known: weakref.WeakKeyDictionary[Any, Known] = weakref.WeakKeyDictionary()  # by lowering
        self._fast_path = FastPath(self.hooks.repeats_of)
        self._later = LaterCalls(self, for_compare=purpose == "compare")
        self._accountant: Accountant | None = None
        self._purpose, self._process = purpose, os.getpid()
        self._is_closed, self._watched_calls = False, 0
        self._records: dict[object, list[Record]] = {}
        self._marked: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self, sampler: Sampler | None = None) -> None:
        """Installs the hooks in JAX. With a sampler, the recording also gets an account of the run."""
        jax.monitoring.register_event_duration_secs_listener(self.events.add)
        self.hooks.install()
        self.compilations.install()
        if self.tracer:
            self.tracer.call_sites.install()
        if sampler:
            self._fast_path.install()
            self._accountant = Accountant(sampler, self._fast_path)
            self._accountant.install([Recorder.call.__code__, LaterCalls.look.__code__], self.hooks.is_users_jit)

    def record_without_running(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], name: str | None
    ) -> None:
        """Traces, lowers and stores one call. It needs no hooks, so the function may have been jitted earlier."""
        call = _traced(function, args, kwargs)
        lowering, (named, _) = self._lower(call), identify(call)
        named.name = name or named.name
        record = self._open_record(named)
        if variant := self.store(call, lowering, Known(record, record.tally.add_lowering(call, lowering))):
            named.calls = variant.calls = 1
        self.flush()

    @property
    def calls(self) -> int:
        """Returns a number that grows with each jitted call."""
        return self._watched_calls + sum(each.calls for each in self._later.counters)

    @property
    def longest_call_seconds(self) -> float:
        return max((each.run_seconds / each.calls for each in self.recording.functions if each.calls), default=0.0)

    def look_at_next_calls(self) -> None:
        for repeats in self._later.counters:
            repeats.look_at = 0.0

    def miss(self, why: str) -> None:
        with self.lock:
            if why not in self.recording.missed:
                self.recording.missed.append(why)

    def call(self, call: Call) -> Sequence[Any]:
        """Records and runs a call of the user's, and returns its outputs.

        An error in recording it does not reach the script.
        """
        if os.getpid() != self._process:  # a fork of the script, which must not write over this recording
            with suppress(OSError), self.folder.jax_processes.open("a") as file:
                file.write(f"{os.getpid()}\n")
        if not self.is_recording:
            return call.run()
        fast_path, was_in_call = self._fast_path, self._fast_path.is_in_call
        fast_path.is_in_call, fast_path.is_after_call = True, False
        try:
            known = self._later.known(call, least_calls=2 * WATCHED_CALLS)
            return self._later.in_python(call, known) if known and call.execute else self.watch(call)
        finally:
            fast_path.is_in_call, fast_path.is_after_call = was_in_call, True

    def repeats_for(self, call: Call) -> Repeats | None:
        with self.guarded(call.name):
            return self._later.hand_over(call)
        return None

    @property
    def is_recording(self) -> bool:
        return os.getpid() == self._process and not self._is_closed

    def watch(self, call: Call) -> Sequence[Any]:
        """Stores the call's program if it is new, and then compiles, runs and times it."""
        at_start = self.events.total
        lowering = known = variant = None
        if self._accountant:
            self._accountant.sampler.wake()
        with self.guarded(call.name):
            lowering = self._lower(call)
            jax.block_until_ready(call.arrays)  # not under the lock: a callback that they wait for may need it
            with self.lock:
                if known := self.known.get(lowering) or self._enter(call, lowering):
                    variant = self._before_call(call, lowering, known)
        self.stopper.at_jitted_call()
        function = known.record.tally.function if known else Function(call.name, None)
        if lowering and call.compile:
            with self.clock.waiting(function.name, variant, is_compiling=True):
                call.compile(lowering)
        compiled, when_compiled = time.perf_counter(), self.events.total
        try:
            with self.clock.waiting(function.name, variant, is_compiling=False):
                outputs, running = self._run(call)
        except KeyboardInterrupt:
            for unfinished in filter(None, [function, variant]):
                unfinished.unfinished_seconds += time.perf_counter() - compiled
            raise
        finally:
            self.charge_callbacks(function)
        spent = self.events.since(at_start)
        if not call.compile:  # it compiles as it runs
            running = max(0.0, running - self.events.since(when_compiled).compiling)
        with self.guarded(call.name), self.lock:
            if known:
                known.record.tally.add_call(call, known.lowered, variant, spent, running)
                known.record.programs.after_call(call, outputs)
            self._watched_calls += 1
            # A function's first compilations tell why it recompiles. A loop that compiles for ever only repeats.
            if (spent.compilations and function.compilations <= MOST_SIGNATURES) or (variant and variant.calls <= 1):
                self.clock.saw_new()
        return outputs

    def _before_call(self, call: Call, lowering: Any, known: Known) -> Variant | None:
        if known.record.repeats:
            known.record.repeats.settle()
        if self._purpose == "unsafe edits":
            known.record.lifetimes.follow(call)
        else:
            self._later.remember(call, lowering)
        return self.store(call, lowering, known)

    def charge_callbacks(self, function: Function) -> None:
        if self._accountant:
            self._accountant.add_callbacks(function)

    def _run(self, call: Call) -> tuple[Sequence[Any], float]:
        """Returns the outputs, and the seconds that the call would have taken without capture."""
        self.hooks.take_launch_seconds()
        start = time.perf_counter()
        outputs = call.run()
        launched = time.perf_counter()
        for output in outputs:
            if hasattr(output, "block_until_ready"):
                output.block_until_ready()
        end, launch = time.perf_counter(), self.hooks.take_launch_seconds()
        if launch is None:
            return outputs, end - start
        has_transfer = not all(isinstance(each, jax.Array) for each in call.arrays or ())
        return outputs, max(launch + end - launched, has_transfer * (end - start - _LONGEST_DISPATCH_SECONDS))

    @contextmanager
    def guarded(self, name: str) -> Iterator[None]:
        """Notes any error of the block in the recording, since raising it would make it surface at the user's line.

        If the fault is the user's, JAX raises it again itself.
        """
        try:
            yield
        except XlaminError as error:
            self.recording.error = str(error)
        except Exception as error:
            self.miss(f"xlamin could not record {name} ({error!r:.200}). Try it as an IR file, from .as_text().")

    def _lower(self, call: Call, platforms: tuple[str, ...] | None = None) -> Any:
        with self.lock:
            if call.jaxpr not in self._marked:
                self._marked.add(call.jaxpr)
                compat.mark_stages(call)
        with hooks.whole_call_stacks():
            return call.lower(platforms)

    def _enter(self, call: Call, lowering: Any) -> Known | None:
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
        self.known[lowering] = Known(record, lowered := record.tally.add_lowering(call, lowering))
        if self._purpose == "unsafe edits":
            record.tally.compare_constants(lowered.signature, lowering)
        return self.known[lowering]

    def _open_record(self, function: Function) -> Record:
        self.recording.functions.append(function)
        return Record(
            Tally(function), Programs(self.folder, function, self.tracer, for_compare=self._purpose == "compare")
        )

    def store(self, call: Call, lowering: Any, known: Known) -> Variant | None:
        record, lowered = known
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
            if self._purpose == "examine" and not self.clock.has_unfinished_call:
                with self.guarded("what was compiled"):
                    self.compilations.keep_samples(self.folder.path)
        if self._purpose == "unsafe edits":
            for record in chain.from_iterable(self._records.values()):
                record.tally.function.outliving = record.lifetimes.outliving
        self.flush()
        self._is_closed = True

    def flush(self) -> None:
        if os.getpid() == self._process:
            with self.lock:
                for repeats in self._later.counters:
                    repeats.settle()
                if self._accountant:
                    self.recording.account = self._accountant.account(self.recording.functions, self._later.counters)
                    self.recording.account.compiling = self.compilations.summary
                storage.write_json(self.folder.index, self.recording)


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
