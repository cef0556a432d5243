"""Defines the baseline that puts an optimization barrier after a source expression, each time that it runs."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues, Plainness
from xlamin.baselines.boundaries import around_line, hot_statements, promising_sites
from xlamin.baselines.copies import reads_before_updates
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_ops
from xlamin.program.graph import CONTROL_FLOW, Frame, Op, Program, Var, next_id, walk
from xlamin.program.sites import Sites

_FIRST_PROMISING = 3  # after these, a guess from the profile alone is as good


class Barrier(Baseline):
    name = "barrier"
    finds = ("run", "compile", "memory")
    cures = ("crash", "mismatch", "run", "compile", "memory")
    least_ratios = {"run": policy.BARRIER_RATIO}
    phrase = "with an optimization barrier"
    advice = "Wrap the expression in `jax.lax.optimization_barrier` at:"
    matter = "This looks like a performance bug in XLA: a barrier only limits its choices, and yet it does better."
    is_narrow = True
    plainness = Plainness.SMALL_EDIT
    undoes = ("copied", "recomputed", "fused")

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        finders = reads_before_updates, promising_sites, hot_statements
        copied, promising, statements = (finder(program, clues.kernels) for finder in finders)
        known = set()
        at_fault = around_line(program, clues.line) if clues.line else ()
        for site in itertools.chain(
            at_fault, copied, itertools.islice(promising, _FIRST_PROMISING), statements, promising
        ):
            if (at := tuple(sorted(site.values))) not in known:
                known.add(at)
                yield Barrier(at=at)

    def apply(self, program: Program) -> Comparison | None:
        ids, at = itertools.count(next_id(program)), set(self.at)

        def with_barrier(op: Op) -> list[Op]:
            before = {var: Var(next(ids), var.type) for var in op.results if var.id in at}
            is_within = op.is_chain and any(inner.id in at for inner in walk(op.regions[0].ops, CONTROL_FLOW))
            if not before or is_within:  # a chain's results have the ids of its last repeats
                return [op]
            barrier = Op("stablehlo.optimization_barrier", tuple(before.values()), tuple(before), op.stage)
            return [replace(op, results=tuple(before.get(var, var) for var in op.results)), barrier]

        other = map_ops(program, with_barrier)
        return None if other.ops == program.ops else Comparison(program, "jit", other=other)

    def joined(self, other: Baseline) -> Baseline:
        return Barrier(at=tuple(sorted({*self.at, *other.at})))

    def widened(self, whole: Program) -> Baseline:
        sites, at = Sites(whole), set[int]()
        for op in walk(whole.ops, CONTROL_FLOW):
            for var in op.results:
                if var.id in self.at and var.id not in at:
                    at.update(sites.giving(op, var).values)
        return Barrier(at=tuple(sorted(at)))

    def expressions(self, program: Program) -> list[Frame]:
        sites, covered, frames = Sites(program), set[int](), []
        for op in walk(program.ops, CONTROL_FLOW):
            for var in op.results:
                if var.id in self.at and var.id not in covered:
                    site = sites.giving(op, var, self.at)
                    covered.update(site.values)
                    frames.append(site.frame)
        return [frame for frame in frames if frame]

    def places(self, program: Program) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f"{frame}:{frame.column + 1}" for frame in self.expressions(program)))
