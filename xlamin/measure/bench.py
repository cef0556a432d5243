"""Owns the workers, and is the only way to them. A request is a function of the runner, so its types are checked."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from platform import libc_ver
from typing import Any, NamedTuple, ParamSpec, TypeVar

from msgspec.structs import replace

from xlamin import limits, policy, scratch
from xlamin.lift.script import Repro, lift
from xlamin.measure.budget import Budget, OutOfTime
from xlamin.measure.work import Peak
from xlamin.program.comparison import Comparison, Options, Setup, Way
from xlamin.program.graph import Program
from xlamin.program.size import fingerprint
from xlamin.program.tolerance import WIDEST, tolerances
from xlamin.program.values import ValueStore
from xlamin.worker.client import Ending, Worker, WorkerFailure
from xlamin.worker.environments import python_for
from xlamin.worker.forkserver import ForkServer
from xlamin.worker.runner import compare, compiler, device, machine, script, target
from xlamin.worker.turns import AcceleratorWorker, free_accelerator

P = ParamSpec("P")
R = TypeVar("R")

_LOADS_PER_WORKER = 500  # jax's caches only grow
_LAUNCHES = 3  # a gap of a launch or two says nothing of an accelerator's kernels
DIFFERING_BY_ROUNDING = 5e-4  # share of elements: a rounding difference can flip a few comparisons


class Agreement(NamedTuple):
    differing: float = 0.0  # the largest share of an output's elements
    degenerate: float = 0.0  # the share of all elements that are NaN, infinite or subnormal

    @property
    def is_same(self) -> bool:
        return self.differing <= DIFFERING_BY_ROUNDING


def ask_new_worker(platform: str | None, request: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Asks one question about a platform, before there is a bench for it."""
    free_accelerator()
    with closing(ForkServer(platform)) as server, Worker(server) as worker:
        return worker.call(limits.CANDIDATE_SECONDS, request, *args, **kwargs)


