"""Writes reductions, windows and sorts."""

import math

import jax.numpy as jnp

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Block, Literal, Op, Type, Value

Tree = tuple[object, ...] | int | str | None

# By the op that combines: its lax function, the jnp reduction, the running form, and its identity.
_MONOIDS = {
    "add": ("lax.add", "jnp.sum", "lax.cumsum", 0),
    "multiply": ("lax.mul", "jnp.prod", "lax.cumprod", 1),
    "maximum": ("lax.max", "jnp.max", "lax.cummax", -math.inf),
    "minimum": ("lax.min", "jnp.min", "lax.cummin", math.inf),
    "and": ("lax.bitwise_and", "jnp.all", "", True),
    "or": ("lax.bitwise_or", "jnp.any", "", False),
}
_UNPROMOTED = ("float32", "float64", "complex64", "complex128")  # jnp's reductions widen the others


def lone_op(block: Block) -> str:
    """Returns the kind of the block's op if the block is just `op(a, b)`, and "" otherwise."""
    simple = len(block.ops) == 1 and block.ops[0].operands == block.params and block.ops[0].results == block.results
    return block.ops[0].kind if simple else ""


def _starts_at_identity(op: Op) -> bool:
    kind, start = lone_op(op.regions[0]), op.operands[-1]
    return kind in _MONOIDS and isinstance(start, Literal) and start.number == _MONOIDS[kind][3]


def _general(op: Op, w: Writer) -> list[str]:
    """Returns the operands, initial values and function, as lax.reduce and lax.reduce_window take them."""
    count, kind = len(op.results), lone_op(op.regions[0])
    simple = kind in _MONOIDS and (op.type.kind != "bool" or kind in ("and", "or"))
    function = _MONOIDS[kind][0] if simple else w.combiner(op.regions[0])
    return [code.packed(w.refs(op.operands[:count])), code.packed(w.refs(op.operands[count:])), function]


def _promotes(op: Op) -> bool:
    """Returns whether the op combines in another dtype than its operands', which StableHLO can and lax cannot."""
    return any(value.type.dtype != result.type.dtype for value, result in zip(op.operands, op.results))


def _reduce(op: Op, w: Writer) -> str | None:
    if _promotes(op):
        return None
    axes, kind, x = op.ints("dimensions"), lone_op(op.regions[0]), op.operands[0]
    logical = kind in ("and", "or")
    if _starts_at_identity(op) and op.type.dtype in (("bool",) if logical else _UNPROMOTED) and 0 not in x.type.shape:
        axis = None if len(axes) == len(x.type.shape) else code.packed(map(str, axes)) if axes else "()"
        return code.call(_MONOIDS[kind][1], w.ref(x), axis=axis)
    return _arg_reduce(op, w) or code.call("lax.reduce", *_general(op, w), axes)


def _trees(block: Block) -> list[Tree]:
    """Returns the block's results as trees, whose leaves are its parameters, by number, and constants, as text."""
    trees: dict[Value, Tree] = {param: position for position, param in enumerate(block.params)}

    def tree(value: Value) -> Tree:
        return value.text if isinstance(value, Literal) else trees.get(value)

    for op in block.ops:
        name = op.enum("comparison_direction") or op.kind
        if op.enum("compare_type") == "TOTALORDER":
            name = f"total {name}"
        trees[op.results[0]] = (name, *map(tree, op.operands))
    return [tree(result) for result in block.results]


def _arg_reducer(direction: str) -> list[Tree]:
    """Returns the trees of the reducer of lax.argmax or lax.argmin, in which a NaN wins, and the first of equals."""
    value, position, other_value, other_position = range(4)
    is_better = "or", (direction, value, other_value), ("NE", value, value)
    is_earlier = "and", ("EQ", value, other_value), ("LT", position, other_position)
    return [
        ("select", is_better, value, other_value),
        ("select", ("or", is_better, is_earlier), position, other_position),
    ]


