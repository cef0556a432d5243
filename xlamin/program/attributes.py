"""Reads an op's attributes, which a Program holds as text, through MLIR's own bindings."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir.dialects import stablehlo

from xlamin.compat import ir, mlir_context

_ENUMS = ("ComparisonDirectionAttr", "ComparisonTypeAttr", "FftTypeAttr", "PrecisionAttr", "TransposeAttr")
_FIELDS = {
    "DotDimensionNumbers": (
        "lhs_batching_dimensions",
        "rhs_batching_dimensions",
        "lhs_contracting_dimensions",
        "rhs_contracting_dimensions",
    ),
    "GatherDimensionNumbers": (
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
        "start_index_map",
        "index_vector_dim",
    ),
    "ScatterDimensionNumbers": (
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
        "scatter_dims_to_operand_dims",
        "index_vector_dim",
    ),
}
_BOUND_AS = {"scatter_dims_to_operand_dims": "scattered_dims_to_operand_dims"}
_remembered = lru_cache(maxsize=1 << 16)  # the search reads the same few attributes again and again
_context = cache(mlir_context)


class ConvolutionLayout(NamedTuple):
    """Holds the axes of a convolution's three arrays, in the order of `lax.ConvDimensionNumbers`.

    That is batch (for the kernel, output feature), feature, and then the spatial axes.
    """

    input: tuple[int, ...]
    kernel: tuple[int, ...]
    output: tuple[int, ...]


def _parsed(text: str) -> Any:
    return ir.Attribute.parse(text, _context())


def _downcast(attribute: Any, kinds: Any) -> tuple[str, Any]:
    return next((kind, cls(attribute)) for kind in kinds if (cls := getattr(stablehlo, kind)).isinstance(attribute))


@_remembered
def integer(text: str) -> int:
    return _parsed(text).value


@_remembered
def integers(text: str) -> tuple[int, ...]:
    """Returns an array or a tensor of integers or booleans as a flat tuple."""
    if not text:
        return ()
    attribute = _parsed(text)
    values = np.asarray(attribute).ravel() if isinstance(attribute, ir.DenseElementsAttr) else attribute
    return tuple(int(value) for value in values)


@_remembered
def enum(text: str) -> str:
    return _downcast(_parsed(text), _ENUMS)[1].value if text else ""


@_remembered
def enums(text: str) -> tuple[str, ...]:
    return tuple(_downcast(each, _ENUMS)[1].value for each in _parsed(text)) if text else ()


def fields(text: str) -> dict[str, tuple[int, ...]]:
    """Returns the dimension numbers of a dot, gather or scatter.

    As in MLIR's text, those at their default are left out.
    """
    return dict(_fields(text)) if text else {}


@_remembered
def _fields(text: str) -> tuple[tuple[str, tuple[int, ...]], ...]:
    kind, numbers = _downcast(_parsed(text), _FIELDS)
    values = {name: getattr(numbers, _BOUND_AS.get(name, name)) for name in _FIELDS[kind]}
    return tuple(
        (name, (value,) if isinstance(value, int) else tuple(value)) for name, value in values.items() if value
    )


def convolution_layout(text: str) -> ConvolutionLayout:
    dims = stablehlo.ConvDimensionNumbers(_parsed(text))
    return ConvolutionLayout(
        (dims.input_batch_dimension, dims.input_feature_dimension, *dims.input_spatial_dimensions),
        (dims.kernel_output_feature_dimension, dims.kernel_input_feature_dimension, *dims.kernel_spatial_dimensions),
        (dims.output_batch_dimension, dims.output_feature_dimension, *dims.output_spatial_dimensions),
    )
