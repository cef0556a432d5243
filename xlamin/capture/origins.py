"""Names the function behind a call, finds its line, and says whose code it is."""

import functools
import inspect
import itertools
import linecache
import re
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from xlamin.capture.calls import Call
from xlamin.capture.recording import Function
from xlamin.capture.stacks import callers, calling_place, is_jaxs_file, is_users_code, package_of
from xlamin.program.graph import Frame, Source
from xlamin.program.locations import is_users_file

_LONGEST_LINE = 200
_MOST_EQUATIONS = 500  # read in search of a body's frame


class _Definition(NamedTuple):
    name: str
    path: str
    line: int

    @property
    def is_users(self) -> bool:
        return is_users_file(self.path) and not is_jaxs_file(self.path)


def identify(call: Call) -> tuple[Function, object]:
    """Returns a Function for the call, and a key that is the same when the same line jits the same code again."""
    made = next((place for place in call.jit.stack if place.is_users), None)
    called = calling_place()
    wrapper = package_of(call.jit.stack[0].code.co_filename) if call.jit.stack else None
    code = _code(call.function)
    if call.jit.maker in ("jit", "shard_map"):
        name = _name(call.function)
        defined = _Definition(name, code.co_filename, code.co_firstlineno) if code else None
        if wrapper and not (defined and defined.is_users):  # such as filter_jit, which keeps the function in a static
            own = defined and defined.path
            defined = next(
                (each for each in _definitions(call.jaxpr) if each.name == name and each.path != own), defined
            )
    else:
        defined = _body(call.jaxpr)
        name = defined.name if defined else call.name
    is_users = defined is not None and defined.is_users
    library = None
    if wrapper and not (is_users and call.jit.maker == "jit"):
        library, made = (package_of(defined.path) if defined else None) or wrapper, None
    elif call.jit.maker == "jax":
        library, made = "jax", None
    frames = [place.frame for place in (made, called) if place]
    shown = frames[0] if frames else None
    if defined and is_users and (call.jit.maker == "pmap" or not shown):  # pmap makes its jit at the first call
        shown = Frame(defined.path, name, defined.line, 0, defined.line, 0)
    source = None
    if shown:
        text = linecache.getline(shown.path, shown.line).strip()[:_LONGEST_LINE]
        source = Source(shown.file, shown.line, name, text, tuple(frames))
    jitted_by = wrapper if wrapper and call.jit.maker == "jit" else call.jit.maker
    lambda_code = code if name == "<lambda>" and call.jit.maker == "jit" else None  # two may share a line
    key = name, defined, lambda_code, made or call.jit.stack[:1], call.route
    return Function(name, source, jitted_by=jitted_by, library=library), key


def _unwrapped(function: Any) -> Any:
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return function


def _name(function: Any) -> str:
    inner = _unwrapped(function)
    return getattr(function, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)


def _code(function: Any) -> Any:
    inner = _unwrapped(function)
    return getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)


def _body(jaxpr: Any) -> _Definition | None:
    """Returns the outermost function outside JAX that ran while the jaxpr was traced."""
    return next(_definitions(jaxpr), None)


def _definitions(jaxpr: Any) -> Iterator[_Definition]:
    """Yields the functions outside JAX that the jaxpr came from, outermost first."""
    running = {place.code for place in callers()}
    for each in itertools.islice(_parts(jaxpr), _MOST_EQUATIONS):
        if hasattr(each, "eqns"):
            found = re.fullmatch(r"(.+?) at (.+):(\d+)", each.debug_info.func_src_info or "")
            if found and not is_jaxs_file(found[2]):
                yield _Definition(found[1], found[2], int(found[3]))
        elif each.source_info.traceback:
            for code in reversed(_within_body(each.source_info.traceback.raw_frames()[0])):
                if code not in running:
                    yield _Definition(code.co_name, code.co_filename, code.co_firstlineno)


def _within_body(stack: Iterable[CodeType]) -> list[CodeType]:
    """Returns the frames outside JAX, innermost first, up to the loop or branch that called them."""
    found = []
    for code in stack:
        if is_users_code(code) or package_of(code.co_filename) not in (None, "jax", "xlamin"):
            found.append(code)
        elif found and "/lax/control_flow/" in code.co_filename:
            break
    return found


def _parts(jaxpr: Any) -> Iterator[Any]:
    """Yields the jaxpr, its equations, and then the same for each jaxpr within.

    Of a loop it takes only the body, and of a conditional the true branch first.
    """
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    yield jaxpr
    if len(jaxpr.eqns) > 1 or not any(map(_inner, jaxpr.eqns)):  # a lone loop has only its caller's frames
        yield from jaxpr.eqns
    for equation in jaxpr.eqns:
        for each in _inner(equation):
            yield from _parts(each)
    yield from jaxpr.eqns[:1]


def _inner(equation: Any) -> list[Any]:
    bodies = [equation.params[name] for name in ("body_jaxpr", "jaxpr", "call_jaxpr") if name in equation.params]
    return [*bodies, *reversed(equation.params.get("branches", ()))]
