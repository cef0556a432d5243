"""Charges a Program's ops to the loops in the user's Python that made them."""

import ast
import linecache
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from xlamin.program.chains import count_of
from xlamin.program.graph import CONTROL_FLOW, Frame, Op, Program, Source, reads, walk
from xlamin.program.locations import is_users_file, source_of
from xlamin.program.sites import stack_of

Replacement = Literal["reduction", "vmap", "scan"]
_LEAST_TRIPS = 8  # fewer are stages or terms, which read better written out
_USUAL_SHARE = 0.1  # of a loop's ops
_LOOPING_CALLS = {"sum": "the builtin sum", "max": "the builtin max", "min": "the builtin min", "map": "a tree.map"}
_LOOPING_CALLS |= {"tree_map": "a tree.map", "reduce": "a reduce", "prod": "math.prod"}
_COMBINING = ("add", "multiply", "maximum", "minimum", "and", "or")


class _Construct(NamedTuple):
    path: str
    function: str
    line: int
    name: str  # such as "a for loop"


class PythonLoop(NamedTuple):
    source: Source
    name: str
    trips: int
    share: float  # of the program's ops
    replacement: Replacement | None  # None where its repeats are not alike


def main_loop(program: Program, rolled: Program, callers: Iterable[Frame] = ()) -> PythonLoop | None:
    """Returns the loop with the most trips, of those that make most of the ops. `rolled` has the program's chains.

    An op's stack goes on past the jit, into its `callers`. A loop there, such as a training loop, is not unrolled.
    """
    outside = {(frame.path, frame.function) for frame in callers}
    ops = list(walk(program.ops, CONTROL_FLOW))
    made: dict[_Construct, list[Op]] = defaultdict(list)
    for op in ops:
        for construct in _constructs_of(op):
            made[construct].append(op)
    chains = [op for op in walk(rolled.ops, CONTROL_FLOW) if op.is_chain]
    found = []
    for construct, own in made.items():
        is_outside = (construct.path, construct.function) in outside or construct.function == "<module>"
        if is_outside or 2 * len(own) <= len(ops):
            continue
        within = [each for each in chains if any(construct in _constructs_of(op) for op in each.regions[0].ops)]
        trips = _trips([op for op in own if _constructs_of(op)[0] == construct])
        frame = Frame(construct.path, "", construct.line, 0, construct.line, 0)
        if trips and (source := source_of([frame], read_lines=True)):
            chain = min(within, key=lambda each: abs(count_of(each) - trips), default=None)
            replacement = _replacement(within) if chain and 2 * count_of(chain) > trips / 2 else None
            found.append(PythonLoop(source.without_stack, construct.name, trips, len(own) / len(ops), replacement))
    return max(found, key=lambda each: each.trips, default=None)


def _trips(ops: list[Op]) -> int:
    """Returns how often a loop ran, given the ops that no inner loop repeats.

    Each such op occurs once in a trip, or once more for a gradient. Iterating over an array also makes a few ops for
    each chunk of it, so a count that stands for few of the ops is passed over.
    """
    repeats = Counter((stack_of(op), op.name) for op in ops)
    ops_by_count = Counter[int]()
    for count in repeats.values():
        ops_by_count[count] += count
    usual = (count for count, total in ops_by_count.items() if total >= _USUAL_SHARE * len(ops))
    return min((count for count in usual if count >= _LEAST_TRIPS), default=0)


def _replacement(chains: list[Op]) -> Replacement:
    carrying = [each for each in chains if each.carries]
    if not carrying:
        return "vmap"
    return "reduction" if all(map(_only_accumulates, carrying)) else "scan"


def _only_accumulates(chain: Op) -> bool:
    """Returns whether each carry is read by one op alone, which combines it with a term and gives the next."""
    (body,) = chain.regions
    for carry, following in zip(body.params, body.results):
        readers = [op for op in body.ops if carry in reads(op)]
        if len(readers) != 1 or readers[0].kind not in _COMBINING or readers[0].results != (following,):
            return False
    return True


def _constructs_of(op: Op) -> list[_Construct]:
    return _constructs_in(stack_of(op))


@cache
def _constructs_in(stack: tuple[Frame, ...]) -> list[_Construct]:
    """Returns the loops that were running, the innermost first."""
    found = (construct for frame in stack if is_users_file(frame.path) for construct in _around(frame))
    return list(dict.fromkeys(found))


@cache
def _around(frame: Frame) -> list[_Construct]:
    """Returns the loops around an expression within its own function, and the expression if it loops itself."""
    start, end = (frame.line, frame.column), (frame.end_line, frame.end_column)
    found: list[_Construct] = []
    node: ast.AST | None = _parsed(frame.path)
    while node:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            found = []
        elif name := _name_of_loop(node, is_running=_span(node) == (start, end)):
            found.insert(0, _Construct(frame.path, frame.function, _span(node)[0][0], name))
        children = (each for each in _positioned_children(node) if _span(each)[0] <= start and end <= _span(each)[1])
        node = next(children, None)
    return found


def _positioned_children(node: ast.AST) -> list[ast.AST]:
    children = ast.iter_child_nodes(node)
    return [
        each for child in children for each in ([child] if hasattr(child, "lineno") else _positioned_children(child))
    ]


def _span(node: ast.AST) -> tuple[tuple[int, int], tuple[int, int]]:
    line, column, end_line, end_column = (
        getattr(node, name, 0) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")
    )
    return (line, column), (end_line, end_column)


def _name_of_loop(node: ast.AST, *, is_running: bool) -> str | None:
    if isinstance(node, ast.For | ast.While):
        return "a Python loop"
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
        return "a comprehension"
    if isinstance(node, ast.Call) and is_running:
        *owners, name = ast.unparse(node.func).split(".")
        is_pythons = not owners or owners[-1] in ("tree", "tree_util", "functools", "math") or name == "tree_map"
        return _LOOPING_CALLS.get(name) if is_pythons else None
    return None


@cache
def _parsed(path: str) -> ast.Module | None:
    try:
        return ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError):
        return None
