"""Ops replaced by an equal spelling from a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from msgspec.structs import replace

from xlamin.baselines import respellings
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.hot import HOT_SHARE, SLOW_OP_RATIO, enclosing, hot_ops, lines_of
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.errors import XlaminError
from xlamin.lift.rules.helpers import HELPER
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_ops, slice_for
from xlamin.program.graph import CONTROL_FLOW, Op, Program, reads, walk


@dataclass(frozen=True)
class Respelled(Baseline):
    """`argument` names the rule, and `at` holds the ops that it replaces."""

    name = "respelled"
    advice = "Use the equal spelling that the script's `fast` has, at:"
    matter = "This is a missed optimisation, not a bug: XLA could compile the op as it does the equal spelling."
    is_narrow = True
    least_ratio = SLOW_OP_RATIO
    rules: ClassVar[Mapping[str, Rule]] = respellings.IN_JAX

    def __post_init__(self) -> None:
        if self.argument and self.argument not in self.rules:
            raise XlaminError(f"{self.name} has no rule {self.argument!r}. Choose among: {', '.join(self.rules)}.")

    @property
    def phrase(self) -> str:
        return f"with {self.rules[self.argument].phrase}" if self.argument else "in an equal spelling"

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        found, graph, ops = [], Graph(program), self.within_reach(program)
        for name in [self.argument] if self.argument else self.rules:
            at, share = hot_ops([op for op in ops if self.rules[name].match(op, graph)], clues.kernels)
            if share >= HOT_SHARE:
                found.append((share, type(self)(name, at)))
        return (baseline for _, baseline in sorted(found, key=lambda each: -each[0]))

    def within_reach(self, program: Program) -> Sequence[Op]:
        return list(walk(program.ops, CONTROL_FLOW))

    def calls(self, program: Program) -> list[tuple[Op, Call]]:
        """Each op that it replaces, and by what."""
        graph, at = Graph(program), set(self.at)
        ops = (op for op in self.within_reach(program) if op.id in at)
        return [(op, call) for op in ops if (call := self.rules[self.argument].match(op, graph))]

    def apply(self, program: Program) -> Comparison | None:
        other = self.replaced(program)
        return other and Comparison(program, "jit", other=other)

    def replaced(self, program: Program, **attrs: str) -> Program | None:
        helpers = {op.id: _as_op(op, call).with_attrs(**attrs) for op, call in self.calls(program)}
        if not helpers or program.twins:
            return None
        return slice_for(map_ops(program, lambda op: [helpers.get(op.id, op)]), program.outputs)

    def focus(self, program: Program) -> set[Op] | None:
        ops = enclosing(program, self.at)
        read = {var for op in ops for var in reads(op)}
        ops |= {op for op in program.ops if not reads(op) and read.intersection(op.results)}  # iotas and fills
        return ops if len(ops) < len(program.ops) else None

    def places(self, program: Program) -> tuple[str, ...]:
        return lines_of(op for op, _ in self.calls(program))


def _as_op(op: Op, call: Call) -> Op:
    keywords = ", ".join(f"{name}={value!r}" for name, value in call.keywords.items())
    helper = replace(op, name=HELPER, operands=call.operands, results=call.results, attrs=(), regions=())
    return helper.with_attrs(name=call.name, source=call.source, keywords=keywords)
