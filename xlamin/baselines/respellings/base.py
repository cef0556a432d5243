"""Defines a rule: a test of an op, and what gives the same values in its place."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from xlamin.baselines.helper_source import source_of
from xlamin.lift.rules import new_module
from xlamin.lift.rules.helpers import HELPER
from xlamin.lift.writer import Writer
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_ops, renamed, slice_for
from xlamin.program.graph import Block, Op, Program, Type, Value, Var, next_id, producers, reads, walk

MOST_TAPS = 256  # of a window that a rule writes out: each is a few ops to compile
_FIRST_INNER_ID = 10**9  # past those of any Program. `Call.ops` gives such variables their real ids


class Replacement(Protocol):
    def ops(self, op: Op, ids: Iterator[int]) -> list[Op]:
        """Returns the ops that take the op's place. `ids` are free for new values."""


def with_replacements(program: Program, replacements: Iterable[tuple[Op, Replacement]]) -> Comparison | None:
    """Compares the program with a copy in which these ops are replaced, and what only they needed is gone."""
    ids = itertools.count(next_id(program))
    new = {op.id: replacement.ops(op, ids) for op, replacement in replacements}
    if not new or program.twins:
        return None
    other = map_ops(program, lambda op: new.get(op.id, [op]))
    return Comparison(program, "jit", other=slice_for(other, program.outputs))


class DropIn(NamedTuple):
    """Holds a helper that equals a function of JAX's on any arguments, so that a patch may call it instead."""

    stands_for: str
    helper: Callable[..., Any]
    cause: str  # what is slow about that function, and why


@dataclass(frozen=True)
class Call:
    """Describes the call that takes an op's place. The function's source goes into repros, so it must stand alone."""

    function: Callable[..., Any]
    operands: tuple[Value, ...]
    results: tuple[Var, ...]
    keywords: Mapping[str, object] = field(default_factory=dict)  # each is written with `repr`
    drop_in: DropIn | None = None
    on_host: bool = False  # it computes with NumPy, so it cannot be traced
    inner: Op | None = None  # the op that the function takes first, as a function of its variables
    within: "Call | None" = None  # takes the place of `inner` in turn

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def source(self) -> str:
        return source_of(self.function)

    def ops(self, op: Op, ids: Iterator[int]) -> list[Op]:
        keywords = ", ".join(f"{name}={value!r}" for name, value in self.keywords.items())
        regions = (self._region(self.inner, ids),) if self.inner else ()
        call = replace(op, name=HELPER, operands=self.operands, results=self.results, attrs=(), regions=regions)
        return [
            call.with_attrs(name=self.name, source=self.source, keywords=keywords, on_host=str(self.on_host).lower())
        ]

    def _region(self, inner: Op, ids: Iterator[int]) -> Block:
        fresh = {var: Var(next(ids), var.type) for var in (*arrays_of(inner), *inner.results)}
        ops = self.within.ops(inner, ids) if self.within else [inner]
        params, results = (tuple(fresh[var] for var in each) for each in (arrays_of(inner), inner.results))
        return Block(params, tuple(renamed(each, dict(fresh.items())) for each in ops), results)

    def then(self, rule: "Rule") -> "Call | None":
        """Returns this call with the rule applied to its inner op, if the rule matches that."""
        if self.inner is None:
            return None
        within = rule.match(self.inner, Graph(Program((), (self.inner,), self.inner.results)))
        is_whole = isinstance(within, Call) and within.results == self.inner.results
        return dataclasses.replace(self, within=within) if isinstance(within, Call) and is_whole else None


def arrays_of(op: Op) -> tuple[Var, ...]:
    """Returns the operands that are no literals."""
    return tuple(value for value in op.operands if isinstance(value, Var))


def on_types(op: Op, operands: Sequence[Type], results: Sequence[Type]) -> Op:
    """Returns the op with variables of its own, which have these types. Its literals stay."""
    ids, types = itertools.count(_FIRST_INNER_ID), iter(operands)
    taken = tuple(Var(next(ids), next(types)) if isinstance(value, Var) else value for value in op.operands)
    return replace(op, operands=taken, results=tuple(Var(next(ids), type) for type in results))


@dataclass
class Graph:
    """Answers a rule's questions about the ops around its own."""

    program: Program

    @cached_property
    def made(self) -> dict[Value, Op]:
        return producers(walk(self.program.ops))

    @cached_property
    def used(self) -> set[Value]:
        ops = list(walk(self.program.ops))
        returned = (value for op in ops for region in op.regions for value in region.results)
        return {*self.program.body.results, *returned, *(var for op in ops for var in reads(op))}

    def function_of(self, op: Op) -> str:
        """Returns the name of the JAX function that the lifter recognises in the op, such as "lax.argmax"."""
        iotas = [made for value in op.operands if (made := self.made.get(value)) and made.kind == "iota"]
        writer = Writer(new_module(x64=True), [*iotas, op], [var for var in op.results if var in self.used])
        return writer.statements()[-1].expression.partition("(")[0]


@dataclass(frozen=True)
class Rule:
    name: str
    phrase: str  # follows "with"
    match: Callable[[Op, Graph], Replacement | None]
