"""Writes the ops that make or rearrange arrays without arithmetic."""

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Literal, Op

_LONGEST_JNP_CONCATENATE = 16  # jnp.concatenate splits a longer list into several ops
_NEAR_END = 8  # a limit this close to the end is counted from it, as in x[1:-1]


def _new_axes(op: Op) -> tuple[int, ...] | None:
    """Returns the axes of size one that a broadcast adds, or None if that is not all it does."""
    dims, shape = op.ints("broadcast_dimensions"), op.type.shape
    added = tuple(axis for axis in range(len(shape)) if axis not in dims)
    same = tuple(shape[axis] for axis in sorted(dims)) == op.operands[0].type.shape and list(dims) == sorted(dims)
    return added if same and all(shape[axis] == 1 for axis in added) else None


def _broadcast(op: Op, w: Writer) -> str | None:
    (x,), shape, dims = op.operands, op.type.shape, op.ints("broadcast_dimensions")
    if isinstance(x, Literal):
        return code.call("jnp.full", shape, w.weak(x), code.dtype(x.type.dtype))
    if added := _new_axes(op):
        return code.call("jnp.expand_dims", w.ref(x), code.packed(map(str, added)))
    if dims == tuple(range(len(shape) - len(dims), len(shape))):
        return code.call("jnp.broadcast_to", w.ref(x), shape)
    return code.call("lax.broadcast_in_dim", w.ref(x), shape, dims) if list(dims) == sorted(dims) else None


def _slice(op: Op, w: Writer) -> str:
    if parts := _subscripts(op):
        return _subscripted(w.ref(op.operands[0]), parts)
    bounds = (op.ints(name) for name in ("start_indices", "limit_indices", "strides"))
    return code.call("lax.slice", w.ref(op.operands[0]), *bounds)


def _subscripts(op: Op) -> list[str]:
    """Returns a slice's subscript for each axis, or none where NumPy's spelling would lower to other ops."""

    def part(start: int, limit: int, size: int) -> str:
        is_near_end = size - limit <= _NEAR_END and limit > 2 * _NEAR_END
        return f"{start or ''}:{(limit - size or '') if is_near_end or limit == size else limit}"

    if set(op.ints("strides")) != {1} or 0 in op.type.shape:
        return []
    return list(map(part, op.ints("start_indices"), op.ints("limit_indices"), op.operands[0].type.shape))


def _subscripted(x: str, parts: list[str]) -> str:
    while len(parts) > 1 and parts[-1] == ":":
        parts = parts[:-1]
    return f"{x}[{', '.join(parts)}]"


def _indexed(op: Op, w: Writer) -> str | None:
    """Returns a form such as `x[2]`, if the reshape only drops the axes of which a slice has left one element."""
    sliced = w.feeder(op.operands[0], "slice")
    if not sliced or not (parts := _subscripts(sliced)):
        return None
    sizes = sliced.type.shape
    dropped = [axis for axis, size in enumerate(sizes) if size == 1 and parts[axis] != ":"]
    if tuple(size for axis, size in enumerate(sizes) if axis not in dropped) != op.type.shape:
        return None
    for axis in dropped:
        parts[axis] = str(sliced.ints("start_indices")[axis])
    return _subscripted(w.ref(sliced.operands[0]), parts)


def _concatenate(op: Op, w: Writer) -> str:
    axis = op.integer("dimension")
    rows = [w.feeder(value, "broadcast_in_dim") for value in op.operands]
    if len(rows) > _LONGEST_JNP_CONCATENATE:
        return code.call("lax.concatenate", f"[{', '.join(w.refs(op.operands))}]", axis)
    stacked = [row.operands[0] for row in rows if row and _new_axes(row) == (axis,)]
    function, parts = ("jnp.stack", stacked) if len(stacked) == len(rows) else ("jnp.concatenate", list(op.operands))
    return _roll(op, w) or code.call(function, f"[{', '.join(w.refs(parts))}]", axis=axis or None)


def _roll(op: Op, w: Writer) -> str | None:
    parts = [part for value in op.operands if (part := w.feeder(value, "slice"))]
    if not len(parts) == len(op.operands) == 2:
        return None
    (tail, head), axis = parts, op.integer("dimension")
    size, cut = op.type.shape[axis], tail.ints("start_indices")[axis]
    same = tail.operands == head.operands and tail.operands[0].type == op.type
    unstrided = {*tail.ints("strides"), *head.ints("strides")} == {1}
    if not (same and unstrided and head.ints("start_indices")[axis] == 0 and head.type.shape[axis] == cut):
        return None
    return code.call("jnp.roll", w.ref(tail.operands[0]), -cut if 2 * cut <= size else size - cut, axis)


def _reshape(op: Op, w: Writer) -> str:
    x = op.operands[0]
    if not x.type.shape:
        return code.call("jnp.reshape", w.ref(x), op.type.shape)
    return _indexed(op, w) or code.call(f"{w.ref(x)}.reshape", *op.type.shape or ["()"])


def _transpose(op: Op, w: Writer) -> str:
    x, permutation = w.ref(op.operands[0]), op.ints("permutation")
    return f"{x}.T" if permutation == (1, 0) else code.call("jnp.transpose", x, permutation)


def _pad(op: Op, w: Writer) -> str:
    widths = zip(op.ints("edge_padding_low"), op.ints("edge_padding_high"), op.ints("interior_padding"))
    return code.call("lax.pad", *w.refs(op.operands), list(widths))


def _iota(op: Op, w: Writer) -> str:
    dtype, shape = code.dtype(op.type.dtype), op.type.shape
    if len(shape) == 1:
        return code.call("lax.iota", dtype, shape[0])
    return code.call("lax.broadcasted_iota", dtype, shape, op.integer("iota_dimension"))


def _rng(op: Op, w: Writer) -> str | None:
    """Spells a uniform draw. Embedded, its shape would be an argument, and StableHLO requires a constant."""
    is_uniform = "UNIFORM" in op.attr("rng_distribution")
    return code.call("lax.rng_uniform", *w.refs(op.operands[:2]), op.type.shape) if is_uniform else None


ATTRIBUTES = """
    broadcast_dimensions dimension dimensions iota_dimension permutation start_indices limit_indices strides
    edge_padding_low edge_padding_high interior_padding rng_distribution
"""
RULES: dict[str, Rule] = {
    "stablehlo.broadcast_in_dim": _broadcast,
    "stablehlo.concatenate": _concatenate,
    "stablehlo.iota": _iota,
    "stablehlo.optimization_barrier": lambda op, w: f"lax.optimization_barrier({code.packed(w.refs(op.operands))})",
    "stablehlo.pad": _pad,
    "stablehlo.reshape": _reshape,
    "stablehlo.reverse": lambda op, w: code.call("lax.rev", w.ref(op.operands[0]), op.ints("dimensions")),
    "stablehlo.rng": _rng,
    "stablehlo.slice": _slice,
    "stablehlo.transpose": _transpose,
}
