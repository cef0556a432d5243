"""Substitutes values, and then removes all that no output needs. Every edit ends here."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from xlamin.program.graph import (
    BROADCAST,
    CASE,
    NTH,
    SCAN,
    SHARD_MAP,
    WHILE,
    Block,
    Literal,
    Op,
    Program,
    Value,
    Var,
    reads,
)
from xlamin.program.sharding.ops import keeping

T = TypeVar("T")

_NO_OPS_AT_SAME_TYPE = ("stablehlo.convert", "stablehlo.reshape", "stablehlo.slice", "stablehlo.concatenate")
_FOLDS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "LT": operator.lt,
    "GE": operator.ge,
    "convert": lambda number: number,
}


def prune(program: Program, substitutes: Mapping[Var, Value] | None = None) -> Program:
    scope: dict[Value, Value] = dict((substitutes or {}).items())
    ops = _forward(program.ops, scope)
    outputs, twins = _resolve(program.outputs, scope), _resolve(program.twins, scope)
    # Jit copies an output that is an input or a repeat, and eager does not. That would pass for a slowdown.
    computed = {result for op in ops for result in op.results}
    if twins:
        pairs = [pair for pair in dict.fromkeys(zip(outputs, twins)) if pair[0] != pair[1] and pair[0] in computed]
        outputs, twins = tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)
    else:
        outputs = tuple(value for value in dict.fromkeys(outputs) if value in computed)
    live: set[Value] = {*outputs, *twins}
    ops = _backward(ops, live)
    return Program(tuple(each for each in program.inputs if each.var in live), ops, outputs, twins)


def fold(program: Program) -> Program:
    """Returns the program without the ops that do nothing, but with every input and output."""
    scope: dict[Value, Value] = {}
    ops = _forward(program.ops, scope)
    return replace(program, ops=ops, outputs=_resolve(program.outputs, scope), twins=_resolve(program.twins, scope))


def needed_ops(ops: Sequence[Op], results: Iterable[Value]) -> tuple[Op, ...]:
    return _backward(ops, set(results))


def _resolve(values: Iterable[Value], scope: dict[Value, Value]) -> tuple[Value, ...]:
    def final(value: Value) -> Value:
        while value in scope:
            value = scope[value]
        return value

    return tuple(map(final, values))


def _forward(ops: Iterable[Op], scope: dict[Value, Value]) -> tuple[Op, ...]:
    kept = []
    for op in ops:
        op = replace(op, operands=_resolve(op.operands, scope))
        if (value := _folded(op)) is not None:
            scope.setdefault(op.results[0], value)
            continue
        op = _with_regions_forwarded(op, scope)
        while op.name in (SCAN, WHILE) and (fixed := _invariants(op)):
            for k in fixed:
                for var in (op.results[k], *(region.params[k] for region in op.regions)):
                    scope.setdefault(var, op.operands[k])
            op = _with_regions_forwarded(_keep_loop_values(op, set(range(op.carries)) - set(fixed)), scope)
        kept.append(op)
    return tuple(kept)


def _with_regions_forwarded(op: Op, scope: dict[Value, Value]) -> Op:
    regions = (Block(r.params, _forward(r.ops, scope), _resolve(r.results, scope)) for r in op.regions)
    return replace(op, regions=tuple(regions)) if op.regions else op


def _invariants(loop: Op) -> list[int]:
    body = loop.regions[-1]
    return [k for k in range(loop.carries) if body.results[k] in (body.params[k], loop.operands[k])]


def _folded(op: Op) -> Value | None:
    """Returns the op's value if it does nothing or is index arithmetic that JAX leaves on constants, or else None."""
    if len(op.operands) == 1 and op.results and op.operands[0].type == op.type:
        in_order = op.name == BROADCAST and sorted(dims := op.ints("broadcast_dimensions")) == list(dims)
        if in_order or op.name in _NO_OPS_AT_SAME_TYPE:
            return op.operands[0]
    if op.name == NTH and len(set(op.operands)) == 1:
        return op.operands[0]
    literals = [value for value in op.operands if isinstance(value, Literal)]
    if op.kind == "select" and isinstance(op.operands[0], Literal):
        return op.operands[1 if op.operands[0].number else 2]
    function = _FOLDS.get(op.enum("comparison_direction") or op.kind)
    if function and len(literals) == len(op.operands):
        kinds = {each.type.kind for each in literals}
        numbers: list[Any] = [each.number for each in literals]
        if (kinds == {"int"} and max(map(abs, numbers)) < 2**30) or (
            kinds == {"float"} == {op.type.kind} and op.kind == "convert"
        ):
            literal = Literal.of(function(*numbers), op.type.dtype)
            return replace(literal, private=any(each.private for each in literals))
    return None


def _backward(ops: Sequence[Op], live: set[Value]) -> tuple[Op, ...]:
    kept = []
    for op in reversed(ops):
        if not (needed := {k for k, result in enumerate(op.results) if result in live}):
            continue
        if op.name in (SCAN, WHILE):
            op = _prune_loop(op, needed)
        elif op.name == SHARD_MAP:
            inner = set(_pick(op.regions[0].results, needed))
            _backward(op.regions[0].ops, inner)
            op = keeping(op, [k for k, param in enumerate(op.regions[0].params) if param in inner], sorted(needed))
        elif op.name == CASE:
            branches = (replace(region, results=_pick(region.results, needed)) for region in op.regions)
            op = replace(op, results=_pick(op.results, needed), regions=tuple(branches))
        if op.regions:
            op = replace(op, regions=tuple(replace(r, ops=_backward(r.ops, set(r.results))) for r in op.regions))
        live.update(reads(op))
        kept.append(op)
    return tuple(reversed(kept))


def _prune_loop(loop: Op, needed: set[int]) -> Op:
    body, carries = loop.regions[-1], range(loop.carries)
    while True:
        live = set(_pick(body.results, needed)) | set(loop.regions[0].results if loop.name == WHILE else ())
        for region in loop.regions:
            _backward(region.ops, live)
        used = {k for region in loop.regions for k, param in enumerate(region.params) if param in live}
        if used & set(carries) <= needed:
            return _keep_loop_values(loop, needed & set(carries), used, needed)
        needed = needed | (used & set(carries))


def _keep_loop_values(loop: Op, carries: set[int], steps: set[int] | None = None, stacks: set[int] | None = None) -> Op:
    """Returns the loop with only the carries, stepped arrays and stacks at these positions. None keeps all."""
    taken = carries | {k for k in range(loop.carries, len(loop.operands)) if steps is None or k in steps}
    given = carries | {k for k in range(loop.carries, len(loop.results)) if stacks is None or k in stacks}
    *condition, body = (replace(region, params=_pick(region.params, taken)) for region in loop.regions)
    regions = (*condition, replace(body, results=_pick(body.results, given)))
    loop = replace(loop, operands=_pick(loop.operands, taken), results=_pick(loop.results, given), regions=regions)
    return loop.with_attrs(carries=len(carries)) if loop.name == SCAN else loop


def _pick(items: Sequence[T], positions: set[int]) -> tuple[T, ...]:
    return tuple(item for k, item in enumerate(items) if k in positions)
