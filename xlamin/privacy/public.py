"""Holds the allow-list: the numbers, names and words that are shown to be public."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache

import jax.numpy as jnp

from xlamin.privacy.jax_and_xla import is_jaxs_function, is_xlas_word, jaxs_numbers
from xlamin.privacy.source_code import SourceCode
from xlamin.program.graph import Frame, Literal, Op, Program, Type, variables, walk
from xlamin.program.numbers import Number, is_plain

_BITS = 32  # an integer up to this is as a rule a shift, a width or an index
_LEAST_DIGITS = 5  # a shorter number of the user's could equal one of JAX's by chance
_NUMBER = r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}(?!\w)|\w+(?:-\w+)*")


class Public:
    """Answers for the programs of one function. Its source is the files that their ops came from, and `files`."""

    def __init__(self, programs: Sequence[Program], files: Iterable[str] = ()) -> None:
        shapes = {var.type.shape for program in programs for var in variables(program)}
        counts = {count for shape in shapes for count in (*shape, math.prod(shape))}
        self._sizes = counts | {count - 1 for count in counts}
        stacks = {op.source.stack for program in programs for op in walk(program.ops) if op.source}
        paths = {*files, *(frame.path for stack in stacks for frame in stack)}
        self._sources = {path: SourceCode(path) for path in paths}
        self._spelled = cache(self._spelled_around)

    def has_name(self, name: str) -> bool:
        """Returns whether it is an identifier in the source, or the name of a function of JAX's."""
        return is_jaxs_function(name) or any(each.has_identifier(name) for each in self._sources.values())

    def has_file(self, path: str) -> bool:
        return path in self._sources and bool(self._sources[path].text)

    def has_literal(self, literal: Literal, op: Op | None) -> bool:
        """Returns whether it is structure, or is spelled in the function that made the op, or in JAX."""
        if self.is_structure(literal.number) or _is_limit(literal):
            return True
        dtype = literal.type.dtype
        magnitude = _magnitude(literal.number, dtype)
        if any(magnitude in self._spelled(frame.path, frame.line, dtype) for frame in _own_frames(op)):
            return True
        # A narrow type has so few values that many of them would equal one of JAX's.
        return literal.type.numpy.itemsize >= 4 and magnitude in _jaxs_magnitudes(dtype)

    def is_structure(self, number: Number | complex) -> bool:
        """Returns whether it is plain, a size or the last index of one, or an integer for work on bits."""
        size = abs(number)
        if is_plain(number) or size in self._sizes:
            return True
        return isinstance(size, int) and (size <= _BITS or size.bit_count() == 1 or (size + 1).bit_count() == 1)

    def has_setting(self, text: str) -> bool:
        """Returns whether each word and number in a value for the compiler is XLA's, structure, or in the source."""
        return all(map(self._has_token, _TOKEN.findall(text)))

    def _has_token(self, token: str) -> bool:
        if any(each.has_word(token) for each in self._sources.values()):
            return True
        if re.fullmatch(_NUMBER, token):
            return self.is_structure(int(token) if token.isdigit() else float(token))
        return token.isascii() and is_xlas_word(token)

    def _spelled_around(self, path: str, line: int, dtype: str) -> set[str]:
        return {_magnitude(number, dtype) for number in self._sources[path].numbers_around(line)}


def _own_frames(op: Op | None) -> list[Frame]:
    """Returns the frame that made the op and, if that is a library's, the user's own line that called it."""
    if not op or not (source := op.source):
        return []
    return [*source.stack[:1], *(each for each in source.stack if (each.file, each.line) == (source.file, source.line))]


@cache
def _jaxs_magnitudes(dtype: str) -> set[str]:
    magnitudes = {_magnitude(number, dtype) for number in jaxs_numbers()}
    return {text for text in magnitudes if len(text.partition("e")[0].replace(".", "").strip("0")) >= _LEAST_DIGITS}


def _is_limit(literal: Literal) -> bool:
    """Returns whether it is the largest or the least value of a floating-point type, or its precision."""
    if literal.type.kind not in ("float", "complex"):
        return False
    info, size = jnp.finfo(literal.type.numpy), abs(literal.number)
    return any(math.isclose(size, float(limit), rel_tol=1e-6) for limit in (info.max, info.tiny, info.eps))


def _magnitude(number: Number | complex, dtype: str) -> str:
    """Returns a text that is equal for numbers that this dtype does not tell apart."""
    size, type = abs(number), Type((), dtype)
    if type.kind in ("float", "complex") and size <= float(jnp.finfo(type.numpy).max):
        return str(type.numpy.type(size))
    return str(size).removesuffix(".0")
