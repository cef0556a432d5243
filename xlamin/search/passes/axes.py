"""Drops axes of size one."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from xlamin.program.axes.ties import Axis, size_of, tied_axes
from xlamin.program.edit import map_ops, map_values
from xlamin.program.graph import SCAN, Op, Program, Value, Var
from xlamin.program.prune import prune
from xlamin.program.text import is_valid
from xlamin.search.passes.base import Context, Move
from xlamin.search.passes.devices import shardings_without

_PER_AXIS = (
    "start_indices",
    "limit_indices",
    "strides",
    "slice_sizes",
    "edge_padding_low",
    "edge_padding_high",
    "interior_padding",
)
_FIRST_INDEX = {"dynamic_slice": 1, "dynamic_update_slice": 2}


def drop_axes(program: Program, context: Context) -> Iterator[Move]:
    stored = {each.var for each in program.inputs if each.key}
    for axes in tied_axes(program):
        if all(size_of(axis) == 1 and axis[0] not in stored for axis in axes):
            yield partial(_without, program, axes)


def _without(program: Program, axes: set[Axis]) -> Program | None:
    def kept(value: Value, items: Iterable[int]) -> list[int]:
        return [item for k, item in enumerate(items) if (value, k) not in axes]

    def renumbered(value: Value, numbers: Iterable[int]) -> list[int]:
        left = kept(value, range(len(value.type.shape)))
        return [left.index(number) for number in numbers if number in left]

    def attrs_changed(op: Op) -> list[Op]:
        x, y = op.operands[0] if op.operands else op.results[0], op.results[0]
        changes: dict[str, list[int] | int | str] = {
            name: kept(x, op.ints(name)) for name in _PER_AXIS if op.attr(name)
        }
        for name in ("dimension", "iota_dimension"):
            if op.attr(name):
                changes[name] = next(iter(renumbered(y, [op.integer(name)])), 0)
        for name in ("dimensions", "permutation"):
            if op.attr(name):
                changes[name] = renumbered(x, op.ints(name))
        if op.kind == "broadcast_in_dim":
            changes["broadcast_dimensions"] = renumbered(y, kept(x, op.ints("broadcast_dimensions")))
        if op.kind == "dot_general":
            fields = op.fields("dot_dimension_numbers").items()
            numbers = {name: renumbered(op.operands[name.startswith("rhs")], dims) for name, dims in fields}
            changes["dot_dimension_numbers"] = (
                f"#stablehlo.dot<{', '.join(f'{k} = {v}' for k, v in numbers.items() if v)}>"
            )
        if first := _FIRST_INDEX.get(op.kind):
            indices = kept(x, range(first, len(op.operands)))
            op = replace(op, operands=(*op.operands[:first], *(op.operands[k] for k in indices)))
        steps_through_it = op.name == SCAN and any(
            (v, 0) in axes for v in op.operands[op.carries :] + op.results[op.carries :]
        )
        broken.append(steps_through_it)
        return [op.with_attrs(**changes)]

    def value_changed(value: Value) -> Value:
        return Var(value.id, value.type.shaped(kept(value, value.type.shape))) if isinstance(value, Var) else value

    broken: list[bool] = []
    dropped = map_values(map_ops(shardings_without(program, axes), attrs_changed), value_changed)
    return prune(dropped) if not any(broken) and is_valid(dropped) else None
