"""What the rules for sorts ask of one."""

from xlamin.baselines.respellings.base import Graph
from xlamin.program.graph import Op


def axis_of(op: Op, graph: Graph) -> int | None:
    """The axis of an ascending sort by one key, which is a number of a dtype that NumPy has. Else None."""
    if op.kind != "sort" or op.type.kind not in ("float", "int", "uint") or op.type.numpy.isbuiltin != 1:
        return None
    function, keywords = graph.lifted(op)
    if function != "lax.sort" or "num_keys" in keywords or 0 in op.type.shape:
        return None
    return op.integer("dimension") if op.attr("dimension") else -1
