"""Writes small pieces of Python text."""

import ast
import math
from collections.abc import Iterable
from functools import lru_cache

from xlamin.lift.names import PLACEHOLDER
from xlamin.program.graph import Literal

LINE_LENGTH = 110
_MOST_REMEMBERED = 20_000


def dtype(name: str) -> str:
    return "bool" if name == "bool" else f"jnp.{name}"


def number(value: bool | int | float | complex) -> str:
    if isinstance(value, complex):
        return f"complex({number(value.real)}, {number(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"np.{abs(value)}" if math.copysign(1, value) > 0 else f"-np.{abs(value)}"
    return repr(value)


def typed(literal: Literal) -> str:
    """Returns the literal as a NumPy scalar of its own dtype. `jnp.float32(1)` would cost eager JAX a transfer."""
    text = number(literal.number)
    if literal.type.kind == "bool":
        return f"np.{text}_"
    if literal.type.numpy.isbuiltin == 1:
        return f"np.{literal.type.dtype}({text})"
    return f"np.array({text}, {dtype(literal.type.dtype)})"


def sequence(items: Iterable[str]) -> str:
    items = list(items)
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def packed(items: Iterable[str]) -> str:
    """Returns the text for no items as None, for one as itself, and for more as a tuple."""
    items = list(items)
    return items[0] if len(items) == 1 else sequence(items) if items else "None"


def call(function: str, *arguments: object, **keywords: object) -> str:
    """Returns the text of a call, without the keywords that are None."""
    named = (f"{name}={value}" for name, value in keywords.items() if value is not None)
    return f"{function}({', '.join([*map(str, arguments), *named])})"


def tidy(expression: str) -> str:
    """Returns the expression without needless parentheses. Those alike but for variables are parsed once."""
    variables = iter(PLACEHOLDER.findall(expression))
    return PLACEHOLDER.sub(lambda _: next(variables), _tidied(PLACEHOLDER.sub("_v0_", expression)))


@lru_cache(maxsize=_MOST_REMEMBERED)
def _tidied(expression: str) -> str:
    return ast.unparse(ast.parse(expression, mode="eval")).replace("lambda :", "lambda:").replace("'", '"')


def bare(expression: str) -> str:
    """Returns a tuple without its parentheses, as it stands after `return` or before `=`."""
    parsed = ast.parse(expression, mode="eval").body if expression.startswith("(") else None
    return expression[1:-1] if isinstance(parsed, ast.Tuple) and len(parsed.elts) > 1 else expression


def wrapped(line: str) -> str:
    """Returns the line, broken at its outermost commas within brackets if it is too long."""
    indent, pieces = " " * (len(line) - len(line.lstrip()) + 4), []
    depth = 0
    while len(line) > LINE_LENGTH:
        breaks, level = [], depth
        for position, character in enumerate(line[:LINE_LENGTH]):
            level += (character in "([") - (character in ")]")
            if character == "," and level > 0 and line[position + 1 : position + 2] == " " and position > 30:
                breaks.append((-level, position))
        if not breaks:
            break
        level, position = max(breaks)
        pieces.append(line[: position + 1])
        line, depth = indent + line[position + 2 :], -level
    return "\n".join([*pieces, line])
