"""Defines a Program: StableHLO with calls inlined, plus stages, source lines and concrete inputs.

Three things differ from StableHLO, so that an edit cannot break them: scalar constants are operands, array constants
are captured inputs, and a counted `while` is one `scan` op. Variable ids are stable across edits.
An unrolled Python loop may be held as a chain: see chains.py.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePath

import jax.numpy as jnp
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from xlamin.program import attributes
from xlamin.program.sharding.mesh import Sharding

SCAN, WHILE, CASE = "xlamin.scan", "stablehlo.while", "stablehlo.case"
SHARD_MAP = "sdy.manual_computation"  # its params and results are one device's blocks
CONTROL_FLOW = (SCAN, WHILE, CASE, SHARD_MAP)
BROADCAST = "stablehlo.broadcast_in_dim"
RAMP, NTH, ROW, JOIN = "xlamin.ramp", "xlamin.nth", "xlamin.row", "xlamin.join"  # only beside a chain


class Type(Struct, frozen=True, array_like=True):
    shape: tuple[int, ...]
    dtype: str  # NumPy's name

    @property
    def numpy(self) -> np.dtype:
        return np.dtype(bool if self.dtype == "bool" else getattr(jnp, self.dtype))

    @property
    def kind(self) -> str:
        """Returns the kind of the dtype: bool, int, uint, float or complex."""
        return re.sub(r"^b(?=float)|\d.*", "", self.dtype)

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.numpy.itemsize

    def shaped(self, shape: Iterable[int]) -> "Type":
        return Type(tuple(shape), self.dtype)


class Var(Struct, frozen=True, array_like=True, tag_field="is", tag="v"):
    id: int
    type: Type


class Literal(Struct, frozen=True, array_like=True, tag_field="is", tag="l", repr_omit_defaults=True):
    text: str
    type: Type
    private: bool = False  # privacy/ could not show it to be public, so no draft spells it

    @classmethod
    def of(cls, number: object, dtype: str) -> "Literal":
        type = Type((), dtype)
        scalar = np.asarray(number).astype(type.numpy)[()]
        shortest = scalar if dtype in ("float16", "float32") else scalar.item()
        is_negative_nan = str(shortest) == "nan" and math.copysign(1, scalar.item()) < 0  # the least in a total order
        return cls("-nan" if is_negative_nan else str(shortest), type)

    @property
    def number(self) -> bool | int | float | complex:
        if self.type.kind == "bool":
            return self.text == "True"
        return {"float": float, "complex": complex}.get(self.type.kind, int)(self.text)


Value = Var | Literal


class Frame(Struct, frozen=True, array_like=True, cache_hash=True):
    """Locates an expression in a source file. Columns count UTF-8 bytes from 0, as Python's `ast` does."""

    path: str
    function: str
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def file(self) -> str:
        return PurePath(self.path).name

    @property
    def span(self) -> tuple[str, int, int, int, int]:
        """Returns what identifies the expression. Python and MLIR name its function differently."""
        return self.path, self.line, self.column, self.end_line, self.end_column

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Source(Struct, frozen=True, array_like=True, cache_hash=True):
    """Holds the user's line behind an op."""

    file: str  # without its folder
    line: int
    function: str
    text: str = ""
    stack: tuple[Frame, ...] = ()  # innermost first

    @property
    def without_stack(self) -> "Source":
        """Returns the source without its stack, which holds local paths. Only this form leaves `.work/`."""
        return replace(self, stack=())

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Stage(Struct, frozen=True, array_like=True):
    """Identifies the unit in which eager JAX would have dispatched an op."""

    id: int
    name: str
    source: Source | None = None
    is_loop: bool = False  # of a chain that is not within one stage, so that its body's stages count
    is_backward: bool = False  # of a derivative's backward pass


class Block(Struct, frozen=True, array_like=True):
    params: tuple[Var, ...]
    ops: tuple["Op", ...]
    results: tuple[Value, ...]


