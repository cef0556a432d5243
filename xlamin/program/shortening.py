"""Cuts the trips of a program's loops, so that a long call can be measured in a short time.

Every type stays as it is: a scan reads its first rows, and the rows that it no longer makes are zeros.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from xlamin.program.axes.resizing import on_a_slice
from xlamin.program.edit import map_ops, slice_for
from xlamin.program.graph import CONTROL_FLOW, SCAN, WHILE, Literal, Op, Program, Var, next_id, walk
from xlamin.program.loops import with_first_rows, with_trip_limit

_FEWEST_TRIPS = 4  # XLA treats a loop of fewer in special ways
_SHORT_LOOP = 16  # within another loop, such as the rounds of a random generator
_USUAL_TRIPS = 10_000  # of a long while loop, whose count is not known


class Shortening(NamedTuple):
    """Says how a long call was made short: by fewer trips of its loops, or by a slice of one dimension."""

    share: float = 1.0  # of its work that is left
    sliced: tuple[int, int] | None = None  # that dimension's length, and its new one

    @property
    def words(self) -> str:
        if self.sliced:
            return "on the first {1:,} of {0:,} elements along one axis".format(*self.sliced)
        return "with its loops shortened"

    def of(self, program: Program, *, with_scans: bool = True) -> Program | None:
        """Returns another form of the function, shortened in the same way."""
        if self.sliced:
            return on_a_slice(program, *self.sliced)
        return with_fewer_trips(program, self.share, with_scans=with_scans)


def with_fewer_trips(
    program: Program, share: float, *, with_while_loops: bool = True, with_scans: bool = True
) -> Program:
    """Returns the program with about this share of its loops' work. The outer loops are cut first."""
    if share >= 1:
        return program
    ids = itertools.count(next_id(program))

    def shortened(ops: Sequence[Op], share: float, is_outermost: bool) -> Iterator[Op]:
        for op in ops:
            if op.name == WHILE:
                is_cut = is_outermost and with_while_loops
                yield with_trip_limit(op, max(_FEWEST_TRIPS, int(share * _USUAL_TRIPS)), ids) if is_cut else op
            elif op.name in CONTROL_FLOW and not op.is_chain and share < 0.5:
                length = trips = op.integer("length") if op.name == SCAN else 1
                if with_scans and (is_outermost or length >= _SHORT_LOOP):
                    trips = min(length, max(_FEWEST_TRIPS, round(share * length)))
                inner = share * length / trips, is_outermost and op.name != SCAN
                regions = tuple(replace(each, ops=tuple(shortened(each.ops, *inner))) for each in op.regions)
                op = replace(op, regions=regions)
                yield from _first_trips(op, trips, ids) if trips < length else [op]
            else:
                yield op

    return _without_needless_pads(replace(program, ops=tuple(shortened(program.ops, share, True))), next_id(program))


def _without_needless_pads(program: Program, first_new_id: int) -> Program:
    """Has a loop that reads another's rows, as a gradient does, read the few that were made.

    `dynamic_slice` clamps its index, so it stays within them.
    """
    pads = (op for op in walk(program.ops) if op.kind == "pad" and isinstance(op.operands[0], Var))
    short = {op.results[0]: op.operands[0] for op in pads if getattr(op.operands[0], "id", 0) >= first_new_id}

    def reading_fewer(op: Op) -> list[Op]:
        rows = short.get(op.operands[0]) if op.kind in ("slice", "dynamic_slice") else None  # type: ignore[arg-type]
        if rows is None or (op.ints("limit_indices") or op.ints("slice_sizes"))[0] > rows.type.shape[0]:
            return [op]
        return [replace(op, operands=(rows, *op.operands[1:]))]

    return slice_for(map_ops(program, reading_fewer), program.outputs) if short else program


def full_length(scan: Op) -> int:
    """Returns the trips that the scan makes in the user's program."""
    return scan.integer("full_length" if scan.attr("full_length") else "length")


def stacked_bytes(program: Program) -> int:
    """Returns the bytes of the rows that its scans give, which grow with their trips."""
    scans = (op for op in walk(program.ops, CONTROL_FLOW) if op.name == SCAN)
    return sum(var.type.bytes for op in scans for var in op.results[op.carries :])


def cut_lengths(program: Program) -> tuple[tuple[int, int], ...]:
    """Returns the full length of each scan that has been shortened, with the trips that it now makes."""
    scans = (op for op in walk(program.ops, CONTROL_FLOW) if op.name == SCAN and op.attr("full_length"))
    return tuple(sorted({(full_length(op), op.integer("length")) for op in scans}))


def _first_trips(scan: Op, trips: int, ids: Iterator[int]) -> list[Op]:
    def padded(rows: Var, whole: Var) -> Op:
        zeros = [0] * len(whole.type.shape)
        op = Op("stablehlo.pad", (rows, Literal.of(0, whole.type.dtype)), (whole,), scan.stage)
        missing = [whole.type.shape[0] - trips, *zeros[1:]]
        return op.with_attrs(edge_padding_low=zeros, edge_padding_high=missing, interior_padding=zeros)

    *slices, short = with_first_rows(scan, trips, ids)
    pads = map(padded, short.results[scan.carries :], scan.results[scan.carries :])
    return [*slices, short.with_attrs(full_length=full_length(scan)), *pads]
