"""Reduces unrolled Python loops. Once one is rolled into a chain, each edit of its body is an edit of every repeat."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.chains import count_of, differs_by_repeat, families, in_repeat, unrolled
from xlamin.program.edit import keep_ops, map_ops, one_stage_a_repeat, swap_op
from xlamin.program.graph import JOIN, ROW, Op, Program, Value, Var, next_id, reads
from xlamin.program.prune import prune
from xlamin.program.rolling import rolled
from xlamin.program.size import SHORT_CHAIN
from xlamin.search.passes.base import Context, Move, editable_ops, halves
from xlamin.search.passes.counts import with_count

_VIEWS = ("slice", "reshape", "broadcast_in_dim")
_GROWTH_PART = 6  # a chain is lengthened by this part of its count
_MOST_RESULTS = 2  # that are tried alone, each at the cost of a trial
_MOST_FAMILIES = 3  # a program's other loops are small beside these, and the moves on ops reach them


def _chains(program: Program) -> list[Op]:
    return [op for op in editable_ops(program) if op.is_chain]


def _written_out(program: Program, family: Sequence[Op], count: int) -> Program | None:
    """Returns the program with the family written out, after setting its shortest chain to this count."""
    shorter = with_count(program, family, count + count_of(family[0]) - min(map(count_of, family)))
    return shorter and prune(unrolled(shorter, only=family))


def keep_one_repeat(program: Program, context: Context) -> Iterator[Move]:
    """Drops all but one repeat of the largest loop, in one trial.

    A model's fault is seldom in how many layers it has.
    """

    def one_repeat() -> Program | None:
        whole = rolled(program)
        found = families(whole)
        shorter = _written_out(whole, found[0], 1) if found else None
        return shorter and prune(unrolled(shorter))

    yield one_repeat


def roll_shorter(program: Program, context: Context) -> Iterator[Move]:
    """Rolls the loops, with one stage for each repeat, and keeps a half, three quarters or all of the largest.

    Fewer repeats make each later trial cheaper. One jit for each repeat leaves the baseline little to dispatch.
    """

    def shorter(share: float) -> Program | None:
        whole = rolled(program)
        if whole is program:
            return None
        whole = map_ops(whole, lambda op: [one_stage_a_repeat(op) if op.stage.is_loop else op])
        for family in families(whole)[:1]:
            count = round(share * count_of(family[0]))
            return with_count(whole, family, count) if count > SHORT_CHAIN else None
        return None

    return (partial(shorter, share) for share in (0.5, 0.75, 1.0))


def roll_loops(program: Program, context: Context) -> Iterator[Move]:
    yield partial(rolled, program)


def write_out_few_repeats(program: Program, context: Context) -> Iterator[Move]:
    for family in families(program)[:_MOST_FAMILIES]:
        for count in (count_of(family[0]), SHORT_CHAIN, 1):  # at its own count, only the repeats that are read stay
            yield partial(_written_out, program, family, count)


def fewer_repeats(program: Program, context: Context) -> Iterator[Move]:
    """Shortens each of the largest families of chains by a half, a quarter or an eighth.

    Longer is not always slower, so each count is tried whatever became of the one before.
    """
    for family in families(program)[:_MOST_FAMILIES]:
        count = count_of(family[0])
        for fewer in dict.fromkeys(count - max(1, count // part) for part in (2, 4, 8)):
            if fewer > SHORT_CHAIN:
                yield partial(with_count, program, family, fewer)


def more_repeats(program: Program, context: Context) -> Program | None:
    """Returns the program with more repeats of its largest family of chains, which a thinner body may need.

    The step is small, because one repeat can multiply the cost.
    """
    for family in families(program)[:1]:
        count = count_of(family[0])
        return with_count(program, family, count + max(1, count // _GROWTH_PART))
    return None


def keep_chain_alone(program: Program, context: Context) -> Iterator[Move]:
    """Drops all that comes before and after a family of chains: first with all but one of its results."""

    def returning(kept: set[Op], var: Var) -> Program:
        alone = keep_ops(program, kept, context.stand_ins(program))
        return prune(replace(alone, outputs=(var,)))

    for family in families(program)[:1]:
        stacks = {var for chain in family for var in chain.results[chain.carries :]}
        kept = {op for op in program.ops if op in family or (op.name in (ROW, JOIN) and stacks.intersection(reads(op)))}
        if family[-1] in kept:
            for var in family[-1].results[: min(family[-1].carries, _MOST_RESULTS)]:
                yield partial(returning, kept, var)
        if kept:
            yield partial(keep_ops, program, kept, context.stand_ins(program))


def same_in_each_repeat(program: Program, context: Context) -> Iterator[Move]:
    """Gives every repeat the constants and inputs of the middle one."""

    def same(chain: Op, ops: Sequence[Op]) -> Program:
        fixed = {op.id: in_repeat(op, count_of(chain) // 2) for op in ops}
        return prune(map_ops(program, lambda op: [fixed.get(op.id, op)]))

    for chain in _chains(program):
        for part in halves([op for op in chain.regions[0].ops if differs_by_repeat(op)])[:3]:
            yield partial(same, chain, part)


def feed_from_inputs(program: Program, context: Context) -> Iterator[Move]:
    """Replaces each value that differs by repeat, but does not depend on a carry, by a row of a new input."""

    def fed(chain: Op) -> Program | None:
        (body,), ids = chain.regions, itertools.count(next_id(program))
        carried, differing = set[Value](body.params), dict[Value, Op]()
        for op in body.ops:
            if carried.intersection(reads(op)):
                carried.update(op.results)
            elif differs_by_repeat(op) or differing.keys() & reads(op):
                differing |= dict.fromkeys(op.results, op)
        wanted = (var for op in body.ops if op.results[0] in carried for var in reads(op) if var in differing)
        cut = dict.fromkeys(_before_views(var, differing) for var in wanted)
        inputs, rows = [], {}
        for each in context.values.seeded([(var, differing[var]) for var in cut if not differing[var].is_python]):
            array = Var(next(ids), each.var.type.shaped((count_of(chain), *each.var.type.shape)))
            inputs.append(replace(each, var=array))
            rows[each.var] = Op(ROW, (array,), (each.var,), differing[each.var].stage).with_attrs(start=0, step=1)
        if not rows or any(len(differing[var].results) > 1 for var in rows):
            return None
        ops = (*rows.values(), *(op for op in body.ops if op.results[0] not in rows))
        return swap_op(program, chain, [replace(chain, regions=(replace(body, ops=ops),))], inputs=inputs)

    return (partial(fed, chain) for chain in _chains(program))


def _before_views(var: Var, made: Mapping[Value, Op]) -> Var:
    """Returns the value that `var` is a slice, reshape or broadcast of, or else `var` itself.

    That keeps the slices of one array from each becoming an input.
    """
    while made[var].kind in _VIEWS and isinstance(source := made[var].operands[0], Var) and source in made:
        var = source
    return var
