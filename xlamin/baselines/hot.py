"""Chooses the ops that are worth changing, for the baselines that act on only a few."""

from collections import Counter
from collections.abc import Iterable, Sequence

from xlamin.measure.profile import Kernel
from xlamin.program.graph import Op

_LEAST_SHARE = 0.05  # for a source line to be changed along with others
# A library's fusion may hold several of these, and the slow one need not be that with the most work.
_KERNELS_OF_THEIR_OWN = ("convolution", "dot_general", "reduce", "reduce_window")


def hot_ops(ops: Sequence[Op], kernels: Sequence[Kernel]) -> tuple[tuple[int, ...], float]:
    """Returns the ids of those ops whose source lines lead kernels of some weight, and their share of the time.

    With no profile, all the ops count.
    """
    if not kernels:
        return tuple(op.id for op in ops), 1.0 if ops else 0.0
    lines = {op.id: str(op.source or op.id) for op in ops}
    whole, shares = {op.id for op in ops if op.kind in _KERNELS_OF_THEIR_OWN}, Counter[str]()
    for kernel in kernels:
        for line in {lines[id] for id in (*kernel.ops[:1], *whole.intersection(kernel.ops)) if id in lines}:
            shares[line] += kernel.share  # type: ignore[assignment]
    hot = {line: share for line, share in shares.items() if share >= _LEAST_SHARE}
    return tuple(id for id, line in lines.items() if line in hot), min(1.0, sum(hot.values()))


def lines_of(ops: Iterable[Op]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(op.source) for op in ops if op.source))
