"""Defines the baseline that unrolls a loop in full. XLA compiles some ops worse in a loop's body than outside it."""

from collections.abc import Iterable, Iterator

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues, Plainness
from xlamin.baselines.hot import lines_of
from xlamin.program.comparison import Comparison
from xlamin.program.cost import cost
from xlamin.program.edit import map_ops
from xlamin.program.graph import CONTROL_FLOW, SCAN, Op, Program, Value, reads, walk
from xlamin.program.shortening import full_length

_MOST_OPS = 3000  # once unrolled; XLA takes some seconds to compile so many
_LEAST_KEPT_WORK = 0.8


class Unrolled(Baseline):
    name = "unrolled"
    finds = ("run",)
    cures = ("run",)
    least_ratios = {"run": policy.RESPELLED_RATIO}
    phrase = "with its loop unrolled"
    advice = "Pass `unroll=True` to the loop at:"
    matter = "This is a missed optimisation, not a bug: XLA compiles the same ops better outside a loop than in it."
    is_narrow = True
    plainness = Plainness.SMALL_EDIT
    undoes = ("copied", "in_loop")
    needs_all_trips = True

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        """Yields the hot loops together, as a loop and its gradient share their fault, and then each alone."""
        shares = {}
        for loop in filter(_can_unroll, walk(program.ops, CONTROL_FLOW)):
            inside = {op.id for op in walk([loop], CONTROL_FLOW)}
            share = sum(kernel.share for kernel in clues.kernels if inside.intersection(kernel.ops))
            if share >= policy.HOT_SHARE or not clues.kernels:
                shares[_names(loop)] = share
        if len(shares) > 1:
            yield Unrolled(at=tuple(id for names in shares for id in names))
        yield from (Unrolled(at=names) for names in sorted(shares, key=lambda names: -shares[names]))

    def loops(self, program: Program) -> list[Op]:
        at = set(self.at)
        return [op for op in walk(program.ops, CONTROL_FLOW) if at.intersection(_names(op)) and _can_unroll(op)]

    def apply(self, program: Program) -> Comparison | None:
        if not (loops := {loop.id for loop in self.loops(program)}) or program.twins:
            return None
        other = map_ops(program, lambda op: [op.with_attrs(unroll="true") if op.id in loops else op])
        return Comparison(program, "jit", other=other)

    def widened(self, whole: Program) -> Baseline:
        lines = {str(loop.source) for loop in walk(whole.ops, CONTROL_FLOW) if set(self.at).intersection(_names(loop))}
        loops = (op for op in walk(whole.ops, CONTROL_FLOW) if str(op.source) in lines and _can_unroll(op))
        return Unrolled(at=tuple(id for loop in loops for id in _names(loop)))

    def places(self, program: Program) -> tuple[str, ...]:
        return lines_of(self.loops(program))


def _names(loop: Op) -> tuple[int, ...]:
    """Returns the ids by which a loop is known: those of all its results, since an edit may drop any of them."""
    return tuple(var.id for var in loop.results)


def _can_unroll(op: Op) -> bool:
    if op.name != SCAN or op.is_chain or op.integer("length") < 2:
        return False
    return full_length(op) * _compiled_ops(op.regions[0].ops) <= _MOST_OPS and _keeps_its_work(op)


def _compiled_ops(ops: Iterable[Op]) -> int:
    def inside(op: Op) -> int:
        repeats = op.integer("length") if op.is_chain else 1
        return repeats * sum(_compiled_ops(region.ops) for region in op.regions)

    return sum(1 + inside(op) for op in ops)


def _keeps_its_work(loop: Op) -> bool:
    """Returns whether most of the loop's work would still be done for each trip if it were unrolled.

    Once unrolled, XLA would do just once what is the same in each trip, or is only needed of the last.
    """
    (body,), carries = loop.regions, loop.carries
    varying: set[Value] = set(body.params)
    for op in body.ops:
        if varying.intersection(reads(op)):
            varying.update(op.results)
    read = {*(var for op in body.ops for var in reads(op)), *body.results}
    needed = {*body.results[carries:], *(new for old, new in zip(body.params[:carries], body.results) if old in read)}
    for op in reversed(body.ops):
        if needed.intersection(op.results):
            needed.update(reads(op))
    work = {op: sum(map(cost, walk([op], CONTROL_FLOW))) for op in body.ops if not op.kind.startswith("broadcast")}
    kept = sum(each for op, each in work.items() if varying.intersection(needed, op.results))
    return kept >= _LEAST_KEPT_WORK * sum(work.values())
