"""Runs repros in workers."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from xlamin import limits
from xlamin.lift.script import Repro, Wording, lift
from xlamin.lift.steps import lift_steps
from xlamin.measure.budget import Budget, OutOfTime
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.graph import Program
from xlamin.program.values import ValueStore
from xlamin.worker.client import Worker, WorkerFailure
from xlamin.worker.environments import python_for

_LOADS_PER_WORKER = 500  # jax's caches only grow
_MOST_AT_ONCE = 4


class Agreement(NamedTuple):
    differing: float  # the largest share of an output's elements
    degenerate: float  # the same for NaNs, infinities and subnormals


class Lab:
    """One long-lived worker a jax version, which keeps compilations between trials, and fresh ones on request."""

    def __init__(self, setup: Setup, store: ValueStore, budget: Budget, version: str | None = None) -> None:
        self.setup, self.store, self.budget = setup, store, budget
        self.version = version  # of the jax that runs the suspect, if not the installed one
        self.patience = limits.CANDIDATE_SECONDS
        self._workers: dict[str | None, Worker] = {}
        self._spares: dict[str | None, list[Worker]] = {}
        self._loads, self._is_used = 0, False

    def use(self, setup: Setup) -> None:
        """A worker that has loaded nothing yet serves any setup on its backend."""
        if setup.backend != self.setup.backend or (setup != self.setup and self._is_used):
            self.close()
            self._drop_spares()
        self.setup = setup

    def start(self, version: str | None, environment: Mapping[str, str] | None = None) -> Worker:
        backend = self.setup.backend
        return Worker(backend, python_for(version, backend) if version else sys.executable, environment)

    def _fresh(self, version: str | None, environment: Mapping[str, str] | None) -> Worker:
        """Importing jax takes most of a short process's life, so idle cores do that for the next ones meanwhile.

        All have finished before any is used, and so before anything is timed.
        """
        if environment:
            return self.start(version, environment)
        spares = self._spares.setdefault(version, [])
        if not spares:
            spares += [self.start(version) for _ in range(min(_MOST_AT_ONCE, os.cpu_count() or 1))]
            with self.waiting(limits.CANDIDATE_SECONDS):
                try:
                    for worker in spares:
                        self.call(worker, "script.ready")
                except BaseException:
                    self._drop_spares()
                    raise
        return spares.pop()

    def _drop_spares(self) -> None:
        while self._spares:
            for worker in self._spares.popitem()[1]:
                worker.close()

    def worker(self, version: str | None = None) -> Worker:
        if version not in self._workers or not self._workers[version].alive:
            self._workers[version] = self.start(version)
        return self._workers[version]

    def call(self, worker: Worker, request: str, **arguments: Any) -> Any:
        self.budget.check()
        self._is_used = True
        allowed = min(self.patience, self.budget.left)
        try:
            return worker.call(request, allowed, **arguments)
        except WorkerFailure as failure:
            if failure.how == "hang" and allowed < self.patience:
                raise OutOfTime from None
            raise

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Within the block, a request that takes longer than this is a hang."""
        before, self.patience = self.patience, seconds
        try:
            yield
        finally:
            self.patience = before

    def steps(self, program: Program, *, enter_regions: bool = False) -> dict[str, Any]:
        return lift_steps(program, self.setup, self.store, enter_regions=enter_regions)

    def lift(self, comparison: Comparison) -> Repro:
        return lift(comparison, self.setup, self.store, Wording(), in_place=True)

    @contextmanager
    def trial(
        self,
        repro: Repro,
        *,
        fresh: bool = False,
        reuse_stages: bool = True,
        keep_suspect: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Iterator["Trial"]:
        self._loads += 1
        if self._loads % _LOADS_PER_WORKER == 0:
            self.close()
        with ExitStack() as stack:
            versions = [self.version, repro.version] if repro.version else [self.version]
            workers = [stack.enter_context(self._fresh(v, environment)) if fresh else self.worker(v) for v in versions]
            trial = Trial(self, repro, workers[0], workers[-1])
            trial.load(reuse_stages=reuse_stages and not fresh, keep_suspect=keep_suspect)
            yield trial

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._drop_spares()


@dataclass
class Trial:
    """A loaded repro. Its sides are "slow", "fast", and any that were added. `fast` may live in another worker."""

    lab: Lab
    repro: Repro
    own: Worker
    other: Worker
    has_fast: bool = True

    def load(self, **reuse: bool) -> None:
        path = str(self.repro.folder.resolve() / "repro.py") if self.repro.folder else "repro.py"
        for worker in dict.fromkeys((self.own, self.other)):
            self.has_fast = self.lab.call(worker, "script.load", source=self.repro.source, path=path, **reuse)

    def ask(self, request: str, side: str | None = None, **arguments: Any) -> Any:
        worker = self.other if side == "fast" else self.own
        return self.lab.call(worker, request, **arguments, **({"side": side} if side else {}))

    def first_call(self, side: str) -> float:
        """Gives the seconds that XLA spent compiling."""
        return self.ask("script.first_call", side)

    def warm_compiler(self) -> None:
        for worker in dict.fromkeys((self.own, self.other)):
            self.lab.call(worker, "script.warm_compiler")

    def agreement(self, side: str = "slow", other: str = "fast", *, on_other_inputs: bool = False) -> Agreement:
        """Of the sides' first calls."""
        if other == "fast" and self.other is not self.own:
            with tempfile.TemporaryDirectory() as folder:
                self.ask("compare.save", "fast", path=f"{folder}/fast.npz")
                self.lab.call(self.own, "compare.adopt", side="fast", path=f"{folder}/fast.npz")
        return Agreement(*self.ask("compare.agreement", side, other=other, on_other_inputs=on_other_inputs))