class Op(Struct, frozen=True, array_like=True, cache_hash=True):
    """Holds one operation, with its stage and its source line.

    A scan's operands are its carries, then the arrays it steps through. Its results are carries, then stacks.
    """

    name: str
    operands: tuple[Value, ...]
    results: tuple[Var, ...]
    stage: Stage
    attrs: tuple[tuple[str, str], ...] = ()  # as MLIR prints them, so that unknown ones survive
    regions: tuple[Block, ...] = ()
    source: Source | None = None
    functions: str = ""  # MLIR of the functions that a custom call refers to

    @property
    def kind(self) -> str:
        return self.name.partition(".")[2]

    @property
    def id(self) -> int:
        return self.results[0].id

    @property
    def type(self) -> Type:
        return self.results[0].type

    @property
    def is_splat(self) -> bool:
        return self.name == BROADCAST and isinstance(self.operands[0], Literal)

    @property
    def carries(self) -> int:
        return self.integer("carries") if self.name == SCAN else len(self.operands)

    @property
    def is_chain(self) -> bool:
        return self.name == SCAN and self.flag("chain")

    @property
    def is_python(self) -> bool:
        """Returns whether the op only picks a constant or a variable, so nothing is dispatched or compiled for it."""
        return self.name in (RAMP, NTH, ROW)

    def attr(self, name: str) -> str:
        return dict(self.attrs).get(name, "")

    def flag(self, name: str) -> bool:
        return self.attr(name) == "true"

    def enum(self, name: str) -> str:
        return attributes.enum(self.attr(name))

    def integer(self, name: str) -> int:
        return attributes.integer(self.attr(name))

    def ints(self, name: str) -> tuple[int, ...]:
        """Returns an attribute such as `array<i64: 1, 2>` or `dense<[[1, 2]]> : tensor<1x2xi64>` as a flat tuple."""
        return attributes.integers(self.attr(name))

    def fields(self, name: str) -> dict[str, tuple[int, ...]]:
        """Returns the fields of an attribute such as `#stablehlo.dot<lhs_contracting_dimensions = [1]>`."""
        return attributes.fields(self.attr(name))

    def with_attrs(self, **changes: int | Iterable[int] | str) -> "Op":
        spelled = {name: _spell(value) for name, value in changes.items()}
        return replace(self, attrs=tuple(sorted((dict(self.attrs) | spelled).items())))


def _spell(value: int | Iterable[int] | str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value} : i64"
    numbers = ", ".join(map(str, value))
    return f"array<i64: {numbers}>" if numbers else "array<i64>"


class Input(Struct, frozen=True):
    """Describes an input array: the user's own data under `key`, or else seeded random values from `low` to `high`."""

    var: Var
    name: str
    low: int | float
    high: int | float
    key: str | None = None
    captured: bool = False  # closed over, where the others are arguments
    donated: bool = False
    sharding: Sharding | None = None
    cycle: tuple[str, ...] = ()  # plain values such as "nan", repeated in place of the seeded ones


class Program(Struct, frozen=True):
    inputs: tuple[Input, ...]
    ops: tuple[Op, ...]
    outputs: tuple[Value, ...]
    twins: tuple[Value, ...] = ()  # with --against: each output as the other function computes it

    @property
    def body(self) -> Block:
        return Block(tuple(each.var for each in self.inputs), self.ops, self.outputs + self.twins)


def walk(ops: Iterable[Op], within: tuple[str, ...] | None = None) -> Iterator[Op]:
    """Yields every op, each after the ops of its regions. `within` names the only ops to enter."""
    for op in ops:
        if within is None or op.name in within:
            for region in op.regions:
                yield from walk(region.ops, within)
        yield op


def stages(ops: Iterable[Op]) -> list[tuple[Op, ...]]:
    return [tuple(run) for _, run in groupby(ops, key=lambda op: op.stage.id)]


def stage_count(ops: Iterable[Op]) -> int:
    """Returns how many stages run. Those of a chain's body count once for each repeat."""
    return sum(
        run[0].integer("length") * stage_count(run[0].regions[0].ops) if run[0].stage.is_loop else 1
        for run in stages(op for op in ops if not op.is_python)
    )


def reads(op: Op) -> list[Var]:
    """Returns the variables that an op takes from outside itself, including those that its regions close over."""
    found = [value for value in op.operands if isinstance(value, Var)]
    return found + [var for region in op.regions for var in free_vars(region)]


def free_vars(block: Block) -> list[Var]:
    defined = {*block.params, *(result for op in block.ops for result in op.results)}
    used = [var for op in block.ops for var in reads(op)] + [v for v in block.results if isinstance(v, Var)]
    return [var for var in dict.fromkeys(used) if var not in defined]


def producers(ops: Iterable[Op]) -> dict[Value, Op]:
    return {result: op for op in ops for result in op.results}


def variables(program: Program) -> Iterator[Var]:
    yield from program.body.params
    for op in walk(program.ops):
        yield from op.results
        yield from (param for region in op.regions for param in region.params)


def needs_x64(program: Program) -> bool:
    return any(var.type.dtype in ("float64", "int64", "uint64", "complex128") for var in variables(program))


def next_id(program: Program) -> int:
    return 1 + max((var.id for var in variables(program)), default=0)
