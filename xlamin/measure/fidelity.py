"""Checks that lifted code gives the values of the StableHLO that it came from, and finds the ops to embed if not."""

from bisect import bisect_left
from collections.abc import Container

from msgspec.structs import replace

from xlamin.lift.rules.embed import VERBATIM
from xlamin.measure.bench import Bench
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_ops
from xlamin.program.graph import CASE, Block, Literal, Op, Program, Stage, Var, next_id, walk
from xlamin.worker.client import WorkerFailure

# A program whose fault is that it compiles for minutes must not spend them here as well.
_CHECK_SECONDS = 10.0
_SEARCH_SHARE = 0.15

Form = tuple[str, tuple[tuple[str, str], ...]]  # an op's name and attributes, by which its rule goes


def mislifted(bench: Bench, program: Program) -> set[Form] | None:
    """Returns the forms of op that must be embedded for the values to be right, or None if that could not be told."""
    inputs = tuple(replace(each, donated=False) for each in program.inputs)
    program = replace(program, inputs=inputs, outputs=program.body.results, twins=())
    is_faithful = None
    with bench.budget.at_most(min(_CHECK_SECONDS, bench.budget.left)):
        is_faithful = _agrees(bench, program, set())
    if is_faithful is not False:
        return set() if is_faithful else None
    with bench.budget.at_most(_SEARCH_SHARE * bench.budget.left):
        return _culprits(bench, program)
    return None


def with_embedded(program: Program, forms: Container[Form]) -> Program:
    return map_ops(program, lambda op: [_verbatim(op) if (op.name, op.attrs) in forms else op])


def _culprits(bench: Bench, program: Program) -> set[Form] | None:
    """Finds by bisection the forms that must be embedded, or returns None if embedding all of them is not enough.

    Each round finds the shortest start of the list that is enough beside the forms already found, and keeps its last.
    """
    own = (op for op in walk(program.ops) if not op.name.startswith("xlamin."))
    suspects, found = list(dict.fromkeys((op.name, op.attrs) for op in own)), set[Form]()

    def suffices(count: int) -> bool:
        return bool(_agrees(bench, program, found | set(suspects[:count])))

    while not found or not suffices(0):
        count = bisect_left(range(len(suspects) + 1), True, lo=1, key=suffices)
        if count > len(suspects):
            return None
        found.add(suspects[count - 1])
        del suspects[count - 1 :]
    return found


def _agrees(bench: Bench, program: Program, forms: set[Form]) -> bool | None:
    """Returns whether lifted code with these forms embedded agrees with the StableHLO, or None if that does not run."""
    comparison = Comparison(with_embedded(program, forms), "jit", _as_one_op(program))
    has_reference = False
    try:
        with bench.trial(bench.lift(comparison), fresh=True) as trial:
            trial.first_call("fast")
            has_reference = True
            return trial.agreement().is_same
    except WorkerFailure:
        return False if has_reference else None


def _as_one_op(program: Program) -> Program:
    """Returns the program with all of it embedded, as the only branch of a conditional, which XLA inlines."""
    results = tuple(Var(id, value.type) for id, value in enumerate(program.outputs, next_id(program)))
    branch = Block((), program.ops, program.outputs)
    whole = Op(CASE, (Literal.of(0, "int32"),), results, Stage(0, "whole"), regions=(branch,))
    return replace(program, ops=(_verbatim(whole),), outputs=results)


def _verbatim(op: Op) -> Op:
    return op.with_attrs(**{VERBATIM: "true"})
