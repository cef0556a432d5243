"""Defines the baseline that computes all the branches of each conditional, and selects among their results."""

import itertools

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_ops
from xlamin.program.graph import CASE, Literal, Op, Program, Type, Value, Var, next_id, producers, walk
from xlamin.program.prune import prune


class Select(Baseline):
    name = "select"
    finds = ("run", "compile")
    phrase = "with both branches computed and one selected"
    advice = "Replace `lax.cond` or `lax.switch` by `jnp.where` over all the branches."
    short_phrase = "with a select"
    is_narrow = True
    assumption = "It assumes that every branch is cheap in all other uses too, since all of them now run."
    matter = "This is a missed optimisation, not a bug: XLA could turn a conditional with cheap branches into a select."

    def apply(self, program: Program) -> Comparison | None:
        if all(op.name != CASE for op in walk(program.ops)):
            return None
        ids, made = itertools.count(next_id(program)), producers(walk(program.ops))
        chosen: dict[Var, Value] = {}

        def blend(case: Op) -> list[Op]:
            def emit(kind: str, operands: tuple[Value, ...], type: Type, **attrs: str) -> Var:
                op = Op(f"stablehlo.{kind}", operands, (Var(next(ids), type),), case.stage, source=case.source)
                ops.append(op.with_attrs(**attrs))
                return op.results[0]

            ops = [op for branch in case.regions for op in branch.ops]
            (index,), values = case.operands, case.regions[-1].results
            flag = made[index].operands[0] if index in made and made[index].kind == "convert" else None
            for k, branch in enumerate(case.regions[:-1]):
                if flag and flag.type.kind == "bool" and len(case.regions) == 2:
                    skipped = flag
                else:
                    unequal = "#stablehlo<comparison_direction NE>"
                    skipped = emit(
                        "compare", (index, Literal.of(k, "int32")), Type((), "bool"), comparison_direction=unequal
                    )
                values = tuple(
                    emit("select", (skipped, rest, own), own.type) for rest, own in zip(values, branch.results)
                )
            chosen.update(zip(case.results, values))
            return ops

        blended = prune(map_ops(program, lambda op: blend(op) if op.name == CASE else [op]), chosen)
        if len(blended.outputs) != len(program.outputs):
            return None
        return Comparison(program, "jit", other=replace(blended, inputs=program.inputs))
