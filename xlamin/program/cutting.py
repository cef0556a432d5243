"""Cuts some ops out of a program, however deep in its loops and branches they lie, and makes a program of them."""

import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from xlamin.program.edit import StandIns, keep_ops, renamed
from xlamin.program.graph import (
    CASE,
    SCAN,
    WHILE,
    Block,
    Input,
    Op,
    Program,
    Value,
    Var,
    free_vars,
    next_id,
    producers,
    reads,
    walk,
)
from xlamin.program.prune import prune
from xlamin.program.size import op_count, written_weight
from xlamin.program.values import seeded

_ENTERED = SCAN, WHILE, CASE
_FEW_OPS = 100  # the search is quicker from here on than another round of halving
_MOST_KEPT = 0.8  # of the ops, for a window to be worth a trial


class Place(NamedTuple):
    """Stands for a block of a program, with the loops and branches around it, the outermost first."""

    block: Block
    around: tuple[Op, ...] = ()

    @property
    def loop(self) -> Op | None:
        """Returns the innermost loop."""
        return next((op for op in reversed(self.around) if op.name != CASE), None)


def places(program: Program) -> Iterator[Place]:
    """Yields each block from which ops can be cut, the outer ones first."""
    found = [Place(program.body)]
    for place in found:
        yield place
        for op in place.block.ops:
            if op.name in _ENTERED and not op.is_chain:
                found += (Place(region, (*place.around, op)) for region in op.regions)


def place_of(program: Program, id: int) -> Place | None:
    return next((place for place in places(program) if any(op.id == id for op in place.block.ops)), None)


def neighbourhood(ops: Sequence[Op], ids: Container[int], steps: int = 0) -> set[Op]:
    """Returns the ops with these ids, and those within some steps of them, before or after.

    Ops that lie between two of them count too: XLA drops the metadata of some that it fuses.
    """
    found = {op for op in ops if op.id in ids}
    after, before = {var for op in found for var in op.results}, {var for op in found for var in reads(op)}
    for op in ops:
        after.update(op.results if after.intersection(reads(op)) else ())
    for op in reversed(ops):
        before.update(reads(op) if before.intersection(op.results) else ())
    found |= {op for op in ops if after.intersection(op.results) and before.intersection(op.results)}
    for _ in range(steps):
        made, read = {var for op in found for var in op.results}, {var for op in found for var in reads(op)}
        found |= {op for op in ops if made.intersection(reads(op)) or read.intersection(op.results)}
    return found


def cut_out(program: Program, place: Place, kept: Container[Op], stand_ins: StandIns) -> Program:
    """Returns these ops of a block as a program of their own. What they read from other ops becomes inputs."""
    outer = (program.body, *(region for op in place.around for region in op.regions)) if place.around else ()
    expanding = [op for block in outer if block is not place.block for op in block.ops if _expands(op)]
    ops = (*expanding, *place.block.ops)
    chosen, read = set[Op](), set[Var]()
    for op in reversed(ops):
        if op in kept or (_expands(op) and op.results[0] in read):
            chosen.add(op)
            read.update(reads(op))
    own, made = {each.var for each in program.inputs}, producers(walk(program.ops))
    unknown = [var for var in free_vars(Block((), ops, place.block.results)) if var not in own]
    inputs = stand_ins([(var, made.get(var) or place.around[-1]) for var in unknown if var in read])
    return keep_ops(Program((*program.inputs, *inputs), ops, place.block.results), chosen, stand_ins)


def _expands(op: Op) -> bool:
    """Returns whether the op is an iota, a splat or a broadcast that enlarges its operand.

    XLA never stores what such an op gives, so an input in its place would cost more.
    """
    is_larger = op.kind == "broadcast_in_dim" and op.type.bytes > op.operands[0].type.bytes
    return is_larger or op.kind == "iota" or op.is_splat


