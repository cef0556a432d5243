"""Defines the baseline that replaces ops by an equal spelling.

The spelling is an algorithm from a table, a general action, or one of those within an action.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from xlamin import policy
from xlamin.baselines.actions import ACTIONS, SPECIAL_CASES, pieces
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.hot import hot_ops, lines_of
from xlamin.baselines.respellings import FOR_MEMORY, IN_JAX, slice_first
from xlamin.baselines.respellings.base import Call, Graph, Replacement, Rule, with_replacements
from xlamin.errors import XlaminError
from xlamin.measure.hotspots import origin
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, Op, Program, walk

_WITHIN, _OR_ELSE = "+", ","


@dataclass(frozen=True)
class Respelled(Baseline):
    """Replaces the ops whose ids are in `at`, by the rule that `argument` names.

    In `wide+taps` the second rule acts within the first. In `taps,wide` each op takes the first rule that fits it.
    """

    name = "respelled"
    finds: ClassVar[tuple[str, ...]] = ("run", "memory")
    cures: ClassVar[tuple[str, ...]] = ("run", "memory")
    least_ratios = {"run": policy.RESPELLED_RATIO}
    matter = "This is a missed optimisation, not a bug: XLA could compile the program as it does the equal spelling."
    is_narrow = True
    undoes = ("itself",)
    is_local = True
    short_phrase = "in an equal spelling"
    for_time: ClassVar[Mapping[str, Rule]] = IN_JAX | ACTIONS
    rules: ClassVar[Mapping[str, Rule]] = IN_JAX | ACTIONS | SPECIAL_CASES | FOR_MEMORY

    def __post_init__(self) -> None:
        if any(name not in self.rules for name in self._names) or any(len(each) > 2 for each in self._forms):
            raise XlaminError(f"{self.name} has no rule {self.argument!r}. Choose among: {', '.join(self.rules)}.")

    @property
    def _forms(self) -> list[list[str]]:
        return [form.split(_WITHIN) for form in self.argument.split(_OR_ELSE) if self.argument]

    @property
    def _names(self) -> list[str]:
        return [name for form in self._forms for name in form]

    @property
    def phrase(self) -> str:
        phrases = dict.fromkeys(self.rules[name].phrase for name in self._names)
        return f"with {', and '.join(phrases)}" if phrases else "in an equal spelling"

    @property
    def advice(self) -> str:  # type: ignore[override]
        return f"Compute it {self.phrase}, at:"

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        graph, arguments = Graph(program), [self.argument] if self.argument else list(self.rules)
        if not clues.buffers:
            return self._for_time(graph, arguments if self.argument else list(self.for_time), clues)
        choices = (clues.buffers, clues.buffers[:1]) if pieces.RULE.name in arguments else ()
        places = dict.fromkeys(pieces.reducers(graph, buffers) for buffers in choices)
        ops = self.within_reach(program) if slice_first.RULE.name in arguments else ()
        slices = (op for op in ops if slice_first.RULE.match(op, graph))
        readers = tuple(op.id for op in slices if graph.made[op.operands[0]].id in clues.buffers)
        found = [*(Respelled(pieces.RULE.name, at) for at in places), Respelled(slice_first.RULE.name, readers)]
        return (each for each in found if each.at)

    def _for_time(self, graph: Graph, arguments: Sequence[str], clues: Clues) -> Iterator[Baseline]:
        found, ops = [], self.within_reach(graph.program)
        warm = {id for kernel in clues.kernels for id in kernel.ops}
        ops = [op for op in ops if op.id in warm or not clues.kernels]
        for argument in arguments:
            form = type(self)(argument)
            at, share = hot_ops([op for op in ops if form._replacement(op, graph)], clues.kernels)
            if share >= policy.HOT_SHARE:
                found.append((argument in ACTIONS, -share, type(self)(argument, at)))
        return (baseline for *_, baseline in sorted(found, key=lambda each: each[:2]))

    def deeper(self, program: Program) -> Iterator["Respelled"]:
        """Yields this action with each rule that matches the op that it leaves."""
        for name in self.for_time:
            if len(self._names) == 1 and name != self.argument:
                both = Respelled(f"{self.argument}{_WITHIN}{name}", self.at)
                if at := tuple(op.id for op, _ in both.replacements(program)):
                    yield Respelled(both.argument, at)

    def joined(self, other: Baseline) -> Baseline | None:
        if set(other.at) <= set(self.at):
            return None
        forms = dict.fromkeys(f"{self.argument}{_OR_ELSE}{other.argument}".split(_OR_ELSE))
        return type(self)(_OR_ELSE.join(forms), tuple(sorted({*self.at, *other.at})))

    def within_reach(self, program: Program) -> Sequence[Op]:
        return list(walk(program.ops, CONTROL_FLOW))

    def _replacement(self, op: Op, graph: Graph) -> Replacement | None:
        for first, *second in self._forms:
            found = self.rules[first].match(op, graph)
            if second:
                found = found.then(self.rules[second[0]]) if isinstance(found, Call) else None
            if found:
                return found
        return None

    def replacements(self, program: Program) -> list[tuple[Op, Replacement]]:
        graph, at = Graph(program), set(self.at)
        ops = (op for op in self.within_reach(program) if op.id in at)
        return [(op, found) for op in ops if (found := self._replacement(op, graph))]

    def calls(self, program: Program) -> list[tuple[Op, Call]]:
        """Returns the replacements that are Python functions, and so can go into the user's source."""
        return [(op, found) for op, found in self.replacements(program) if isinstance(found, Call)]

    def apply(self, program: Program) -> Comparison | None:
        return with_replacements(program, self.replacements(program))

    def widened(self, whole: Program) -> Baseline:
        graph, ops = Graph(whole), self.within_reach(whole)
        origins = {origin(op) for op in ops if op.id in self.at}
        alike = (op for op in ops if origin(op) in origins and (op.source or op.id in self.at))
        return type(self)(self.argument, tuple(op.id for op in alike if self._replacement(op, graph)))

    def places(self, program: Program) -> tuple[str, ...]:
        return lines_of(op for op, _ in self.replacements(program))
