"""Tries the search's next candidates side by side, where no clock is involved.

The search still takes the verdicts one by one and in its own order, so it ends where a single job would.
"""

import os
from collections.abc import Sequence
from multiprocessing.pool import AsyncResult, ThreadPool
from queue import SimpleQueue
from typing import Any

from xlamin.measure.cores import usable_cores
from xlamin.program.graph import Program
from xlamin.search.search import Candidate, Check
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Seen, Verdict

_WORKER_BYTES = 1 << 30  # for jax and the compiler
_MOST_JOBS = 8  # the first acceptance wastes all that was begun after it


def default_jobs(program_bytes: int) -> int:
    """Returns how many jobs to run: one for each core, as far as half of the memory and `_MOST_JOBS` allow."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
    return max(1, min(usable_cores(), memory // (_WORKER_BYTES + program_bytes), _MOST_JOBS))


class Jobs:
    """Acts as a Check that tries foreseen candidates in parallel.

    Each of `others` has workers of its own for those, and `own` answers the rest.
    """

    def __init__(self, own: Check, others: Sequence[Check]) -> None:
        self._own, self.count = own, len(others)
        self._idle = SimpleQueue[Check]()
        for check in others:
            self._idle.put(check)
        self._pool = ThreadPool(len(others))  # its threads do not hold up an interrupted command
        self._begun: dict[tuple[Program, str], AsyncResult[Verdict[Any]]] = {}

    def admits(self, program: Program) -> bool:
        return self._own.admits(program)

    def foresee(self, candidates: Sequence[Candidate]) -> None:
        """Starts trials of these candidates, and forgets any earlier ones that are not among them."""
        keys = {(each.program, repr(each.best)): each for each in candidates}
        self._begun = {
            key: self._begun.get(key) or self._pool.apply_async(self._answer, each) for key, each in keys.items()
        }

    def __call__(
        self, program: Program, effort: Effort, best: Seen | None = None, error_share: float = 1.0
    ) -> Verdict[Any]:
        if effort is Effort.QUICK and (begun := self._begun.pop((program, repr(best)), None)):
            return begun.get()
        return self._own(program, effort, best, error_share)

    def _answer(self, program: Program, best: Seen | None) -> Verdict[Any]:
        check = self._idle.get()
        try:
            return check(program, Effort.QUICK, best)
        finally:
            self._idle.put(check)

    def close(self) -> None:
        """Waits for what was begun, so that nothing runs beside what follows."""
        self._pool.close()
        self._pool.join()
