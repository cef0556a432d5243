"""Cuts a loop that is too long to run op by op down to its first trips, which have the very values of the whole."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from xlamin.explore.examination import Examination
from xlamin.measure.arbiter import Arbiter
from xlamin.program.comparison import Comparison
from xlamin.program.edit import keep_ops
from xlamin.program.graph import CONTROL_FLOW, SCAN, WHILE, Op, Program, next_id, walk
from xlamin.program.loops import with_first_rows, with_trip_limit
from xlamin.program.size import host_dispatches, op_count
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner.watched import exceeds

_MOST_DISPATCHES, _FIRST_DISPATCHES = 20_000, 3_000  # a few seconds' worth, and a fraction of one
_ROW_DISPATCHES = 200  # op by op, JAX compiles a slice for each row that a scan reads
_DISPATCHES_PER_OP = 3
_MOST_LOOPS = 3


def too_long(examination: Examination) -> list[Op] | None:
    """Returns the top-level loops, or None if the whole program can run op by op."""
    program, bench = examination.suspect, examination.bench
    top_level = list(filter(_is_loop, program.ops))
    rows = sum(op.integer("length") * _slicing(op) for op in walk(program.ops, CONTROL_FLOW) if op.name == SCAN)
    with_loops = [op for op in program.ops if any(map(_is_loop, walk([op], CONTROL_FLOW)))]
    most = _most_dispatches(program)
    if host_dispatches(with_loops, while_trips=1) + rows >= most:
        return top_level
    if not any(op.name == WHILE for op in walk(with_loops, CONTROL_FLOW)):
        return None
    with suppress(WorkerFailure):
        if bench.ask(exceeds, Arbiter.of(bench, Comparison(program, "host")).narrow, most):
            return top_level
    return None


def first_trips(examination: Examination, loops: list[Op]) -> Iterator[tuple[Program, Program]]:
    """Yields the longest loops, each on its own: cut short, and whole."""
    program = examination.suspect
    most = _most_dispatches(program)
    trips = {op: op.integer("length") if op.name == SCAN else _MOST_DISPATCHES for op in loops}
    for loop in sorted(trips, key=lambda op: -trips[op] * _trip_dispatches(op))[:_MOST_LOOPS]:
        length = min(trips[loop], max(2, _FIRST_DISPATCHES // _trip_dispatches(loop)))
        if 0 < length * _trip_dispatches(loop, while_trips=1) < most:
            alone = keep_ops(program, {loop}, partial(examination.probe.real, program))
            part = _cut_short(alone, length)
            if length * _trip_dispatches(loop) < most or too_long(examination.of(part)) is None:
                yield part, alone


def _most_dispatches(program: Program) -> int:
    """Returns how many ops may run one at a time. However large a loop's body is, its first trips must fit."""
    return max(_MOST_DISPATCHES, _DISPATCHES_PER_OP * op_count(program))


def _is_loop(op: Op) -> bool:
    return op.name in (SCAN, WHILE) and not op.is_chain


def _trip_dispatches(loop: Op, while_trips: int = 10) -> int:
    """Estimates the dispatches of one trip, if each while loop within it makes `while_trips` trips."""
    return 1 + _slicing(loop) + sum(host_dispatches(region.ops, while_trips) for region in loop.regions)


def _slicing(loop: Op) -> int:
    scanned = loop.operands[loop.carries :] if loop.name == SCAN and not loop.is_chain else ()
    return _ROW_DISPATCHES * len({value.type for value in scanned})


def _cut_short(program: Program, length: int) -> Program:
    """Returns the program with at most `length` trips. It must be one loop, after its constants."""
    (*constants, loop), ids = program.ops, itertools.count(next_id(program))
    if loop.name == WHILE:
        return replace(program, ops=(*constants, with_trip_limit(loop, length, ids)), outputs=loop.results)
    *slices, scan = with_first_rows(replace(loop, attrs=()).with_attrs(carries=loop.carries), length, ids)
    return replace(program, ops=(*constants, *slices, scan), outputs=scan.results)
