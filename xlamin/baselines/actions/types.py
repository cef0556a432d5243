"""Computes an op in another type, which holds each of its values exactly."""

import math
from typing import Any

import jax
from jax import Array, lax
from msgspec.structs import replace

from xlamin.baselines.actions.axes import length_of
from xlamin.baselines.actions.splitting import axes_of
from xlamin.baselines.respellings.base import Call, Graph, Rule, arrays_of, on_types
from xlamin.lift.rules.reductions import lone_op
from xlamin.program.edit import renamed
from xlamin.program.graph import Literal, Op, Type, Value, Var

_PRODUCTS = ("dot_general", "convolution")
_WIDENED = (*_PRODUCTS, "top_k", "reduce_window", "scatter")
# Integers wrap around in either width, so their low bits are the same.
_WIDER = {"float16": "float32", "bfloat16": "float32"} | dict.fromkeys(("int8", "uint8", "int16", "uint16"), "int32")
_REAL = {"complex64": "float32", "complex128": "float64"}
_LARGEST_PRODUCT = {"bool": 1, "int8": 128**2, "uint8": 255**2}
_EXACT_IN_FLOAT32 = 2**24


def in_types(op: Any, *operands: Array, wide: Any, narrow: Any) -> Any:
    """Applies `op` to the operands in the `wide` dtypes, and gives its results in the `narrow` ones."""
    results = jax.tree.leaves(op(*(x.astype(dtype) for x, dtype in zip(operands, wide))))
    results = [y.astype(dtype) for y, dtype in zip(results, narrow)]
    return results if len(results) > 1 else results[0]


def by_real_parts(op: Any, x: Array, y: Array) -> Array:
    """A product of complex arrays, from four products of real ones."""
    return lax.complex(op(x.real, y.real) - op(x.imag, y.imag), op(x.real, y.imag) + op(x.imag, y.real))


def _retyped(op: Op, dtypes: dict[str, str]) -> Op:
    def type_of(value: Value) -> Type:
        return Type(value.type.shape, dtypes.get(value.type.dtype, value.type.dtype))

    inside = (var for region in op.regions for var in (*region.params, *region.results) if isinstance(var, Var))
    names: dict[Value, Value] = {var: Var(var.id, type_of(var)) for var in inside}
    for each in op.operands:
        if isinstance(each, Literal):
            names[each] = replace(Literal.of(each.number, type_of(each).dtype), private=each.private)
    return renamed(on_types(op, [*map(type_of, arrays_of(op))], [*map(type_of, op.results)]), names)


def _fits_float32(op: Op) -> bool:
    """Returns whether the op is a product of small integers, none of whose sums float32 would round."""
    dtypes = {value.type.dtype for value in op.operands}
    if op.kind != "dot_general" or len(dtypes) > 1 or op.type.dtype not in ("bool", "int32"):
        return False
    terms = math.prod(length_of(op, axis) for axis in axes_of(op, are_combined=True))
    return terms * _LARGEST_PRODUCT.get(dtypes.pop(), math.inf) <= _EXACT_IN_FLOAT32


def _wide(op: Op, graph: Graph) -> Call | None:
    if op.kind not in _WIDENED or not all(map(lone_op, op.regions)):
        return None
    dtypes = dict.fromkeys((op.operands[0].type.dtype, op.type.dtype), "float32") if _fits_float32(op) else _WIDER
    if op.operands[0].type.dtype not in dtypes:
        return None
    inner = _retyped(op, dtypes)
    wide, narrow = (tuple(var.type.dtype for var in each) for each in (arrays_of(inner), op.results))
    return Call(in_types, arrays_of(op), op.results, {"wide": wide, "narrow": narrow}, inner=inner)


def _real_parts(op: Op, graph: Graph) -> Call | None:
    if (
        op.kind not in _PRODUCTS
        or op.type.kind != "complex"
        or {var.type.dtype for var in arrays_of(op)} != {op.type.dtype}
    ):
        return None
    return Call(by_real_parts, op.operands, op.results, inner=_retyped(op, _REAL)) if len(arrays_of(op)) == 2 else None


WIDE = Rule("wide", "the op computed in a wider type", _wide)
REAL_PARTS = Rule("real-parts", "the complex product written as four real ones", _real_parts)
