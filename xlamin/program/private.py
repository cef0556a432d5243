"""Tells the scalars that JAX inlined from the user's variables from those that the code itself spells."""

import ast
import linecache
import math
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import jax.numpy as jnp
from msgspec.structs import replace

from xlamin.program.graph import Frame, Literal, Op, Program, Type, Value, variables, walk
from xlamin.program.numbers import Number, is_plain

Function = ast.FunctionDef | ast.Lambda

_BITS = 32  # an integer up to this is as a rule a shift, a width or an index
_NAMED = {"pi": math.pi, "e": math.e}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}


def mark_private(program: Program) -> Program:
    """Marks each literal that is not plain, not a size or a limit of a type, and not spelled in the op's function."""
    shapes = {var.type.shape for var in variables(program)}
    counts = {count for shape in shapes for count in (*shape, math.prod(shape))}
    sizes = counts | {count - 1 for count in counts}
    functions = cache(_functions)

    @cache
    def spelled(path: str, line: int, dtype: str) -> set[str]:
        return {_magnitude(number, Type((), dtype)) for number in _numbers_around(functions(path), line)}

    @cache
    def marked(value: Literal, frame: Frame | None) -> Literal:
        number = value.number
        if is_plain(number) or abs(number) in sizes or _is_of_its_type(value):
            return value
        if frame and _magnitude(number, value.type) in spelled(frame.path, frame.line, value.type.dtype):
            return value
        return replace(value, private=True)

    def values(old: Iterable[Value], op: Op) -> tuple[Value, ...]:
        frame = op.source.stack[0] if op.source and op.source.stack else None
        return tuple(marked(value, frame) if isinstance(value, Literal) else value for value in old)

    def changed(op: Op) -> Op:
        regions = tuple(replace(r, ops=tuple(map(changed, r.ops)), results=values(r.results, op)) for r in op.regions)
        return replace(op, operands=values(op.operands, op), regions=regions)

    return replace(program, ops=tuple(map(changed, program.ops)))


def private_literals(ops: Iterable[Op]) -> list[Literal]:
    used = (value for op in walk(ops) for part in (op.operands, *(r.results for r in op.regions)) for value in part)
    return list(dict.fromkeys(value for value in used if isinstance(value, Literal) and value.private))


def _is_of_its_type(literal: Literal) -> bool:
    """A limit of its dtype, or an integer for work on bits."""
    size = abs(literal.number)
    if isinstance(size, int):
        return size <= _BITS or size.bit_count() == 1 or (size + 1).bit_count() == 1
    info = jnp.finfo(literal.type.numpy)
    return any(math.isclose(size, float(limit), rel_tol=1e-6) for limit in (info.max, info.tiny, info.eps))


def _magnitude(number: Number | complex, type: Type) -> str:
    """Equal for numbers that this dtype does not tell apart."""
    size = abs(number)
    if type.kind in ("float", "complex") and size <= float(jnp.finfo(type.numpy).max):
        return str(type.numpy.type(size))
    return str(size).removesuffix(".0")


def _functions(path: str) -> list[Function]:
    with suppress(SyntaxError, ValueError):
        return [node for node in ast.walk(ast.parse("".join(linecache.getlines(path)))) if isinstance(node, Function)]
    return []


def _numbers_around(functions: list[Function], line: int) -> list[Number | complex]:
    """Those spelled in the innermost function at this line. Outside it they could be the user's data."""
    around = [node for node in functions if node.lineno <= line <= (node.end_lineno or node.lineno)]
    if not around:
        return []
    numbers = map(_evaluated, ast.walk(max(around, key=lambda node: node.lineno)))
    return [number for number in numbers if number is not None]


def _evaluated(node: ast.AST) -> Any:
    """The value of an expression of numbers alone, such as `2 * np.pi`, or else None."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, int | float | complex) else None
    if isinstance(node, ast.Attribute):
        return _NAMED.get(node.attr)
    if isinstance(node, ast.BinOp | ast.UnaryOp) and type(node.op) in _ARITHMETIC:
        operands = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.operand,)
        with suppress(ArithmeticError, TypeError, ValueError):
            return _ARITHMETIC[type(node.op)](*map(_evaluated, operands))
    return None
