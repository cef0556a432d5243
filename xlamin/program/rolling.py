"""Turns repeats into chains. The program computes the same values, and a chain's body keeps its first repeat's ids."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from xlamin.program.chains import differs_by_repeat, ramp_value
from xlamin.program.edit import renamed
from xlamin.program.graph import (
    BROADCAST,
    CONTROL_FLOW,
    JOIN,
    NTH,
    RAMP,
    ROW,
    SCAN,
    Block,
    Literal,
    Op,
    Program,
    Stage,
    Type,
    Value,
    Var,
    next_id,
    producers,
    reads,
    walk,
)
from xlamin.program.numbers import is_plain
from xlamin.program.prune import needed_ops, prune
from xlamin.program.repeats import Repeats, arguments, find_repeats
from xlamin.program.size import SHORT_CHAIN, written_weight

_TRIMS = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0))  # repeats left out at each end, where values often flow otherwise
_MOST_ATTEMPTS = 32  # in one block, since each takes a walk through it
_LEAST_UNCHAINED = 8  # repeats that pass nothing on: fewer, such as the parts of a stack, read better written out
_INDEX = Type((), "int32")


@lru_cache(maxsize=2)  # several baselines ask, and it takes seconds on thousands of ops
def rolled(program: Program) -> Program:
    """Returns the program with its loops as chains, and then the loops within those."""
    if program.twins:
        return program
    ids = itertools.count(max(next_id(program), *(op.stage.id + 1 for op in walk(program.ops))))
    body = _rolled_block(program.body, ids)
    return program if body.ops == program.ops else prune(replace(program, ops=body.ops, outputs=body.results))


def _rolled_block(block: Block, ids: Iterator[int]) -> Block:
    tried: set[tuple[int, int]] = set()
    found = find_repeats(block.ops)
    for _ in range(_MOST_ATTEMPTS):
        left = [each for each in found if (block.ops[each.start].id, each.period) not in tried][:_MOST_ATTEMPTS]
        if not left:
            break
        # The earliest of the best, because a gradient's loop reads the rows of an earlier one.
        first = min(each for k, each in enumerate(left) if not any(map(each.overlaps, left[:k])))
        tried.add((block.ops[first.start].id, first.period))
        if loop := _best_loop(block, first, ids):
            block = _in_place(block, loop, ids)
            found = find_repeats(block.ops)

    def entered(op: Op) -> Op:
        return replace(op, regions=tuple(_rolled_block(region, ids) for region in op.regions))

    return replace(block, ops=tuple(entered(op) if op.name in CONTROL_FLOW else op for op in block.ops))


class _Irregular(Exception):
    """Values do not flow alike in each repeat."""


class _Place(NamedTuple):
    """Locates a value within a repeat."""

    op: int
    result: int


class _Carry(NamedTuple):
    """Describes a carried value: the one at `place`, as many repeats ago as there are `firsts`.

    The `firsts` stand for it in the first repeats.
    """

    place: _Place
    firsts: tuple[Value, ...]


class _Loop:
    """Holds a stretch of whole repeats, and builds the one body that computes any of them."""

    def __init__(self, block: Block, repeats: Repeats, ids: Iterator[int]) -> None:
        self.start, self.period, self.count, self.ids = repeats.start, repeats.period, repeats.count, ids
        self.end = self.start + self.count * self.period
        self.ops = block.ops[self.start : self.end]
        self.earlier = producers(op for op in block.ops[: self.start] if op.name == ROW)
        self.origins: dict[Value, tuple[int, _Place]] = {
            var: (k // self.period, _Place(k % self.period, j))
            for k, op in enumerate(self.ops)
            for j, var in enumerate(op.results)
        }
        self.carries: dict[_Carry, Var] = {}
        self.differing: dict[tuple[Value, ...], Op] = {}
        merged = [self._merged(self.ops[k :: self.period]) for k in range(self.period)]
        self.body = self._with_rows([*self.differing.values(), *merged])

    @property
    def is_worth_rolling(self) -> bool:
        is_smaller = 1 + SHORT_CHAIN * written_weight(self.body) < written_weight(self.ops)
        return is_smaller and (bool(self.carries) or self.count >= _LEAST_UNCHAINED)

    @property
    def picks_stray_rows(self) -> bool:
        """Returns whether the body picks an earlier chain's rows from a list, rather than stepping through them.

        Its count could then not change together with that chain's.
        """
        return any(value in self.earlier for op in self.body if op.name == NTH for value in op.operands)

    def value(self, place: _Place, repeat: int) -> Var:
        return self.ops[repeat * self.period + place.op].results[place.result]

    def _merged(self, copies: Sequence[Op]) -> Op:
        op = copies[0]
        taken = [self._argument(values, op) for values in zip(*map(arguments, copies))]
        n = len(op.operands)
        op = replace(renamed(op, dict(zip(arguments(op)[n:], taken[n:]))), operands=tuple(taken[:n]))
        if all(each.attrs == op.attrs for each in copies):
            return op
        if set(op.ints("strides")) != {1}:
            raise _Irregular
        starts = zip(*(each.ints("start_indices") for each in copies))
        indices = [self._argument(tuple(Literal(str(k), _INDEX) for k in axis), op) for axis in starts]
        moving = replace(op, name="stablehlo.dynamic_slice", operands=(*op.operands, *indices), attrs=())
        return moving.with_attrs(slice_sizes=op.type.shape)

    def _with_rows(self, ops: Sequence[Op]) -> tuple[Op, ...]:
        """Returns the ops with each `x[i]` as one `row` op, and with the ops that differ by repeat first."""
        made, own = producers(ops), {*self.carries.values(), *(var for op in ops for var in op.results)}

        def as_row(op: Op) -> Op:
            taken = made.get(op.operands[0]) if op.kind == "reshape" else None
            if not taken or taken.kind != "dynamic_slice" or len(taken.operands) < 2:
                return op
            array, ramp = taken.operands[0], made.get(taken.operands[1])
            is_row = op.type.shape == array.type.shape[1:] and taken.type.shape == (1, *op.type.shape)
            if not is_row or array in own or not ramp or ramp.name != RAMP:
                return op
            start, step = (int(value.text) for value in ramp.operands if isinstance(value, Literal))
            rows = range(array.type.shape[0])
            if start not in rows or start + step * (self.count - 1) not in rows:
                return op
            start = start if step > 0 else start - len(rows)
            return replace(op, name=ROW, operands=(array,)).with_attrs(start=start, step=step)

        return tuple(sorted(map(as_row, ops), key=lambda op: not op.is_python))

    def _argument(self, values: tuple[Value, ...], reader: Op) -> Value:
        """Returns what stands in the body for these values, one from each repeat."""
        if values[-1] in self.origins:
            repeat, place = self.origins[values[-1]]
            lag = self.count - 1 - repeat
            follows = all(value == self.value(place, k) for k, value in enumerate(values[lag:]))
            if not follows or 2 * lag > self.count or any(value in self.origins for value in values[:lag]):
                raise _Irregular
            return self.carried(_Carry(place, values[:lag]))
        if any(value in self.origins for value in values):
            raise _Irregular
        if len(set(values)) == 1:
            return values[0]
        if values not in self.differing:
            op = Op(NTH, values, (Var(next(self.ids), values[0].type),), reader.stage, source=reader.source)
            self.differing[values] = _as_ramp(op) or self._as_row(op) or op
        return self.differing[values].results[0]

    def carried(self, carry: _Carry) -> Var:
        if not carry.firsts:
            return self.value(carry.place, 0)
        if carry not in self.carries:
            self.carried(_Carry(carry.place, carry.firsts[1:]))
            self.carries[carry] = Var(next(self.ids), carry.firsts[0].type)
        return self.carries[carry]

    def _as_row(self, nth: Op) -> Op | None:
        rows = [self.earlier[value] for value in nth.operands if value in self.earlier]
        if len(rows) < self.count or len({row.operands for row in rows}) > 1 or any(map(differs_by_repeat, rows)):
            return None
        length = rows[0].operands[0].type.shape[0]
        numbers = [row.integer("start") % length for row in rows]
        step = numbers[1] - numbers[0]
        if not step or numbers != [numbers[0] + step * i for i in range(self.count)]:
            return None
        start = numbers[0] if step > 0 else numbers[0] - length
        return replace(nth, name=ROW, operands=rows[0].operands).with_attrs(start=start, step=step)


def _as_ramp(nth: Op) -> Op | None:
    literals = [value for value in nth.operands if isinstance(value, Literal)]
    if len(literals) < len(nth.operands) or nth.type.kind not in ("int", "uint", "float"):
        return None
    first, dtype = literals[0], nth.type.dtype
    rise = (float(literals[-1].text) - float(first.text)) / (len(literals) - 1)
    if not math.isfinite(rise) or (nth.type.kind == "uint" and rise < 0):
        return None
    step = Literal.of(float(f"{rise:.6g}") if nth.type.kind == "float" else rise, dtype)
    step = replace(step, private=first.private)
    fits = all(ramp_value(first, step, i).text == value.text for i, value in enumerate(literals))
    step = replace(step, private=any(each.private for each in literals) and not is_plain(step.number))
    return replace(nth, name=RAMP, operands=(first, step)) if fits else None


def _best_loop(block: Block, repeats: Repeats, ids: Iterator[int]) -> _Loop | None:
    start, period, best = _narrowest_start(block.ops, repeats), repeats.period, None
    for before, after in _TRIMS:
        trimmed = Repeats(start + before * period, repeats.end - after * period, period)
        with suppress(_Irregular):
            if trimmed.count > SHORT_CHAIN and (loop := _Loop(block, trimmed, ids)).is_worth_rolling:
                if not loop.picks_stray_rows:
                    return loop
                best = best or loop
    return best


def _narrowest_start(ops: Sequence[Op], repeats: Repeats) -> int:
    """Returns the start across which the fewest values are carried, of those that lose no repeat.

    A start between two stages is preferred to any within one.
    """
    spare, period = (repeats.end - repeats.start) % repeats.period, repeats.period
    window = ops[repeats.start : repeats.start + 3 * period]
    last_read = {var: k for k, op in enumerate(window) for var in reads(op)}
    changes = [0] * (len(window) + 1)
    for k, op in enumerate(window):
        for var in op.results:
            changes[k + 1] += 1
            changes[last_read.get(var, k) + 1] -= 1
    crossing = list(itertools.accumulate(changes))

    def cost(offset: int) -> tuple[bool, int]:
        k = period + offset
        return window[k].stage.id == window[k - 1].stage.id, crossing[k]

    return repeats.start + min(range(spare + 1), key=cost)


def _in_place(block: Block, loop: _Loop, ids: Iterator[int]) -> Block:
    """Returns the block with a chain in the place of the loop's repeats."""
    stacks: dict[_Place, Var] = {}

    def stack_of(place: _Place) -> Var:
        row = loop.value(place, 0).type
        return stacks.setdefault(place, Var(next(ids), row.shaped((loop.count, *row.shape))))

    later = needed_ops(_with_joins(block.ops[loop.end :], loop, stack_of, ids), block.results)
    wanted: dict[_Place, dict[int, Value]] = defaultdict(dict)
    for value in [*(var for op in later for var in reads(op)), *block.results]:
        if value in loop.origins:
            repeat, place = loop.origins[value]
            wanted[place][repeat] = value
    lasts = {(carry.place, loop.count - len(carry.firsts)): carry for carry in loop.carries}
    rows, names = [], dict[Value, Value]()
    for place, values in wanted.items():
        if any((place, repeat) not in lasts for repeat in values):
            for repeat, value in values.items():
                names[value] = row = Var(next(ids), value.type) if repeat == 0 else loop.value(place, repeat)
                maker = loop.ops[place.op]
                op = Op(ROW, (stack_of(place),), (row,), maker.stage, source=maker.source)
                rows.append(op.with_attrs(start=repeat if 2 * repeat < loop.count else repeat - loop.count, step=0))
    finals = {carry: loop.value(*where) for where, carry in lasts.items() if loop.value(*where) not in names}
    results = [finals.get(carry) or Var(next(ids), param.type) for carry, param in loop.carries.items()]
    following = [loop.carried(_Carry(carry.place, carry.firsts[1:])) for carry in loop.carries]
    body = Block(tuple(loop.carries.values()), loop.body, (*following, *(loop.value(place, 0) for place in stacks)))
    first, last = loop.ops[0], loop.ops[-1]
    stage = first.stage if first.stage.id == last.stage.id else Stage(next(ids), "loop", is_loop=True)
    firsts = tuple(carry.firsts[0] for carry in loop.carries)
    chain = Op(SCAN, firsts, (*results, *stacks.values()), stage, regions=(body,), source=last.source)
    chain = chain.with_attrs(length=loop.count, carries=len(results), chain="true")
    rows = rows if stage.is_loop else [replace(op, stage=stage) for op in rows]
    ops = (*block.ops[: loop.start], chain, *rows, *(renamed(op, names) for op in later))
    return Block(block.params, ops, tuple(names.get(value, value) for value in block.results))


