"""Estimates the cost of each op, to rank the ops within one kernel. Measurements decide everything else."""

import math
from collections.abc import Sequence

from xlamin.program.graph import CONTROL_FLOW, Op, Value

MOVES_ONLY = ("broadcast_in_dim", "reshape", "slice", "concatenate", "iota", "convert", "transpose", "pad", "reverse")
_TRANSCENDENTAL = (
    "cosine sine tan tanh exponential exponential_minus_one log log_plus_one power atan2 logistic cbrt erf erf_inv "
    "lgamma digamma"
)
# The cost of one element, in additions.
_WEIGHTS = {
    **dict.fromkeys(MOVES_ONLY, 0.25),
    **dict.fromkeys(("divide", "remainder", "sqrt", "rsqrt"), 4),
    **dict.fromkeys(_TRANSCENDENTAL.split(), 16),
    **dict.fromkeys(("gather", "scatter", "fft", "reduce_window", "select_and_scatter"), 32),
    **dict.fromkeys(("sort", "top_k", "custom_call", "triangular_solve", "cholesky"), 64),
}
_BY_RESULT = ("gather", "slice", "dynamic_slice")  # these read only a part of their operand
_BY_UPDATE = ("scatter", "dynamic_update_slice")  # and these write only a part


def cost(op: Op) -> float:
    if op.name in CONTROL_FLOW:
        return 0.0
    if op.kind in ("dot", "dot_general", "convolution"):
        return multiply_adds(op)
    values: Sequence[Value] = op.results if op.kind in _BY_RESULT else (*op.operands, *op.results)
    if op.kind in _BY_UPDATE:
        values = op.operands[len(op.results) :]
    return _WEIGHTS.get(op.kind, 1) * max(math.prod(value.type.shape) for value in values)


def multiply_adds(op: Op) -> float:
    """Returns about how many multiply-adds a matrix product or a convolution does."""
    left, right, result = (math.prod(value.type.shape) for value in (*op.operands, op.results[0]))
    if op.kind == "convolution":
        kernel_axes = op.attr("dimension_numbers").partition("x[")[2].partition("]")[0].split(", ")
        spacing = math.prod(op.ints("lhs_dilation"))  # the taps that fall between an input's elements do nothing
        return result * right / max(1, spacing * op.operands[1].type.shape[kernel_axes.index("o")])
    batch_axes = op.fields("dot_dimension_numbers").get("lhs_batching_dimensions", ())
    return math.sqrt(left * right * result / max(1, math.prod(op.operands[0].type.shape[k] for k in batch_axes)))
