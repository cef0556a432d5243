"""Writes a sort along a short axis as swaps of neighbouring slices. XLA sorts each short row on its own."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.respellings import sorts
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_LONGEST_AXIS = 24  # the swaps grow with its square


def sort_by_swaps(*arrays: Array, axis: int) -> Any:
    """A stable sort by the first array, with NaN last, as an odd-even transposition sort of its slices."""

    def two_rounds(_: int, rows: list[Any]) -> list[Any]:
        for k in (*range(0, len(rows) - 1, 2), *range(1, len(rows) - 1, 2)):
            a, b = rows[k : k + 2]
            swap = (b[0] < a[0]) | (jnp.isnan(a[0]) & ~jnp.isnan(b[0]))
            rows[k : k + 2] = [tuple(jnp.where(swap, x, y) for x, y in zip(*pair)) for pair in ((b, a), (a, b))]
        return rows

    rows = list(zip(*(jnp.unstack(x, axis=axis) for x in arrays)))
    ordered = [jnp.stack(each, axis) for each in zip(*lax.fori_loop(0, (len(rows) + 1) // 2, two_rounds, rows))]
    return ordered if len(ordered) > 1 else ordered[0]


def _match(op: Op, graph: Graph) -> Call | None:
    if (axis := sorts.axis_of(op)) is None or not 1 < op.type.shape[axis] <= _LONGEST_AXIS:
        return None
    return Call(sort_by_swaps, op.operands, op.results, {"axis": axis})


RULE = Rule("sorting-network", "the short rows sorted by swaps of whole slices", _match)
