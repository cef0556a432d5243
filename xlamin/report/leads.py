"""Words the leads, which are measured facts with no verdict: where a function's time, memory and compilation go."""

from collections.abc import Iterator, Sequence
from itertools import chain

from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak, Work
from xlamin.report import words
from xlamin.triage.findings import Row

_MOST_LINES, _LEAST_SHARE = 3, 0.05
_LEAST_FLOPS_PER_BYTE = 0.01  # a kernel with fewer only moves data
_LEAST_RUN_SECONDS = 1e-4  # below which dispatch outweighs the kernels
_LEAST_COMPILE_SECONDS, _LEAST_BUFFER_BYTES, _MOST_BUFFERS = 1.0, 1e6, 2


def of_function(row: Row, peak: Peak | None) -> Iterator[str]:
    if row.run_seconds and row.run_seconds > _LEAST_RUN_SECONDS:
        call = f"Where a call of {row.function} goes ({'over ' * row.is_unfinished}{words.duration(row.run_seconds)})"
        yield f"{call}:" if row.kernels else f"{call} is not known: no kernel could be read from its profile."
        yield from of_kernels(row.kernels, peak)
    yield from _of_memory(row)
    yield from _of_compilation(row)
    yield from (f"{row.function}: Under the bar for a finding, {gain}." for gain in row.small_gains.values())
    yield from (f"{row.function}: {lead}" for lead in row.leads)


def of_kernels(kernels: Sequence[Kernel], peak: Peak | None = None) -> Iterator[str]:
    """Yields lines on the hottest kernels.

    Kernels of one source line count as one, such as those of an unrolled loop or of a model's layers.
    """
    groups: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        line = f"{kernel.sources[0]} {kernel.library_line}" if kernel.sources else kernel.name
        groups.setdefault(line, []).append(kernel)
    ranked = sorted(groups.values(), key=lambda group: -sum(kernel.share for kernel in group))
    for place, group in enumerate(ranked[:_MOST_LINES]):
        share, first = sum(kernel.share for kernel in group), group[0]
        if place and share < _LEAST_SHARE:
            return
        name = first.name if len(group) == 1 else f"{first.name} and {len(group) - 1} more"
        yield f"  {100 * share:3.0f}%  {name}{_rates(group, peak)}"
        if first.sources:
            library = f" (in {first.library_line})" if first.library_line else ""
            yield f"        {first.sources[0]}{library}  {first.sources[0].text}".rstrip()


def _rates(group: Sequence[Kernel], peak: Peak | None) -> str:
    seconds = sum(kernel.seconds for kernel in group)
    work = Work(sum(kernel.work.flops for kernel in group), sum(kernel.work.bytes for kernel in group))
    if not (peak and seconds and all(kernel.work.bytes for kernel in group)):
        return ""
    if (share := peak.share(work, seconds)) > 1:  # its data stays in the cache, or XLA spares some of the work
        return ""
    has_flops = work.flops > _LEAST_FLOPS_PER_BYTE * work.bytes
    flops = f"{_billions(work.flops / seconds)} of {_billions(peak.flops)} GFLOP/s, " if has_flops else ""
    of_peak = f"{100 * share:.{0 if share >= 0.1 else 1}f}% of peak"
    return f": {flops}{_billions(work.bytes / seconds)} of {_billions(peak.bytes)} GB/s, {of_peak}"


def _billions(number: float) -> str:
    return f"{number / 1e9:,.0f}" if number >= 1e10 else f"{number / 1e9:.2g}"


def _of_memory(row: Row) -> Iterator[str]:
    buffers = [each for each in row.buffers if each.bytes >= _LEAST_BUFFER_BYTES][:_MOST_BUFFERS]
    if buffers and row.footprint:
        scratch, given = words.size(row.footprint.scratch), words.size(row.footprint.given)
        yield f"The largest temporaries of {row.function} ({scratch} in all, for {given} of inputs and outputs):"
    for buffer in buffers:
        place = f"  {buffer.sources[0]}  {buffer.sources[0].text}" if buffer.sources else ""
        yield f"  {words.size(buffer.bytes):>7}  {buffer.type}{place}".rstrip()


def _of_compilation(row: Row) -> Iterator[str]:
    """Yields lines on how the seconds of a slow compilation divide.

    Tracing and lowering are those of the user's script. XLA's part is that of our copy of the function.
    """
    found, count = row.compilation, max(1, row.compilations)
    before_xla = {"tracing": row.trace_seconds / count, "lowering": row.lower_seconds / count}
    if not found.passes or found.seconds + sum(before_xla.values()) < _LEAST_COMPILE_SECONDS:
        return
    in_xla = {"XLA's passes": found.in_passes, "code generation and the rest": found.seconds - found.in_passes}
    yield f"Where a compilation of {row.function} goes:"
    parts = chain(before_xla.items(), in_xla.items())
    yield "  " + ", ".join(f"{name} {words.duration(seconds)}" for name, seconds in parts if seconds > 0)
    slowest = [f"{name} {words.duration(time)}" for name, time in found.passes if time > _LEAST_SHARE * found.seconds]
    if slowest:
        yield f"  The slowest passes: {', '.join(slowest)}"