class Bench:
    """Keeps a worker for each release of jax, which remembers what it has compiled, and starts fresh ones."""

    def __init__(self, setup: Setup, store: ValueStore, budget: Budget, version: str | None = None) -> None:
        self.setup, self.store, self.budget = setup, store, budget
        self.version = version  # of the jax that runs the suspect, if not the installed one
        self.patience = limits.CANDIDATE_SECONDS
        self.longest_reply = 0.0  # the seconds of the slowest request that was answered
        self._servers: dict[object, ForkServer] = {}
        self._workers: dict[tuple[str | None, int], Worker] = {}
        self._loads = 0
        self._is_spoiled = False
        self._has_warm_heap = False

    @property
    def own_version(self) -> str | None:
        return self.version or self.setup.first_bad or None

    @cached_property
    def peak(self) -> Peak:
        return Peak(*self.ask(machine.peak))

    @cached_property
    def launch_seconds(self) -> float:
        return self.ask(device.empty_call_seconds)

    @property
    def least_run_gap(self) -> float:
        """Returns the least gap in a call's time that is worth anyone's attention."""
        return _LAUNCHES * self.launch_seconds if self.setup.uses_accelerator else policy.LEAST_RUN_GAP

    def another(self) -> "Bench":
        """Returns a bench like this one, with processes of its own, for another thread."""
        bench = Bench(self.setup, self.store, self.budget, self.version)
        bench.patience = self.patience
        bench.server(bench.own_version)
        return bench

    def use(self, setup: Setup) -> None:
        if setup != self.setup:
            self.close_workers()
        self.setup = setup

    @contextmanager
    def heap_kept_warm(self, is_wanted: bool = True) -> Iterator[bool]:
        """Has the workers reuse the memory that they free, so that no call pays for page faults.

        It gives whether they do, as that takes glibc.
        """
        self._has_warm_heap = is_wanted and self.setup.platform == "cpu" and libc_ver()[0] == "glibc"
        if self._has_warm_heap:
            self.close_workers()
        try:
            yield self._has_warm_heap
        finally:
            if self._has_warm_heap:
                self.close_workers()
            self._has_warm_heap = False

    def server(self, version: str | None = None) -> ForkServer:
        """Returns the fork server for a release of jax. It starts a new one without waiting for it to import jax."""
        backend = self.setup.platform
        key = version, backend, *self.setup.local.items()
        if key not in self._servers:
            python = python_for(version, backend) if version else sys.executable
            self._servers[key] = ForkServer(backend, python, self.setup.local)
        return self._servers[key]

    def worker(self, version: str | None = None, devices: int = 1) -> Worker:
        if self._is_spoiled:
            self.close_workers()
        key = version, devices  # a process keeps the count of CPU devices that it began with
        if key not in self._workers or not self._workers[key].alive:
            self._workers[key] = worker = self._new_worker(version)
            if self.setup.xla_flags or self.setup.config:
                # A script applies these too, but the first request may start the backend without loading one.
                self.call(worker, device.apply_settings, self.setup.xla_flags, self.setup.config)
        return self._workers[key]

    def fork(self, version: str | None = None) -> Worker:
        """Returns a process that has done nothing yet. On an accelerator, it takes turns with all the others."""
        kind = AcceleratorWorker if self.setup.uses_accelerator else Worker
        return kind(self.server(version))

    def _new_worker(self, version: str | None) -> Worker:
        worker = self.fork(version)
        if self._has_warm_heap:
            self.call(worker, machine.keep_freed_memory)
        return worker

    def call(self, worker: Worker, request: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        self.budget.check()
        allowed, start = min(self.patience, self.budget.left), self.budget.spent
        try:
            reply = worker.call(allowed, request, *args, **kwargs)
        except WorkerFailure as failure:
            self._is_spoiled |= self.setup.uses_accelerator  # after a CUDA fault, every later call would fail too
            if failure.ending is Ending.HANG and allowed < self.patience:
                raise OutOfTime from None
            raise
        self.longest_reply = max(self.longest_reply, self.budget.spent - start)
        return reply

    def ask(self, request: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Has the long-lived worker answer a request that needs no loaded script."""
        return self.call(self.worker(), request, *args, **kwargs)

    def ask_apart(self, request: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Has a worker of its own answer a request that may never end."""
        with self.fork() as worker:
            return self.call(worker, request, *args, **kwargs)

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Counts a request within the block as a hang if it takes longer than this."""
        before, self.patience = self.patience, seconds
        try:
            yield
        finally:
            self.patience = before

    def lift(self, comparison: Comparison, *, scoped: bool = False) -> Repro:
        """Returns the comparison as a script. With `scoped`, its kernels lead back to its ops."""
        return lift(comparison, self.setup, self.store, None, in_place=True, scoped=scoped)

    @contextmanager
    def trial(
        self, repro: Repro, *, fresh: bool = False, reuse: bool = True, dump_to: str | None = None
    ) -> Iterator["Trial"]:
        """Loads a script. With `reuse`, the sides, stages and inputs that the worker remembers are not made again."""
        self._loads += 1
        if self._loads % _LOADS_PER_WORKER == 0:
            self.close_workers()
        with ExitStack() as stack:
            versions = [self.own_version, repro.version] if repro.version else [self.own_version]
            workers = []
            for version in versions:
                if fresh:
                    worker = stack.enter_context(self._new_worker(version))
                else:
                    worker = self.worker(version, repro.simulated_devices)
                stack.enter_context(worker.resumable())
                workers.append(worker)
            if dump_to:
                for worker in workers:
                    self.call(worker, compiler.dump_everything, str(dump_to))
            trial = Trial(self, repro, workers[0], reuse, stack, {"fast": workers[-1]})
            for worker in dict.fromkeys(workers):
                trial.load(worker)
            yield trial

    def close_workers(self) -> None:
        self._is_spoiled = False
        while self._workers:
            self._workers.popitem()[1].close()

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        self.close_workers()
        while self._servers:
            self._servers.popitem()[1].close()


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _side_key(program: Program, way: Way = "jit", options: Options | None = None) -> str:
    """Returns the key under which a worker remembers one way to compute a program."""
    return _key(_program_key(program), way, options or {})


@lru_cache(maxsize=8)  # each trial of a large program would otherwise spell all of it again, for each side
def _program_key(program: Program) -> str:
    without_data = (
        each if each.captured else replace(each, low=0, high=0, key=None, cycle=()) for each in program.inputs
    )
    return fingerprint(replace(program, inputs=tuple(without_data)))


def _baseline_key(comparison: Comparison) -> str:
    return _side_key(comparison.other or comparison.program, comparison.way, comparison.options)


@dataclass
class Trial:
    """Stands for a loaded repro. Its sides are "slow", "fast", and any that were added."""

    bench: Bench
    repro: Repro
    own: Worker
    reuse: bool
    closing: ExitStack
    workers: dict[str, Worker] = field(default_factory=dict)  # of the sides that may live elsewhere
    has_fast: bool = True

    def worker_of(self, side: str) -> Worker:
        return self.workers.get(side, self.own)

    @property
    def path(self) -> str:
        return str(self.repro.folder.resolve() / "repro.py") if self.repro.folder else "repro.py"

    @cached_property
    def _keys(self) -> dict[str, str]:
        comparison = self.repro.comparison
        if comparison is None or self.repro.folder:  # a script for others is measured as its own text
            return {part: _key(self.path, self.repro.source, part) for part in ("slow", "fast", "inputs")}
        inputs = [replace(each, var=replace(each.var, id=0), name="") for each in comparison.program.inputs]
        return {"slow": _side_key(comparison.program), "fast": _baseline_key(comparison), "inputs": _key(inputs)}

    def load(self, worker: Worker) -> None:
        self.has_fast = self.bench.call(worker, script.load, self.repro.source, self.path, self._keys, self.reuse)
        if self.bench.setup.backend != "cpu":
            self.bench.call(worker, device.require, self.bench.setup.backend)

    def add(self, side: str, comparison: Comparison) -> None:
        """Takes the baseline of another comparison of the same program as a side."""
        key = _baseline_key(comparison)
        if not (self.reuse and self.ask(script.recall, side, key)):
            self.ask(script.add, side, key, self.bench.lift(comparison).source, self.reuse)

    def add_options(self, side: str, options: Options) -> None:
        """Adds the suspect under other options. Unlike `add`, that works on a stored script too."""
        comparison = None if self.repro.folder else self.repro.comparison
        key = _side_key(comparison.program, "jit", options) if comparison else _key(self._keys["slow"], options)
        if not (self.reuse and self.ask(script.recall, side, key)):
            self.ask(script.add_with_options, side, key, self.bench.setup.options_with(options))

    def add_in_new_process(self, side: str, first_request: Callable[[], None]) -> None:
        """Adds the suspect again, in a process that has first done this."""
        worker = self.closing.enter_context(self.bench.fork(self.bench.own_version))
        self.closing.enter_context(worker.resumable())
        self.bench.call(worker, first_request)
        self.workers[side] = worker
        self.load(worker)
        self.bench.call(worker, script.rename, {side: "slow"})

    def ask(self, request: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Sends the request to the worker of the side that is its first argument, or else to the suspect's."""
        worker = self.worker_of(args[0]) if args and isinstance(args[0], str) else self.own
        if self.bench.setup.target and request.__module__ == compare.__name__:
            reply: Any = self.bench.call(worker, target.on_cpu, request.__name__, list(args), kwargs)
            return reply
        return self.bench.call(worker, request, *args, **kwargs)

    def build(self, sides: Sequence[str], longest_call: float = 0.0) -> list[str]:
        """Compiles these sides, on all cores, so that nothing compiles while they are timed.

        Returns those that are no single jit, and were stopped in a call of more than `longest_call` seconds.
        """
        stopped = []
        for worker in dict.fromkeys(map(self.worker_of, sides)):
            own = [side for side in sides if self.worker_of(side) is worker]
            stopped += self.bench.call(worker, script.build, own, longest_call)
        return stopped

    def first_call(self, side: str) -> float:
        """Returns the seconds that XLA spent compiling."""
        return self.ask(target.first_call if self.bench.setup.target else script.first_call, side)

    def warm_compiler(self) -> None:
        for worker in dict.fromkeys((self.own, *self.workers.values())):
            self.bench.call(worker, target.warm_compiler if self.bench.setup.target else script.warm_compiler)

    def tighten(self) -> bool:
        """Has later comparisons use the tolerances that the program's dtypes and ops call for, in place of 1%.

        Returns whether any is tighter. A stored script has its own.
        """
        if self.repro.comparison is None:
            return False
        tight = tolerances(self.repro.comparison.program, self.bench.setup.backend)
        self.ask(script.set_tolerances, tight)
        return min(tight) < WIDEST

    def agreement(self, side: str = "slow", other: str = "fast", *, on_other_inputs: bool = False) -> Agreement:
        is_apart = self.worker_of(other) is not self.worker_of(side)
        if is_apart:
            folder = self.closing.enter_context(scratch.folder())  # a worker that is resumed reads it again
            self.ask(compare.save, other, f"{folder}/outputs.npz")
            self.bench.call(self.worker_of(side), compare.adopt, other, f"{folder}/outputs.npz")
        elif not self.bench.setup.target:
            self.build([side, other])
        on_other_inputs &= not (is_apart or self.bench.setup.target)  # a target's inputs are seeded already
        return Agreement(*self.ask(compare.agreement, side, other, on_other_inputs))
