"""What the heap does to timings. No other file knows of it.

glibc maps a block of 32 MB or more afresh each time that it is asked for one, unless the heap happens to have a hole of
that size. XLA's CPU runtime asks for a program's temporaries as one block in each call. So past that size, every call
page-faults on all of them in a new process, and may not in one that has run other programs.
"""

import mmap

from xlamin.measure.lab import Trial

MAPPED_BYTES = 32 << 20
_SECONDS_PER_PAGE_FAULT = 1e-6  # a low estimate, with the zeroing of the page
_TELLING_SHARE = 1 / 6  # of the gap, by that estimate


def maps_afresh(trial: Trial) -> bool:
    """Whether the suspect's time depends on the heap. It is read from the compiler, and so is free of noise."""
    return trial.lab.setup.backend == "cpu" and trial.ask("compiler.scratch_bytes", "slow") >= MAPPED_BYTES


def remark(page_faults: tuple[float, float], gap_seconds: float) -> str:
    """For the draft, if the suspect's page faults could explain a good part of the gap."""
    slow, fast = page_faults
    if (slow - fast) * _SECONDS_PER_PAGE_FAULT <= _TELLING_SHARE * gap_seconds:
        return ""
    return (
        f"A jitted call takes {slow:,.0f} page faults ({slow * mmap.PAGESIZE / 1e6:.0f} MB) and the baseline "
        f"{fast:,.0f}, so the gap may depend on the allocator. It was measured with no `MALLOC_*` variable and no "
        "`LD_PRELOAD`."
    )
