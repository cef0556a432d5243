"""Decides whether a Program's shard_maps have one meaning.

A result that is declared the same on all devices, and is not, may come from any of them. XLA is then not at fault
if it differs from the result on one device. This is JAX's `check_vma`, which users may turn off, and edits can break.
"""

from collections import defaultdict
from collections.abc import Iterable

from xlamin.program.graph import CASE, SCAN, WHILE, Op, Program, Value, reads
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import used_axes
from xlamin.program.sharding.ops import placement


def is_well_defined(program: Program) -> bool:
    """Returns whether every shard_map can be shown to have one meaning."""
    return all(each.keeps_promises and not each.devices_part for each in _variations(program))


def may_deadlock(program: Program) -> bool:
    """Returns whether devices may take different paths to a collective, so that some wait for ever."""
    return any(each.devices_part for each in _variations(program))


def _variations(program: Program) -> list["_Variation"]:
    return [_Variation(op) for op in sharded.shard_maps(program)]


class _Variation:
    def __init__(self, shard_map: Op) -> None:
        self.axes: dict[Value, set[int]] = defaultdict(set)  # along which each value may differ
        self.devices_part = False
        (body,), where = shard_map.regions, placement(shard_map)
        self.axes.update(zip(body.params, map(used_axes, where.operands)))
        self.follow(body.ops)
        promised = zip(body.results, map(used_axes, where.results))
        self.keeps_promises = all(self.axes[value] <= split for value, split in promised)

    def follow(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if op.name in (SCAN, WHILE, CASE):
                self.control_flow(op)
                continue
            axes = set[int]().union(*(self.axes[var] for var in reads(op)))
            if op.name in (sharded.ALL_REDUCE, sharded.ALL_GATHER) and not placement(op).groups:
                axes -= set(placement(op).axes)
            elif op.name in (*sharded.COLLECTIVES, sharded.AXIS_INDEX):
                axes |= set(placement(op).axes)
            for result in op.results:
                self.axes[result] |= axes

    def control_flow(self, op: Op) -> None:
        giving = op.regions if op.name == CASE else op.regions[-1:]
        deciding = {CASE: op.operands, WHILE: op.regions[0].results, SCAN: ()}[op.name]
        carries = 0 if op.name == CASE else op.carries
        for start, result in zip(op.operands[:carries], op.results):
            self.axes[result] |= self.axes[start]
        while True:  # until what one trip hands to the next no longer grows
            before = [set(self.axes[result]) for result in op.results[:carries]]
            for region in op.regions:
                for k, param in enumerate(region.params):
                    self.axes[param] |= self.axes[op.results[k] if k < carries else op.operands[k]]
                self.follow(region.ops)
            path = set[int]().union(*(self.axes[value] for value in deciding))
            for k, result in enumerate(op.results):
                self.axes[result] |= path.union(*(self.axes[region.results[k]] for region in giving))
            self.devices_part |= bool(path) and sharded.has_collective(op)
            if before == [self.axes[result] for result in op.results[:carries]]:
                return
