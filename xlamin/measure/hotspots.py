"""Groups a profile's kernels by the op and the line that they come from. A group that takes much time is a hotspot."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from xlamin.measure.profile import Kernel
from xlamin.program.graph import CONTROL_FLOW, Op, Program, walk


class Hotspot(NamedTuple):
    """Holds the kernels whose costliest ops are of one kind and from one line, such as those of a model's layers."""

    kernels: list[Kernel]  # the hottest first
    leads: list[Op]  # the costliest op of each

    @property
    def lead(self) -> Op:
        return self.leads[0]

    @property
    def share(self) -> float:
        return sum(kernel.share for kernel in self.kernels)

    def forms(self) -> list["Hotspot"]:
        """Returns it split by how the ops treat their axes, which tells an op from its two gradients."""
        return _grouped(self.kernels, self.leads, [op.attr("dimension_numbers") for op in self.leads])


def hotspots(kernels: Sequence[Kernel], program: Program) -> list[Hotspot]:
    """Returns the groups of all kernels that come from the program's ops, the hottest first."""
    ops = {op.id: op for op in walk(program.ops, CONTROL_FLOW)}
    led = {kernel.name: lead for kernel in kernels if (lead := next(filter(None, map(ops.get, kernel.ops)), None))}
    return _grouped([each for each in kernels if each.name in led], list(led.values()), list(map(origin, led.values())))


def origin(op: Op) -> tuple[str, str]:
    """Returns what the copies of an op have in common: in each layer, each stage of a solver, and a gradient."""
    return op.kind, str(op.source)


def _grouped(kernels: Sequence[Kernel], leads: Sequence[Op], keys: Sequence[object]) -> list[Hotspot]:
    groups: dict[object, Hotspot] = defaultdict(lambda: Hotspot([], []))
    for kernel, lead, key in zip(kernels, leads, keys, strict=True):
        groups[key].kernels.append(kernel)
        groups[key].leads.append(lead)
    return sorted(groups.values(), key=lambda group: -group.share)