def in_loop(cut: Program, loop: Op, trips: int) -> Program | None:
    """Returns the cut as the body of a short loop, which takes the id of the loop that it was cut from.

    Its ops must still differ from trip to trip, or XLA would move them out. So an input that differed takes the last
    trip's output where the types allow, and where none does, the largest takes a new row in each trip.
    """
    changing = _changing(loop)
    varying = sorted((each.var for each in cut.inputs if each.var in changing), key=lambda var: -var.type.bytes)
    if not varying:
        return None
    carried: dict[Value, Var] = {}
    for output in cut.outputs:
        if fed := next((var for var in varying if var.type == output.type and var not in carried.values()), None):
            carried[output] = fed
    stacked, stepped = [each for each in cut.outputs if each not in carried], [] if carried else varying[:1]
    ids = itertools.count(max(next_id(cut), next_id(Program((), (loop,), loop.results))))
    params = {var: Var(next(ids), var.type) for var in (*carried.values(), *stepped)}
    rows = {var: Var(next(ids), var.type.shaped((trips, *var.type.shape))) for var in stepped}
    types = [*(each.type for each in carried), *(each.type.shaped((trips, *each.type.shape)) for each in stacked)]
    results = tuple(map(Var, itertools.chain([loop.id], ids), types))
    ops = tuple(renamed(op, dict(params.items())) for op in cut.ops)
    body = Block(tuple(params.values()), ops, (*carried, *stacked))
    scan = Op(SCAN, (*carried.values(), *rows.values()), results, loop.stage, regions=(body,), source=loop.source)

    def stepped_through(each: Input) -> Input:
        if each.var not in rows:
            return each
        return replace(seeded(each) if each.key else each, var=rows[each.var])

    scan = scan.with_attrs(length=trips, carries=len(carried))
    return prune(Program(tuple(map(stepped_through, cut.inputs)), (scan,), results))


def _changing(loop: Op) -> set[Var]:
    """Returns the values within a loop that may differ from trip to trip."""
    found = {var for op in walk([loop]) for region in op.regions for var in region.params}
    for op in walk([loop]):
        found.update(op.results if found.intersection(reads(op)) else ())
    return found


def narrowed(
    program: Program, shows: Callable[[Program], bool], stand_ins: Callable[[Program], StandIns]
) -> Iterator[Program]:
    """Yields ever smaller windows of the program in which a symptom still `shows`.

    It serves the symptoms that no profile points at. Each round tries a few windows and keeps one, so the work is that
    of a few trials of the whole, however large it is.
    """
    while op_count(program) > _FEW_OPS:
        cuts = (cut_out(program, place, ops, stand_ins(program)) for place, ops in _windows(program))
        if not (smaller := next((cut for cut in cuts if cut.outputs and shows(cut)), None)):
            return
        yield (program := smaller)


def _windows(program: Program) -> Iterator[tuple[Place, set[Op]]]:
    """Yields the two halves of the ops, the middle half, and then the regions of an op that outweighs all others."""
    top = Place(program.body)
    weights = [written_weight([op]) for op in program.ops]
    total, ends = sum(weights), list(itertools.accumulate(weights))
    heaviest = program.ops[weights.index(max(weights))]
    spans = [(0, total / 2), (total / 2, total), (total / 4, 3 * total / 4)]
    windows = [
        tuple(op for op, weight, end in zip(program.ops, weights, ends) if low <= end - weight / 2 < high)
        for low, high in spans
    ]
    if 2 * max(weights) > total:
        windows = [tuple(op for op in program.ops if op is not heaviest), (heaviest,)]
    yield from ((top, set(ops)) for ops in dict.fromkeys(windows) if 0 < written_weight(ops) <= _MOST_KEPT * total)
    if 2 * max(weights) > total and heaviest.name in _ENTERED and not heaviest.is_chain:
        for region in sorted(heaviest.regions, key=lambda each: -written_weight(each.ops)):
            yield Place(region, (heaviest,)), set(region.ops)
