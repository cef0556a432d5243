"""Recognises the sorts that the rules can respell."""

from xlamin.lift.rules.reductions import sort_keys
from xlamin.program.graph import Op


def axis_of(op: Op) -> int | None:
    """Returns the axis of an ascending sort by one key, which is a number of a dtype that NumPy has, or else None."""
    if op.kind != "sort" or op.type.kind not in ("float", "int", "uint") or op.type.numpy.isbuiltin != 1:
        return None
    if sort_keys(op) != 1 or 0 in op.type.shape:
        return None
    if len(op.operands) > 1 and not op.flag("is_stable"):  # XLA's own order of ties could not be matched
        return None
    return op.integer("dimension") if op.attr("dimension") else -1
