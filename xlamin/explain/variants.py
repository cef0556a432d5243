"""Finds where the fault stops, by trying the reduced program with another dtype, size or flag.

An edge hints at a threshold in XLA.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from xlamin.baselines.base import Baseline
from xlamin.measure.bench import Bench
from xlamin.policy import WORTH_REPORTING
from xlamin.program.axes.resizing import with_length
from xlamin.program.axes.ties import Axis, size_of
from xlamin.program.edit import map_ops, map_values
from xlamin.program.graph import Literal, Program, Type, Value, Var, needs_x64, variables, walk
from xlamin.program.text import is_valid
from xlamin.search.passes.shapes import free_axes
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Gap, Holds, Rejected

_OTHER_DTYPES = {"float32": "float64", "float64": "float32", "bfloat16": "float32", "float16": "float32"}
_FLAGS = ("is_stable", "unique_indices", "indices_are_sorted")  # turning one off keeps the program right
_MOST_AXES = 3
_LONGEST_BISECTED = 64  # a longer stretch costs many trials, and its edge is seldom sharp


class Variant(Struct, frozen=True):
    change: str  # in our words
    shows: bool
    ratio: float | None = None


@dataclass(frozen=True)
class Variants:
    bench: Bench
    criterion: Criterion[Any]  # asks whether there is anything to report
    baseline: Baseline
    program: Program

    def measured(self) -> Iterator[Variant]:
        """Yields the variants that get a clear verdict.

        There are none if an input holds the user's own data, which fits no other shape or dtype.
        """
        if any(each.key for each in self.program.inputs):
            return
        for axes in sorted(free_axes(self.program), key=lambda axes: max(map(size_of, axes)))[:_MOST_AXES]:
            yield from self._lengths(axes)
        dtypes = dict.fromkeys(var.type.dtype for var in variables(self.program))
        for old in [dtype for dtype in dtypes if dtype in _OTHER_DTYPES][:1]:
            new = _OTHER_DTYPES[old]
            yield from filter(None, [self._tried(f"{new} in place of {old}", _retyped(self.program, old, new))])
        for flag in (flag for flag in _FLAGS if any(op.flag(flag) for op in walk(self.program.ops))):
            yield from filter(None, [self._tried(f"`{flag}=False`", _without_flag(self.program, flag))])

    def _lengths(self, axes: set[Axis]) -> Iterator[Variant]:
        length = max(map(size_of, axes))

        def at(other: int) -> Variant | None:
            return self._tried(f"{other} in place of the dimension {length}", with_length(self.program, axes, other))

        if length > 1:
            for other in (length // 2, 2 * length):
                if (found := at(other)) and not found.shows and abs(other - length) <= _LONGEST_BISECTED:
                    yield from edge(length, other, found, at)
                elif found:
                    yield found

    def _tried(self, change: str, program: Program | None) -> Variant | None:
        if not (program and is_valid(program) and (comparison := self.baseline.apply(program))):
            return None
        bench, setup = self.bench, self.bench.setup
        bench.use(msgspec.structs.replace(setup, x64=setup.x64 or needs_x64(program)))
        try:
            verdict = self.criterion.check(bench, bench.lift(comparison), Effort.QUICK)
        finally:
            bench.use(setup)
        if not isinstance(verdict, Holds | Rejected) or not verdict.seen:
            return None
        if isinstance(verdict, Rejected) and not self._is_fine(verdict):
            return None
        return Variant(change, isinstance(verdict, Holds), verdict.seen.ratio and round(verdict.seen.ratio, 2))

    def _is_fine(self, verdict: Rejected[Any]) -> bool:
        """Returns whether a rejection shows that the symptom is gone.

        A ratio that was turned down for its small gap, or for its values, says nothing either way.
        """
        return verdict.is_absent and not (isinstance(verdict.seen, Gap) and (verdict.seen.ratio or 0) > WORTH_REPORTING)


def edge(bad: int, good: int, at_good: Variant, at: Callable[[int], Variant | None]) -> list[Variant]:
    """Bisects between two lengths, and returns the nearest variants on either side of where the symptom ends.

    The faulty one is left out if it is still `bad`, which the caller knows.
    """
    at_bad = None
    while abs(bad - good) > 1 and (found := at(middle := (bad + good) // 2)):
        if found.shows:
            bad, at_bad = middle, found
        else:
            good, at_good = middle, found
    return [at_bad, at_good] if at_bad else [at_good]


def _retyped(program: Program, old: str, new: str) -> Program:
    def retyped(value: Value) -> Value:
        if value.type.dtype != old:
            return value
        return Var(value.id, Type(value.type.shape, new)) if isinstance(value, Var) else Literal.of(value.number, new)

    return map_values(program, retyped)


def _without_flag(program: Program, flag: str) -> Program:
    return map_ops(program, lambda op: [op.with_attrs(**{flag: "false"}) if op.flag(flag) else op])
