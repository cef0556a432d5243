"""Has NumPy do JAX's simple primitives while a program runs op by op.

XLA takes some 20 ms to compile each distinct op, and NumPy none. NumPy also shares none of XLA's faults. It keeps
subnormal numbers where XLA flushes them, so a difference from it is only a reason to look closer.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax


class _NotCovered(Exception):
    """Leaves this call of a primitive to XLA."""


_LEFT_TO_XLA = (_NotCovered, AttributeError, TypeError)  # another release of jax may have other parameters


def _of_kinds(kinds: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def restricted(*arrays: np.ndarray, **_: Any) -> Any:
        if arrays[0].dtype.kind not in kinds:
            raise _NotCovered
        return function(*arrays)

    return restricted


def _convert(x: np.ndarray, new_dtype: np.dtype, **_: Any) -> np.ndarray:
    if x.dtype.kind == "f" and new_dtype.kind in "iu":  # XLA saturates where NumPy wraps
        limits = np.iinfo(new_dtype)
        if not ((x >= limits.min) & (x < limits.max // 2)).all():
            raise _NotCovered
    return x.astype(new_dtype)


def _bitcast(x: np.ndarray, new_dtype: np.dtype) -> np.ndarray:
    if x.itemsize != new_dtype.itemsize:
        raise _NotCovered
    return x.view(new_dtype)


def _broadcast(x: np.ndarray, shape: tuple[int, ...], broadcast_dimensions: tuple[int, ...], **_: Any) -> np.ndarray:
    sizes = dict(zip(broadcast_dimensions, x.shape))
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _window(x: np.ndarray, starts: tuple[np.ndarray, ...], sizes: tuple[int, ...]) -> tuple[slice, ...]:
    clamped = (min(max(int(start), 0), whole - size) for start, whole, size in zip(starts, x.shape, sizes))
    return tuple(slice(start, start + size) for start, size in zip(clamped, sizes))


def _updated(x: np.ndarray, update: np.ndarray, *starts: np.ndarray) -> np.ndarray:
    copy = x.copy()
    copy[_window(x, starts, update.shape)] = update
    return copy


def _select(which: np.ndarray, *cases: np.ndarray) -> np.ndarray:
    if which.dtype != bool or len(cases) != 2:
        raise _NotCovered
    return np.where(which, cases[1], cases[0])


def _reduction(function: np.ufunc, x: np.ndarray, axes: tuple[int, ...], **_: Any) -> Any:
    if not x.size or x.dtype == np.float16:
        raise _NotCovered
    return function.reduce(x, tuple(axes), np.float64 if x.dtype.kind == "f" else x.dtype)


def _product(x: np.ndarray, y: np.ndarray, dimension_numbers: Any, **params: Any) -> np.ndarray:
    """Covers plain float32 and float64 products, and sums them in float64 as it does reductions."""
    is_plain = params.get("preferred_element_type") in (None, x.dtype) and params.get("precision") is None
    if x.dtype != y.dtype or x.dtype not in (np.float32, np.float64) or not is_plain:
        raise _NotCovered
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free = [axis for axis in range(x.ndim) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(y.ndim) if axis not in (*y_summed, *y_batch)]

    def stacked(array: np.ndarray, *groups: Sequence[int]) -> np.ndarray:
        sizes = [math.prod(array.shape[axis] for axis in group) for group in groups]
        return array.transpose([axis for group in groups for axis in group]).reshape(sizes).astype(np.float64)

    shape = [x.shape[axis] for axis in (*x_batch, *x_free)] + [y.shape[axis] for axis in y_free]
    return (stacked(x, x_batch, x_free, x_summed) @ stacked(y, y_batch, y_summed, y_free)).reshape(shape)


def _power(x: np.ndarray, y: int) -> np.ndarray:
    if x.dtype.kind != "f":
        raise _NotCovered
    return x**y


_ON_FLOATS: dict[str, Any] = {
    **{name: getattr(np, name) for name in "ceil cos exp expm1 floor log log1p sin sqrt tan tanh".split()},  # noqa: SIM905
    **{"div": np.divide, "pow": np.power, "rem": np.fmod, "is_finite": np.isfinite},
    **{"rsqrt": lambda x: 1 / np.sqrt(x), "logistic": lambda x: 1 / (1 + np.exp(-x))},
}
_ON_NUMBERS: dict[str, Any] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative, "abs": np.abs, "square": np.square},
    **{"max": np.maximum, "min": np.minimum, "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high)},
}
_ON_ANY: dict[str, Any] = {
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater},
    **{"ge": np.greater_equal, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert},
}
_REDUCTIONS = {"sum": np.add, "max": np.maximum, "min": np.minimum, "and": np.bitwise_and, "or": np.bitwise_or}
IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_kinds("f", function) for name, function in _ON_FLOATS.items()},
    **{name: _of_kinds("fiu", function) for name, function in _ON_NUMBERS.items()},
    **{name: _of_kinds("fiub", function) for name, function in _ON_ANY.items()},
    **{f"reduce_{name}": partial(_reduction, function) for name, function in _REDUCTIONS.items()},
    "shift_left": _of_kinds("u", np.left_shift),
    "shift_right_logical": _of_kinds("u", np.right_shift),
    "convert_element_type": _convert,
    "bitcast_convert_type": _bitcast,
    "broadcast_in_dim": _broadcast,
    "select_n": _select,
    "dot_general": _product,
    "integer_pow": _power,
    "reshape": lambda x, new_sizes, dimensions, **_: x.transpose(dimensions or range(x.ndim)).reshape(new_sizes),
    "squeeze": lambda x, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "iota": lambda shape, dimension, **_: _broadcast(np.arange(shape[dimension]), shape, (dimension,)),
    "slice": lambda x, start_indices, limit_indices, strides: x[
        tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))
    ],
    "dynamic_slice": lambda x, *starts, slice_sizes: x[_window(x, starts, slice_sizes)],
    "dynamic_update_slice": _updated,
}


def _are_plain(types: Sequence[Any]) -> bool:
    return all(each.dtype.kind in "fiub" and each.dtype.isbuiltin == 1 for each in types)


def function_for(equation: Any) -> Callable[..., list[np.ndarray]]:
    """Returns the function from the NumPy operands of a jaxpr's equation to its results."""
    primitive, params = equation.primitive, equation.params

    def on_xla(*operands: np.ndarray) -> list[np.ndarray]:
        results = primitive.bind(*operands, **params)
        return list(map(np.asarray, results if primitive.multiple_results else [results]))

    types = [each.aval for each in (*equation.invars, *equation.outvars)]
    if primitive.name not in IMPLEMENTATIONS or not _are_plain(types):
        return on_xla
    implementation, dtype = partial(IMPLEMENTATIONS[primitive.name], **params), types[-1].dtype

    def on_numpy(*operands: np.ndarray) -> list[np.ndarray]:
        try:
            return [np.asarray(implementation(*operands), dtype)]
        except _LEFT_TO_XLA:
            return on_xla(*operands)

    return on_numpy


def _on_numpy(primitive: Any, on_xla: Callable[..., Any], *operands: Any, **params: Any) -> Any:
    try:
        types = [jax.typeof(each) for each in operands]
        result = primitive.abstract_eval(*types, **params)[0]
        if result.weak_type or not _are_plain([*types, result]):
            raise _NotCovered
        with np.errstate(all="ignore"):
            values = IMPLEMENTATIONS[primitive.name](
                *(np.asarray(x, t.dtype) for x, t in zip(operands, types)), **params
            )
            return jax.device_put(np.asarray(values, result.dtype, order="C"))
    except _LEFT_TO_XLA:
        return on_xla(*operands, **params)


@contextmanager
def op_by_op() -> Iterator[None]:
    """Turns jit off within the block, and on a CPU has NumPy do the primitives that it can."""
    named = (getattr(lax, f"{name}_p", None) for name in IMPLEMENTATIONS)
    originals = {each: each.impl for each in named if each} if jax.default_backend() == "cpu" else {}
    try:
        for primitive, on_xla in originals.items():
            primitive.def_impl(partial(_on_numpy, primitive, on_xla))
        with jax.disable_jit():
            yield
    finally:
        for primitive, on_xla in originals.items():
            primitive.def_impl(on_xla)
