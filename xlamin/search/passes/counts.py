"""Changes how often a chain repeats, and with it every axis that counts its rows."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.axes.resizing import with_axes_resized
from xlamin.program.axes.ties import Axis, size_of, tied_axes
from xlamin.program.chains import count_of, differs_by_repeat
from xlamin.program.edit import map_ops
from xlamin.program.graph import JOIN, NTH, ROW, Op, Program, Var, variables, walk
from xlamin.program.prune import prune
from xlamin.program.text import is_valid


def with_count(program: Program, family: Sequence[Op], count: int) -> Program | None:
    """Returns the program with the family's first chain at this count, or None if it cannot take that.

    The family's other chains change by as much.
    """
    change = count - count_of(family[0])
    if min(map(count_of, family)) + change < 1:
        return None
    collected = _collected(program, family)
    rows = (op for chain in family for op in chain.regions[0].ops if op.name == ROW and differs_by_repeat(op))
    read: dict[Axis, int] = {(op.operands[0], 0): abs(op.integer("step")) for op in rows}
    changed = _changed(program, family, change, read | collected)
    if changed is None and read.keys() - collected.keys():  # an array that it reads may also stay as it is
        return _changed(program, family, change, collected)
    return changed


def _changed(program: Program, family: Sequence[Op], change: int, spans: dict[Axis, int]) -> Program | None:
    """Returns the program with `change` added to the family's counts, or None if it cannot take that.

    `spans` are the axes that follow the count, each with what one repeat adds.
    """
    ids = {chain.id for chain in family}
    tied = [axes for axes in tied_axes(program) if not axes.isdisjoint(spans)] if spans else []
    stored = {each.var for each in program.inputs if each.key}
    if change > 0 and any(value in stored for axes in tied for value, _ in axes):
        return None  # the user's data can only be cropped
    growing: dict[int, set[Axis]] = defaultdict(set)
    for axes in tied:
        whole = min(axes.intersection(spans), key=size_of)
        growing[change * spans[whole]] |= {axis for axis in axes if size_of(axis) >= size_of(whole)}

    def counted(op: Op) -> list[Op]:
        if not op.is_chain or op.id not in ids:
            return [op]
        length, (body,) = count_of(op) + change, op.regions
        ops = tuple(replace(each, operands=each.operands[:length]) if each.name == NTH else each for each in body.ops)
        return [replace(op, regions=(replace(body, ops=ops),)).with_attrs(length=length)]

    changed = map_ops(program, counted)
    for growth, axes in growing.items():
        if min(map(size_of, axes)) + growth < 1:
            return None
        now = {var.id: var for var in variables(changed)}
        current: set[Axis] = {(now[var.id], k) for var, k in axes if isinstance(var, Var) and var.id in now}
        changed = with_axes_resized(changed, current, partial(operator.add, growth))
    changed = prune(changed)
    return changed if _rows_exist(changed) and (not growing or is_valid(changed)) else None


def _collected(program: Program, family: Sequence[Op]) -> dict[Axis, int]:
    counts = {var: count_of(chain) for chain in family for var in chain.results[chain.carries :]}
    spans: dict[Axis, int] = {(stack, 0): 1 for stack in counts}
    for op in walk(program.ops):
        if op.name == JOIN and op.operands[0] in counts:
            axis = op.results[0], op.integer("dimension")
            spans[axis] = size_of(axis) // counts[op.operands[0]]
    return spans


def _rows_exist(program: Program) -> bool:
    def exists(row: Op, repeats: int) -> bool:
        start, length = row.integer("start"), row.operands[0].type.shape[0]
        return all(-length <= k < length for k in (start, start + row.integer("step") * (repeats - 1)))

    ops = list(walk(program.ops))
    within = [(row, count_of(op)) for op in ops if op.is_chain for row in op.regions[0].ops if row.name == ROW]
    return all(exists(row, repeats) for row, repeats in [*within, *((op, 1) for op in ops if op.name == ROW)])
