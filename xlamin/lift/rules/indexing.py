"""Writes the ops that read or write at computed positions."""

from collections.abc import Sequence

from xlamin.lift import code
from xlamin.lift.rules.reductions import lone_op
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Literal, Op, Value
from xlamin.program.promises import PROMISES

_MODE = '"promise_in_bounds"'  # the one mode that adds no ops of its own
_SCATTERS = {"add": "add", "subtract": "sub", "multiply": "mul", "minimum": "min", "maximum": "max"}


def _starts(indices: Sequence[Value], w: Writer) -> str:
    """Returns the start indices as a tuple, with 0 for a negative constant.

    XLA clamps a negative start, which lax would refuse or count from the end.
    """
    starts = (Literal.of(0, i.type.dtype) if isinstance(i, Literal) and i.text[0] == "-" else i for i in indices)
    return code.sequence(w.weak(i) if i.type.dtype == w.module.default_int else w.ref(i) for i in starts)


def _dynamic(op: Op, w: Writer) -> str:
    if op.kind == "dynamic_slice":
        arguments = w.ref(op.operands[0]), _starts(op.operands[1:], w), str(op.type.shape)
    else:
        arguments = w.ref(op.operands[0]), w.ref(op.operands[1]), _starts(op.operands[2:], w)
    return code.call(f"lax.{op.kind}", *arguments, allow_negative_indices=None if w.module.portable else False)


def _indices_and_numbers(op: Op, w: Writer, attr: str, fields: Sequence[str], batching: tuple[str, ...]) -> list[str]:
    """Returns the indices and the dimension numbers of a gather or scatter, as lax takes them.

    The list is empty where the index vector is on an axis that lax cannot name.
    """
    numbers, indices = op.fields(attr), op.operands[1]
    axis, rank = numbers.get("index_vector_dim", (0,))[0], len(indices.type.shape)
    if axis < rank - 1:
        return []
    dims = [numbers.get(name, ()) for name in ((*fields, *batching) if batching[0] in numbers else fields)]
    vectors = w.ref(indices) if axis < rank else f"jnp.expand_dims({w.ref(indices)}, -1)"
    return [vectors, code.call(f"lax.{op.kind.title()}DimensionNumbers", *dims)]


def _hints(op: Op) -> dict[str, object]:
    return {name: op.flag(name) or None for name in PROMISES} | {"mode": _MODE}


def _gather(op: Op, w: Writer) -> str | None:
    fields = "offset_dims", "collapsed_slice_dims", "start_index_map"
    batching = "operand_batching_dims", "start_indices_batching_dims"
    if not (where := _indices_and_numbers(op, w, "dimension_numbers", fields, batching)):
        return None
    return code.call("lax.gather", w.ref(op.operands[0]), *where, op.ints("slice_sizes"), **_hints(op))


def _scatter(op: Op, w: Writer) -> str | None:
    (update,) = op.regions
    fields = "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"
    batching = "input_batching_dims", "scatter_indices_batching_dims"
    where = _indices_and_numbers(op, w, "scatter_dimension_numbers", fields, batching)
    overwrites = update.results == update.params[1:]
    if (
        len(op.operands) != 3
        or op.type != op.operands[0].type
        or not where
        or not (overwrites or lone_op(update) in _SCATTERS)
    ):
        return None
    function = "lax.scatter" if overwrites else f"lax.scatter_{_SCATTERS[lone_op(update)]}"
    return code.call(function, w.ref(op.operands[0]), where[0], w.ref(op.operands[2]), where[1], **_hints(op))


ATTRIBUTES = "slice_sizes dimension_numbers scatter_dimension_numbers indices_are_sorted unique_indices"
RULES: dict[str, Rule] = {
    "stablehlo.dynamic_slice": _dynamic,
    "stablehlo.dynamic_update_slice": _dynamic,
    "stablehlo.gather": _gather,
    "stablehlo.scatter": _scatter,
}
