"""Measures barriers as the tracer lowers them.

Under a gradient, a barrier on a value is also one on its cotangent, which other lines compute in the backward pass.
A barrier that is put into the captured Program misses that one, which may spare a copy or end a fusion.
"""

from collections.abc import Iterator
from itertools import islice

from xlamin.baselines.barrier import Barrier
from xlamin.baselines.boundaries import hot_statements
from xlamin.baselines.copies import reads_before_updates
from xlamin.capture.recording import Variant
from xlamin.capture.tracing import TraceRequest
from xlamin.explore.fault import Fault
from xlamin.explore.retracing import Retracer
from xlamin.fix.choose import Chooser, Offer
from xlamin.program.graph import walk
from xlamin.program.shortening import cut_lengths
from xlamin.program.sites import Site

_MOST_SITES = 4


def measured(chooser: Chooser, retracer: Retracer, variant: Variant, fault: Fault) -> Iterator[tuple[float, Offer]]:
    """Yields each patch with the share of the time that it leaves."""
    request = TraceRequest(variant.file, trips=cut_lengths(fault.original))
    sites = _sites(fault) if fault.criterion.is_paid_in_each_call else ()
    offers = filter(None, (chooser.offer(Barrier(at=tuple(sorted(site.values)))) for site in sites))
    for offer in islice({offer.patch.diff: offer for offer in offers}.values(), _MOST_SITES):
        before, after = retracer.lower(request), retracer.lower(request, offer.patch.contents)
        if not (before.error or after.error):
            yield chooser.cures.as_traced(retracer.comparison(before, after)).left, offer


def _sites(fault: Fault) -> Iterator[Site]:
    """Yields the reads that are copied, and then the value of the line at fault if a gradient goes through it."""
    program, line = fault.original, fault.source
    yield from reads_before_updates(program, fault.kernels)
    if line and any(op.stage.is_backward and str(op.source) == str(line) for op in walk(program.ops)):
        yield from (site for site in hot_statements(program, fault.kernels) if str(site.frame) == str(line))
