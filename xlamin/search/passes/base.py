"""Defines the contract of a pass, and the helpers that passes share.

A pass is a plain function from a Program and a Context to moves. A move builds one candidate when it is called, or
gives None. Every candidate is valid, and the search takes only those that are smaller by `size`. Moves come in a stable
order: after a success, the search asks for the moves of the new Program and goes on from the same position.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from xlamin.measure.heap import MAPPED_BYTES
from xlamin.program.edit import StandIns
from xlamin.program.graph import BROADCAST, CONTROL_FLOW, Input, Op, Program, Var, walk
from xlamin.program.size import op_weight
from xlamin.search.passes.propagation import sharded_alike

T = TypeVar("T")
MOST_BYTES = (
    MAPPED_BYTES // 2
)  # a few arrays must fit in what glibc keeps, or the baseline would page-fault on them too


class Values(Protocol):
    def seeded(self, wanted: Sequence[tuple[Var, Op]]) -> list[Input]: ...
    def real(self, program: Program, wanted: Sequence[tuple[Var, Op]]) -> list[Input]: ...


@dataclass(frozen=True)
class Context:
    values: Values
    grain: int = 1  # about how many ops a move should remove
    cure_at: Sequence[int] = ()  # the ids of the values on which the cure acts
    hot_kernel: Sequence[int] = ()  # the ids of the ops behind the hottest kernel of the original
    most_bytes: int = MOST_BYTES  # to which an array may grow

    def stand_ins(self, program: Program) -> StandIns:
        """Returns a maker of stand-in inputs. Their values are seeded, unless the program still holds a real array."""
        if any(each.key and each.var.type.shape for each in program.inputs):
            return sharded_alike(lambda wanted: self.values.real(program, wanted), program)
        return sharded_alike(self.values.seeded, program)


Move = Callable[[], Program | None]
Pass = Callable[[Program, Context], Iterable[Move]]
Revival = Callable[[Program, Context], Program | None]  # has the same ops, and may have a stronger symptom


@dataclass(frozen=True)
class Passes:
    opening: tuple[Pass, ...] = ()  # once, at the start: each either settles much at a stroke or costs a trial or two
    grained: tuple[Pass, ...] = ()  # delta debugging: at each grain, from half the program down to one op
    structural: tuple[Pass, ...] = ()  # after each coarse grain, and after the finest
    sharpening: tuple[Pass, ...] = ()  # where the ops have settled too high: these cut what both sides pay for
    polish: tuple[Pass, ...] = ()  # once the ops have settled
    revivals: tuple[Revival, ...] = ()

    def __add__(self, other: "Passes") -> "Passes":
        return Passes(*(own + more for own, more in zip(vars(self).values(), vars(other).values())))


def editable_ops(program: Program) -> list[Op]:
    """Returns the ops that a move may edit, including those in loops and branches but not in a reduction or a sort.

    With --against there are none, since both functions must change together: see `in_step`.
    """
    return [] if program.twins else list(walk(program.ops, CONTROL_FLOW))


def runs(ops: Sequence[Op], grain: int) -> list[list[Op]]:
    """Splits the ops into consecutive runs of about `grain` ops.

    Unless `grain` is 1, a broadcast stays with the op after it, which it usually feeds.
    """
    found: list[list[Op]] = [[]]
    weight = 0
    for op in ops:
        found[-1].append(op)
        weight += op_weight(op)
        if weight >= grain and (grain == 1 or op.name != BROADCAST):
            found.append([])
            weight = 0
    return [run for run in found if run]


def halves(items: Sequence[T]) -> list[Sequence[T]]:
    """Returns all the items, their halves, their quarters, and so on down to each alone."""
    found, length = [], len(items)
    while length:
        found += [items[start : start + length] for start in range(0, len(items), length)]
        length = (length + 1) // 2 if length > 1 else 0
    return found
