"""Reductions, windows and sorts."""

import math

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Block, Literal, Op, free_vars, reads

# By the op that combines: its lax function, the jnp reduction, the running form, and its identity.
_MONOIDS = {
    "add": ("lax.add", "jnp.sum", "lax.cumsum", 0),
    "multiply": ("lax.mul", "jnp.prod", "lax.cumprod", 1),
    "maximum": ("lax.max", "jnp.max", "lax.cummax", -math.inf),
    "minimum": ("lax.min", "jnp.min", "lax.cummin", math.inf),
    "and": ("lax.bitwise_and", "jnp.all", "", True),
    "or": ("lax.bitwise_or", "jnp.any", "", False),
}
_ARG_REDUCTION = ["compare", "compare", "or", "compare", "compare", "and", "or", "select", "select"]
_UNPROMOTED = ("float32", "float64", "complex64", "complex128")  # jnp's reductions widen the others


def lone_op(block: Block) -> str:
    """The kind of the block's op if it is just `op(a, b)`."""
    simple = len(block.ops) == 1 and block.ops[0].operands == block.params and block.ops[0].results == block.results
    return block.ops[0].kind if simple else ""


def _starts_at_identity(op: Op) -> bool:
    kind, start = lone_op(op.regions[0]), op.operands[-1]
    return kind in _MONOIDS and isinstance(start, Literal) and start.number == _MONOIDS[kind][3]


def _general(op: Op, w: Writer) -> list[str]:
    """The operands, initial values and function, as lax.reduce and lax.reduce_window take them."""
    count, kind = len(op.results), lone_op(op.regions[0])
    simple = kind in _MONOIDS and (op.type.kind != "bool" or kind in ("and", "or"))
    function = _MONOIDS[kind][0] if simple else w.combiner(op.regions[0])
    return [code.packed(w.refs(op.operands[:count])), code.packed(w.refs(op.operands[count:])), function]


def _reduce(op: Op, w: Writer) -> str:
    axes, kind, x = op.ints("dimensions"), lone_op(op.regions[0]), op.operands[0]
    logical = kind in ("and", "or")
    if _starts_at_identity(op) and op.type.dtype in (("bool",) if logical else _UNPROMOTED) and 0 not in x.type.shape:
        axis = None if len(axes) == len(x.type.shape) else code.packed(map(str, axes)) if axes else "()"
        return code.call(_MONOIDS[kind][1], w.ref(x), axis=axis)
    return _arg_reduce(op, w) or code.call("lax.reduce", *_general(op, w), axes)


def _arg_reduce(op: Op, w: Writer) -> str | None:
    body, axes = op.regions[0].ops, op.ints("dimensions")
    if [each.kind for each in body] != _ARG_REDUCTION or len(op.results) != 2 or w.is_used(op.results[0]):
        return None
    positions = w.feeder(op.operands[1], "iota")
    function = {"GT": "lax.argmax", "LT": "lax.argmin"}.get(body[0].enum("comparison_direction"))
    if not function or not positions or axes != (positions.integer("iota_dimension"),):
        return None
    w.pattern = w.ref(op.results[1])
    return code.call(function, w.ref(op.operands[0]), axes[0], code.dtype(op.results[1].type.dtype))


def _reduce_window(op: Op, w: Writer) -> str:
    shape, window = op.operands[0].type.shape, op.ints("window_dimensions")
    ones, flat = (1,) * len(shape), op.ints("padding") or (0, 0) * len(shape)
    strides, base, dilation = (
        op.ints(name) or ones for name in ("window_strides", "base_dilations", "window_dilations")
    )
    padding = list(zip(flat[::2], flat[1::2]))
    running = _MONOIDS[lone_op(op.regions[0])][2] if _starts_at_identity(op) else ""
    axis = window.index(max(window)) if window else 0
    whole_axis = window and math.prod(window) == shape[axis] == window[axis] and strides == base == dilation == ones
    if running and whole_axis and op.type.shape == shape and padding[axis] == (shape[axis] - 1, 0):
        return code.call(running, w.ref(op.operands[0]), axis)
    dilations = {"base_dilation": base, "window_dilation": dilation}
    unusual = {name: value for name, value in dilations.items() if value != ones}
    return code.call("lax.reduce_window", *_general(op, w), window, strides, padding, **unusual)


def _sort(op: Op, w: Writer) -> str | None:
    """Only with the comparator that lax.sort makes: ascending, by the first few operands."""
    (comparator,) = op.regions
    compared = {var for each in comparator.ops for var in reads(each)}
    keys = sum(param in compared for param in comparator.params) // 2
    # Four ops join each key to the next, and a float key has eight that make its zeros and NaNs alike.
    expected = sum(12 if value.type.kind == "float" else 4 for value in op.operands[:keys]) - 3
    directions = {each.enum("comparison_direction") for each in comparator.ops}
    ascending = "LT" in directions and not directions & {"GT", "GE", "LE"}
    in_order = comparator.ops and next(iter(reads(comparator.ops[0])), None) in comparator.params[: 2 * keys : 2]
    leading = compared.issuperset(comparator.params[: 2 * keys]) and not free_vars(comparator)
    if len(comparator.ops) != expected or not (ascending and in_order and leading):
        return None
    operands, stable = code.packed(w.refs(op.operands)), op.flag("is_stable")
    axis = op.integer("dimension") if op.attr("dimension") else -1
    return code.call(
        "lax.sort", operands, axis, is_stable=None if stable else False, num_keys=keys if keys > 1 else None
    )


def _top_k(op: Op, w: Writer) -> str:
    unstable = False if op.attr("is_stable") == "false" else None
    return code.call("lax.top_k", w.ref(op.operands[0]), op.integer("k"), is_stable=unstable)


RULES: dict[str, Rule] = {
    "chlo.top_k": _top_k,
    "stablehlo.reduce": _reduce,
    "stablehlo.reduce_window": _reduce_window,
    "stablehlo.sort": _sort,
}
