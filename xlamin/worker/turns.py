"""Lets workers take turns on an accelerator, since a TPU, or a GPU in exclusive mode, takes one process at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import ClassVar, ParamSpec, TypeVar

from xlamin import limits
from xlamin.worker.client import Worker
from xlamin.worker.forkserver import ForkServer
from xlamin.worker.runner import script

P = ParamSpec("P")
R = TypeVar("R")


class AcceleratorWorker(Worker):
    """Has the accelerator to itself: before it answers, the worker that answered last is ended."""

    holder: ClassVar["AcceleratorWorker | None"] = None  # of all benches, as they share the device

    def __init__(self, server: ForkServer) -> None:
        super().__init__(server)
        self._preparations: list[Callable[[], object]] | None = None  # kept only while it is resumable
        self._is_waiting = False

    def call(self, seconds: float, request: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        if AcceleratorWorker.holder is not self:
            free_accelerator()
            AcceleratorWorker.holder = self
        if self._is_waiting:
            self._resume()
        reply = super().call(seconds, request, *args, **kwargs)
        # A request that returns nothing was made for its effect on the worker, which a new process would lack.
        if self._preparations is not None and (reply is None or request is script.load):
            self._preparations.append(partial(super().call, limits.CANDIDATE_SECONDS, request, *args, **kwargs))
        return reply

    @contextmanager
    def resumable(self) -> Iterator[None]:
        """Marks a block in which a worker that had to make way comes back as a new process, prepared as it was."""
        self._preparations, first_pid = [], self.pid
        try:
            yield
        finally:
            self._preparations, self._is_waiting = None, False
            if self.pid != first_pid:  # its bench may have replaced it meanwhile, and would then never end it
                self.close()

    def make_way(self) -> None:
        """Ends the process, which is the only sure way to have it let go of the device."""
        self._is_waiting = self.alive and self._preparations is not None
        self.close()

    def _resume(self) -> None:
        self._is_waiting = False
        self._start()
        for prepare in self._preparations or ():
            prepare()


def free_accelerator() -> None:
    """Ends the worker that holds the accelerator, if one does, so that another process can have it."""
    if AcceleratorWorker.holder:
        AcceleratorWorker.holder.make_way()
        AcceleratorWorker.holder = None
