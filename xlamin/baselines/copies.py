"""Finds where a barrier might spare a copy: at a read of an array that is then updated in place.

Once such a read is fused into a later op, the array must outlive its update, and so XLA copies it.
"""

from collections.abc import Iterator, Sequence

from xlamin import policy
from xlamin.measure.profile import Kernel
from xlamin.program.graph import CONTROL_FLOW, Program, walk
from xlamin.program.sites import Site, Sites

_READS, _UPDATES = ("dynamic_slice", "gather", "slice"), ("dynamic_update_slice", "scatter")


def reads_before_updates(program: Program, kernels: Sequence[Kernel]) -> Iterator[Site]:
    """Yields the sites that read an array which is also updated, those of the largest arrays first.

    It yields none unless much of the time goes on copies.
    """
    if sum(kernel.share for kernel in kernels if _copies(kernel)) < policy.HOT_SHARE:
        return iter(())
    ops, sites = list(walk(program.ops, CONTROL_FLOW)), Sites(program)
    updated = {op.operands[0] for op in ops if op.kind in _UPDATES}
    reads = [op for op in ops if op.kind in _READS and op.operands[0] in updated]
    reads.sort(key=lambda op: -op.operands[0].type.bytes)
    return iter(dict.fromkeys(sites.giving(op, op.results[0]) for op in reads))


def _copies(kernel: Kernel) -> bool:
    """Returns whether the kernel is a copy, or a loop that holds one.

    A small loop runs as one kernel, whose copies the profile does not show.
    """
    return kernel.name.startswith("copy") or (" while(" in kernel.hlo and " copy(" in kernel.hlo)
