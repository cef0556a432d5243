"""Compares what two runs leave behind, for an edit outside jit: the numbers they print, and the files they write."""

import math
import re
from collections.abc import Iterator
from itertools import zip_longest

from xlamin.versions.runs import Run

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d[\d,]*\.?\d*(?:e[-+]?\d+)?|\.\d+|nan\b|inf\b)", re.IGNORECASE)
# A number with a unit of time or a rate, or after a word that announces one.
_TIME = re.compile(
    r"[\d.,]+(?:e[-+]?\d+)?\s*(?:[mµun]?s|sec\w*|min\w*|\w*\s*(?:/|per )s\w*)\b|\b\d+:\d\d[\d:.]*"
    r"|(?:time|took|elapsed|duration|seconds)\W{0,4}[\d.]+(?:e[-+]?\d+)?",
    re.IGNORECASE,
)
_CHANGED = "code that may run outside jit has changed"
_ROUNDING = 1e-4  # that a printed number may differ by, beside one in its last digit


def doubts(old: Run, new: Run) -> Iterator[str]:
    """Yields why the code outside jit cannot be taken to give the same."""
    lines = [[line for line in run.printed.splitlines() if _numbers(line)] for run in (old, new)]
    for before, after in zip_longest(*lines, fillvalue=""):
        a, b = _numbers(before), _numbers(after)
        if len(a) != len(b) or not all(map(_is_close, a, b)):
            yield f"{_CHANGED}, and the old run printed {before[:80]!r} where the new printed {after[:80]!r}"
            break
    if sorted(old.written.values()) != sorted(new.written.values()):
        changed = (path for path, _ in old.written.items() ^ new.written.items())
        yield f"{_CHANGED}, and the runs wrote other bytes to {min(changed).rpartition('/')[2]}"
    if not (lines[0] or old.written):
        yield f"{_CHANGED}, and the script prints no number and writes no file to judge that by"


def _numbers(line: str) -> list[str]:
    return [each.replace(",", "") for each in _NUMBER.findall(_TIME.sub("", line))]


def _is_close(a: str, b: str) -> bool:
    decimals = re.fullmatch(r"[-+]?\d*\.(\d+)", a)
    if a == b or re.fullmatch(r"[-+]?\d{1,4}", a):  # a small count is exact
        return a == b
    last_digit = 10.0 ** -len(decimals[1]) if decimals else 0.0
    return math.isclose(float(a), float(b), rel_tol=_ROUNDING, abs_tol=1.01 * last_digit)
