"""Estimates what the heap does to timings.

glibc maps a block of 32 MB or more afresh each time that it is asked for one, unless the heap happens to have a hole of
that size. XLA's CPU runtime asks for a program's temporaries as one block in each call. So past that size, every call
page-faults on all of them in a new process, and may not in one that has run other programs.

Smaller blocks are mapped afresh too, until one of their size has been freed, so the baseline's page faults differ from
one process to the next. A repro of this fault therefore starts by freeing 31 MB, which raises glibc's thresholds for
mapping and trimming as far as they go.
"""

import mmap
import time
from functools import cache

from xlamin.measure.bench import Bench
from xlamin.measure.buffers import footprint
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program

MAPPED_BYTES = 32 << 20
CACHED_BYTES = 2 << 20  # a few arrays of this size are reused from call to call
SETTLING_CALLS = 8  # a heap that keeps everything still grows at first, as small blocks split the freed ones
_TELLING_SHARE = 1 / 6  # of the gap, by an estimate that is low: it leaves out the unmapping and the cold caches


def shortfall(bench: Bench, program: Program) -> float:
    """Returns by what factor the program's temporaries would have to grow to be mapped afresh."""
    with bench.trial(bench.lift(Comparison(program, "none"))) as trial:
        return MAPPED_BYTES / max(1, footprint(trial, "slow").scratch)


@cache
def _seconds_per_page_fault() -> float:
    """Measures what a page fault costs here. It differs tenfold between machines, and most in virtual ones."""
    with mmap.mmap(-1, MAPPED_BYTES // 4, flags=mmap.MAP_PRIVATE) as block:
        pages, start = len(block) // mmap.PAGESIZE, time.perf_counter()
        block[:: mmap.PAGESIZE] = bytes(pages)
        return (time.perf_counter() - start) / pages


def could_explain(page_faults: tuple[float, float], gap_seconds: float) -> bool:
    """Returns whether the suspect's page faults, beyond the baseline's, could be a good part of the gap."""
    slow, fast = page_faults
    return (slow - fast) * _seconds_per_page_fault() > _TELLING_SHARE * gap_seconds


def remark(page_faults: tuple[float, float], gap_seconds: float) -> str:
    """Returns the draft's sentences on page faults, or "" if those cannot explain the gap."""
    if not could_explain(page_faults, gap_seconds):
        return ""
    slow, fast = page_faults
    return (
        f"A jitted call takes {slow:,.0f} page faults ({slow * mmap.PAGESIZE / 1e6:.0f} MB) and the baseline "
        f"{fast:,.0f}, so the gap may depend on the allocator. It was measured with no `MALLOC_*` variable and no "
        "`LD_PRELOAD`."
    )