def _arg_reduce(op: Op, w: Writer) -> str | None:
    if len(op.results) != 2 or w.is_used(op.results[0]):
        return None
    (x, iota, *starts), axes = op.operands, op.ints("dimensions")
    positions = w.feeder(iota, "iota")
    if not positions or axes != (positions.integer("iota_dimension"),) or not x.type.shape[axes[0]]:
        return None
    numbers = [start.number if isinstance(start, Literal) else None for start in starts]
    for function, direction, start in zip(("lax.argmax", "lax.argmin"), ("GT", "LT"), extremes(x.type)):
        if numbers == [start, 0] and _trees(op.regions[0]) == _arg_reducer(direction):
            w.pattern = w.ref(op.results[1])
            return code.call(function, w.ref(x), axes[0], code.dtype(op.results[1].type.dtype))
    return None


def extremes(type: Type) -> tuple[float, float]:
    """Returns the least and the greatest value of a type."""
    if type.kind in ("int", "uint"):
        return jnp.iinfo(type.numpy).min, jnp.iinfo(type.numpy).max
    return (False, True) if type.kind == "bool" else (-math.inf, math.inf)


def _reduce_window(op: Op, w: Writer) -> str | None:
    if _promotes(op):
        return None
    shape, window = op.operands[0].type.shape, op.ints("window_dimensions")
    ones, flat = (1,) * len(shape), op.ints("padding") or (0, 0) * len(shape)
    strides, base, dilation = (
        op.ints(name) or ones for name in ("window_strides", "base_dilations", "window_dilations")
    )
    padding = list(zip(flat[::2], flat[1::2]))
    running = _MONOIDS[lone_op(op.regions[0])][2] if _starts_at_identity(op) else ""
    axis = window.index(max(window)) if window else 0
    whole_axis = window and math.prod(window) == shape[axis] == window[axis] and strides == base == dilation == ones
    if running and whole_axis and padding[axis] == (shape[axis] - 1, 0) and sum(map(abs, flat)) == shape[axis] - 1:
        return code.call(running, w.ref(op.operands[0]), axis)
    dilations = {"base_dilation": base, "window_dilation": dilation}
    unusual = {name: value for name, value in dilations.items() if value != ones}
    return code.call("lax.reduce_window", *_general(op, w), window, strides, padding, **unusual)


def sort_keys(op: Op) -> int | None:
    """Returns how many operands the op sorts by, or None if its comparator is not one that lax.sort makes."""

    def compared(direction: str, key: int) -> Tree:
        if op.operands[key].type.kind != "float":
            return direction, 2 * key, 2 * key + 1
        # Zeros, and NaNs, of either sign are made alike.
        sides = (
            ("select", ("NE", x, x), "nan", ("select", ("EQ", x, "0.0"), "0.0", x)) for x in (2 * key, 2 * key + 1)
        )
        return f"total {direction}", *sides

    def is_less(key: int, last: int) -> Tree:
        if key == last:
            return compared("LT", key)
        return "or", compared("LT", key), ("and", compared("EQ", key), is_less(key + 1, last))

    (comparator,) = _trees(op.regions[0])
    return next((last + 1 for last in range(len(op.operands)) if comparator == is_less(0, last)), None)


def _sort(op: Op, w: Writer) -> str | None:
    if not (keys := sort_keys(op)):
        return None
    operands, stable = code.packed(w.refs(op.operands)), op.flag("is_stable")
    axis = op.integer("dimension") if op.attr("dimension") else -1
    return code.call(
        "lax.sort", operands, axis, is_stable=None if stable else False, num_keys=keys if keys > 1 else None
    )


def _top_k(op: Op, w: Writer) -> str:
    unstable = False if op.attr("is_stable") == "false" else None
    return code.call("lax.top_k", w.ref(op.operands[0]), op.integer("k"), is_stable=unstable)


ATTRIBUTES = """
    dimension dimensions window_dimensions window_strides padding base_dilations window_dilations is_stable k
"""
RULES: dict[str, Rule] = {
    "chlo.top_k": _top_k,
    "stablehlo.reduce": _reduce,
    "stablehlo.reduce_window": _reduce_window,
    "stablehlo.sort": _sort,
}
