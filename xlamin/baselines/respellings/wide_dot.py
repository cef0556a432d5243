"""A product of narrow integers by way of int32. Both wrap around, so the low bits are the same."""

from typing import Any

from jax import Array, lax

from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def dot_in_int32(x: Array, y: Array, *, dimension_numbers: Any) -> Array:
    """`lax.dot_general` of narrow integers by way of int32."""
    return lax.dot_general(x.astype("int32"), y.astype("int32"), dimension_numbers).astype(x.dtype)


def _match(op: Op, graph: Graph) -> Call | None:
    if op.kind != "dot_general" or op.type.dtype not in ("int8", "uint8", "int16", "uint16"):
        return None
    if any(value.type.dtype != op.type.dtype for value in op.operands):
        return None
    numbers = op.fields("dot_dimension_numbers")
    axes = tuple(
        tuple(numbers.get(f"{side}_{role}_dimensions", ()) for side in ("lhs", "rhs"))
        for role in ("contracting", "batching")
    )
    return Call(dot_in_int32, op.operands, op.results, {"dimension_numbers": axes})


RULE = Rule("wide-dot", "the product taken in int32", _match)