def _with_joins(ops: Sequence[Op], loop: _Loop, stack_of: Callable[[_Place], Var], ids: Iterator[int]) -> list[Op]:
    """Returns the ops after the loop, with a `join` where a concatenation takes one value from every repeat in turn."""
    made = producers(ops)

    def parts(op: Op) -> Iterator[Value]:  # JAX concatenates a long list in groups
        for value in op.operands:
            inner = made.get(value)
            yield from parts(inner) if inner and (inner.name, inner.attrs) == (op.name, op.attrs) else [value]

    def origin(part: Value, axis: int) -> tuple[int, _Place] | None:
        op, rank = made.get(part), len(part.type.shape)
        if (
            op
            and op.name == BROADCAST
            and op.ints("broadcast_dimensions") == tuple(k for k in range(rank) if k != axis)
        ):
            shape = op.operands[0].type.shape
            part = op.operands[0] if part.type.shape == (*shape[:axis], 1, *shape[axis:]) else part
        return loop.origins.get(part)

    def joined(op: Op) -> list[Op]:
        axis, values = op.integer("dimension"), list(parts(op))
        origins = [origin(value, axis) for value in values]
        for k, first in enumerate(origins):
            if first and first[0] == 0 and origins[k : k + loop.count] == [(i, first[1]) for i in range(loop.count)]:
                join = replace(op, name=JOIN, operands=(stack_of(first[1]),))
                if len(values) == loop.count:
                    return [join]
                shape = list(values[k].type.shape)
                shape[axis] *= loop.count
                values[k : k + loop.count] = [whole := Var(next(ids), op.type.shaped(shape))]
                return [replace(join, results=(whole,)), replace(op, operands=tuple(values))]
        return [op]

    return [new for op in ops for new in (joined(op) if op.kind == "concatenate" else [op])]
