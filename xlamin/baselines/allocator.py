"""Defines the baseline that runs the same jit in a process whose allocator keeps what is freed.

It serves as a cure, and never in a repro.
"""

from xlamin.baselines.base import Baseline
from xlamin.measure import heap
from xlamin.measure.bench import Bench, Trial
from xlamin.program.graph import Program
from xlamin.worker.runner import machine, script


class Allocator(Baseline):
    name = "allocator"
    is_built_ahead = False
    phrase = "with glibc's malloc told to keep freed memory"
    advice = "Start Python with `MALLOC_ARENA_MAX=1 MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=2147483647`."
    is_narrow = True
    is_offered = False

    def add_to(self, trial: Trial, side: str) -> bool:
        trial.add_in_new_process(side, machine.keep_freed_memory)
        trial.ask(script.warm, side, calls=heap.SETTLING_CALLS)
        return True

    def shortfall(self, bench: Bench, program: Program) -> float:
        return heap.shortfall(bench, program)
