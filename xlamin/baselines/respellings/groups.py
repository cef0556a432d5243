"""A grouped convolution as one plain convolution for each group."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_MOST_GROUPS = 32  # each is a convolution to compile


def conv_by_groups(
    lhs: Array, rhs: Array, *args: Any, feature_group_count: int = 1, dimension_numbers: Any = None, **more: Any
) -> Array:
    """A grouped convolution as one plain convolution for each group."""
    specs = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    inputs = jnp.split(lhs, feature_group_count, specs.lhs_spec[1])
    kernels = jnp.split(rhs, feature_group_count, specs.rhs_spec[0])
    parts = [lax.conv_general_dilated(x, w, *args, dimension_numbers=specs, **more) for x, w in zip(inputs, kernels)]
    return jnp.concatenate(parts, specs.out_spec[1])


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or conv.input_features == 1 or not 1 < conv.feature_group_count <= _MOST_GROUPS:
        return None
    names = "window_strides", "padding", "lhs_dilation", "rhs_dilation", "dimension_numbers", "feature_group_count"
    return Call(conv_by_groups, op.operands, op.results, conv.keywords(*names), stands_for=("conv_general_dilated",))


RULE = Rule("groups", "the grouped convolution written as a plain one for each group", _match)
