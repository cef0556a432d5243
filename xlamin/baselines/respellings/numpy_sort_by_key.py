"""Has NumPy sort arrays by a key."""

from xlamin.baselines.respellings import numpy_argsort, sorts
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def _match(op: Op, graph: Graph) -> Call | None:
    if len(op.operands) < 2 or (axis := sorts.axis_of(op)) is None or numpy_argsort.RULE.match(op, graph):
        return None
    arrays, results = zip(*((value, var) for value, var in zip(op.operands, op.results) if var in graph.used))
    return Call(numpy_argsort.numpy_argsort, (op.operands[0], *arrays), results, {"axis": axis}, on_host=True)


RULE = Rule("sort-by-key", "the sort done by NumPy", _match)
