"""Puts two Programs over one list of inputs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from xlamin.program.edit import map_values
from xlamin.program.graph import Input, Program, Value, Var
from xlamin.program.pairing import id_past, shifted


class Placed(NamedTuple):
    """Holds a Program with the place of each of main's parameters among its call's arrays."""

    program: Program
    positions: Sequence[int]

    @property
    def arguments(self) -> dict[int, Input]:
        """Returns the inputs that are arguments, by their places. The k-th parameter of main has the id k."""
        own = (each for each in self.program.inputs if each.var.id < len(self.positions) and not each.captured)
        return {self.positions[each.var.id]: each for each in own}


class Joined(NamedTuple):
    before: Program
    after: Program
    from_before: dict[int, Var]  # the shared inputs that are arguments of each side, by their places there
    from_after: dict[int, Var]


def joined(before: Placed, after: Placed, places: Mapping[int, int] | None = None) -> Joined:
    """Returns both programs over the same inputs.

    `places` maps an argument's place after the edit to that before it. By default it has not moved. Where both have an
    input, the values are those from before. Constants are shared if they are equal.
    """
    shift, old_arguments = id_past(before.program), before.arguments
    tables = {_content(each): each for each in before.program.inputs if each.captured}
    place_of = {each.var: place for place, each in after.arguments.items()}
    other = shifted(after.program, shift)
    same: dict[Value, Value] = {}
    added, from_after = [], {}
    for own, each in zip(after.program.inputs, other.inputs):
        if (place := place_of.get(own.var)) is None:
            match = tables.get(_content(each))
        else:
            match = old_arguments.get(place if places is None else places.get(place, -1))
            from_after[place] = (match or each).var
        if match:
            same[each.var] = match.var
        else:
            added.append(each)
    inputs = (*before.program.inputs, *added)
    donated = {same.get(each.var, each.var) for each in other.inputs if each.donated}
    other = map_values(other, lambda value: same.get(value, value))
    return Joined(
        replace(before.program, inputs=(*before.program.inputs, *(replace(each, donated=False) for each in added))),
        replace(other, inputs=tuple(replace(each, donated=each.var in donated) for each in inputs)),
        {place: each.var for place, each in old_arguments.items()},
        from_after,
    )


def _content(each: Input) -> Input:
    return replace(each, var=Var(0, each.var.type), name="")
