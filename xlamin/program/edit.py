"""Provides the edits from which passes and baselines are built. Each takes a valid Program and gives one."""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from msgspec.structs import replace

from xlamin.program.graph import CONTROL_FLOW, Input, Op, Program, Stage, Value, Var, reads, walk
from xlamin.program.promises import with_true_promises
from xlamin.program.prune import prune

StandIns = Callable[[Sequence[tuple[Var, Op]]], list[Input]]  # an input for each value, given with the op that made it


def map_ops(program: Program, rewrite: Callable[[Op], Iterable[Op]]) -> Program:
    """Puts `rewrite(op)` in each op's place, inner ops first."""

    def mapped(ops: Iterable[Op]) -> tuple[Op, ...]:
        return tuple(new for op in ops for new in rewrite(entered(op) if op.regions else op))

    def entered(op: Op) -> Op:
        return replace(op, regions=tuple(replace(region, ops=mapped(region.ops)) for region in op.regions))

    return replace(program, ops=mapped(program.ops))


def map_values(program: Program, change: Callable[[Value], Value]) -> Program:
    """Changes each value where it is defined and wherever it is used. A variable must stay one."""

    def values(old: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(map(change, old))

    def op_changed(op: Op) -> list[Op]:
        regions = tuple(replace(r, params=values(r.params), results=values(r.results)) for r in op.regions)
        return [replace(op, operands=values(op.operands), results=values(op.results), regions=regions)]

    inputs = tuple(replace(each, var=change(each.var)) for each in program.inputs)
    return Program(inputs, map_ops(program, op_changed).ops, values(program.outputs), values(program.twins))


def renamed(op: Op, names: Mapping[Value, Value]) -> Op:
    """Returns the op with its values replaced as `names` says, within its regions too.

    A variable that it defines must stay a variable.
    """

    def values(old: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(names.get(value, value) for value in old)

    regions = (
        replace(
            r, params=values(r.params), ops=tuple(renamed(inner, names) for inner in r.ops), results=values(r.results)
        )
        for r in op.regions
    )
    return replace(op, operands=values(op.operands), results=values(op.results), regions=tuple(regions))


def swap_op(
    program: Program,
    old: Op,
    new: Iterable[Op],
    substitutes: Mapping[Var, Value] | None = None,
    inputs: Iterable[Input] = (),
) -> Program:
    swapped = map_ops(program, lambda op: new if op.results == old.results else [op])
    return prune(replace(swapped, inputs=(*program.inputs, *inputs)), substitutes)


def slice_for(program: Program, outputs: Iterable[Value]) -> Program:
    """Returns a program that computes only these values, and keeps all the inputs."""
    outputs = tuple(outputs)
    return Program(program.inputs, prune(replace(program, outputs=outputs, twins=())).ops, outputs)


def suspect_of(program: Program) -> Program:
    """Returns the program without the ops that only the other function of --against needs."""
    return slice_for(program, program.outputs)


def restage(program: Program, ends: Sequence[int]) -> Program:
    """Returns the program as a few stages, each of which ends with one of these ids.

    Ids rise through a program, so a stage keeps its end when the op that had that id is gone. Where a stage
    ends within a chain, each repeat is one.
    """
    ops, part, bounds = [], 0, sorted(ends)
    for op in program.ops:
        first = min(inner.id for inner in walk([op], CONTROL_FLOW)) if op.is_chain else op.id
        if bisect_left(bounds, first) < bisect_left(bounds, op.id):
            ops.append(one_stage_a_repeat(op))
        else:
            part = max(part, bisect_left(bounds, op.id))
            ops.append(replace(op, stage=Stage(-1 - part, "part")))
    return replace(program, ops=tuple(ops))


def one_stage_a_repeat(chain: Op) -> Op:
    (body,), stage = chain.regions, Stage(chain.stage.id, "step")
    body = replace(body, ops=tuple(replace(op, stage=stage) for op in body.ops))
    return replace(chain, regions=(body,), stage=Stage(chain.id, "loop", is_loop=True))


def anonymized(program: Program) -> Program:
    """Returns the program without the user's names for files, functions and variables."""
    bare = map_ops(program, lambda op: [replace(op, source=None, stage=replace(op.stage, name="stage", source=None))])
    return replace(bare, inputs=tuple(replace(each, name="x") for each in program.inputs))


def keep_ops(program: Program, kept: Container[Op], stand_ins: StandIns) -> Program:
    """Returns a program of only these top-level ops.

    What they read from the others becomes inputs, and what only the others read becomes outputs. Their constants stay
    constants: as arrays they would add to the memory traffic of both sides.
    """
    needed = {var for op in program.ops if op in kept for var in reads(op)}
    kept = {op for op in program.ops if op in kept or (op.is_splat and op.results[0] in needed)}
    ops = tuple(op for op in program.ops if op in kept)
    read = {var for op in ops for var in reads(op)}
    wanted = {*program.outputs} | ({var for op in program.ops if op not in kept for var in reads(op)} - read)
    outputs = tuple(var for op in ops for var in op.results if var in wanted)
    cut = [(var, op) for op in program.ops if op not in kept for var in op.results if var in read]
    return with_true_promises(prune(Program((*program.inputs, *stand_ins(cut)), ops, outputs)), program)
