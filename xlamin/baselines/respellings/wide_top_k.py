"""A top-k of 16-bit floats by way of float32, for which XLA has a kernel."""

from jax import Array, lax

from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def top_k_in_float32(operand: Array, k: int) -> tuple[Array, Array]:
    """`lax.top_k` by way of float32, which holds each 16-bit float exactly."""
    values, indices = lax.top_k(operand.astype("float32"), k)
    return values.astype(operand.dtype), indices


def _match(op: Op, graph: Graph) -> Call | None:
    if op.name != "chlo.top_k" or op.type.dtype not in ("bfloat16", "float16"):
        return None
    return Call(top_k_in_float32, op.operands, op.results, {"k": op.integer("k")}, stands_for=("top_k",))


RULE = Rule("wide-top-k", "the top-k taken in float32", _match)
