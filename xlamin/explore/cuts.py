"""Cuts out of a large program the few ops on which a cost falls, and grows the cut until the cost comes back.

Growing from ten ops takes a few small compilations, where shrinking from thousands takes a hundred large ones.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xlamin import policy
from xlamin.explore.examination import Examination
from xlamin.explore.notes import Notes
from xlamin.lift.names import stand_in_name
from xlamin.measure.first_run import FirstRun, first_run
from xlamin.measure.hotspots import Hotspot, hotspots
from xlamin.measure.marks import How
from xlamin.measure.profile import Kernel
from xlamin.program.cutting import cut_out, in_loop, narrowed, neighbourhood, place_of, places
from xlamin.program.edit import StandIns
from xlamin.program.graph import CONTROL_FLOW, SCAN, WHILE, Input, Op, Program, Var, reads, walk
from xlamin.program.sharding.ops import device_count, shard_maps
from xlamin.program.sharding.unshard import one_share
from xlamin.program.size import op_count
from xlamin.program.values import default_range, seeded
from xlamin.symptoms.gap import GapCriterion

_MOST_FORMS = 3  # of one op: itself and its two gradients
_STEPS = 0, 1, 3  # from a kernel's own ops to their neighbours
_TRIPS = 4, 64  # XLA treats a loop of fewer in special ways
_MOST_REPEATS = 10  # that are counted: the time of a still smaller cut is mostly dispatch
_BACK, _NEARLY_BACK = 1 / 2, 1 / 4  # of a cost: on its own, a kernel finds its operands in the cache
_LONG_COMPILATION_SECONDS = 6.0  # halving takes a few compilations itself, which only so long a one repays
_MOST_OF_COMPILING = 2 / 3  # a half of the ops that takes this much holds the fault


class Cut(NamedTuple):
    """Holds a part of a program that has been compiled and run, and the share of the program's cost that is like it."""

    examination: Examination
    share: float
    lead: Op | None = None  # the op on which that cost falls
    repeats: float = 1.0  # how often a call of the program does its work
    has_its_cost: bool = True  # otherwise only a gain in the whole function can vouch for it


def hot_cuts(whole: Examination, criterion: GapCriterion) -> Iterator[Iterator[Cut]]:
    """Yields for each place on which the cost falls, the likeliest first, the cuts that stand for it."""
    if not whole.program.twins and (find := _FINDERS.get(criterion.name)):
        yield from find(whole)


def _of_kernels(whole: Examination) -> Iterator[Iterator[Cut]]:
    if device_count(whole.program) > 1:
        if shard_maps(whole.program):
            yield _of_one_device(whole)
        return
    if op_count(whole.program) <= policy.FEW_OPS:
        return
    found = (each for each in hotspots(whole.inner_kernels, whole.program) if each.share >= policy.HOTSPOT_SHARE)
    for hotspot in sorted(found, key=lambda each: not _needless_work(each.kernels[0])):
        forms = ((form, form.kernels[0]) for form in hotspot.forms()[:_MOST_FORMS])
        slow = (form for form, kernel in forms if _needless_work(kernel) or not kernel.is_near(whole.bench.peak))
        yield filter(None, (_grown(whole, form, hotspot.share) for form in slow))
    yield _of_hottest_loop(whole)


def _needless_work(kernel: Kernel) -> How | None:
    """Returns what the compiled module alone shows the kernel to do more often than the program asks."""
    return next((mark.how for mark in kernel.marks if mark.how in ("copied", "recomputed")), None)


def _grown(whole: Examination, hotspot: Hotspot, share: float) -> Cut | None:
    """Returns the smallest cut in which the hottest kernel takes about as long as it does in place."""
    kernel, lead = hotspot.kernels[0], hotspot.lead
    in_place = min(kernel.seconds, kernel.share * whole.run.seconds) / kernel.runs
    repeated = _needless_work(kernel)
    tried: list[tuple[float, Examination]] = []
    for program, trips in _ever_larger(whole, hotspot, in_place):
        cut = _examined(whole, program)
        if repeated and not any(mark.how == repeated for each in cut.run.kernels[:2] for mark in each.marks):
            continue
        own = sum(each.share for each in cut.run.kernels if lead.id in each.ops or repeated)
        if cut.run.seconds * _MOST_REPEATS > whole.bench.least_run_gap and not cut.run.failure:
            tried.append((own * cut.run.seconds / trips / in_place, cut))
            if tried[-1][0] >= _BACK:
                break
    if not tried:
        return None
    back, cut = max(tried, key=lambda each: each[0])  # load may have slowed it in place, so any is worth judging
    repeats = min(_MOST_REPEATS, max(1.0, share * whole.run.seconds / cut.run.seconds))
    return Cut(cut, share, lead, repeats, has_its_cost=back >= _NEARLY_BACK)


def _ever_larger(whole: Examination, hotspot: Hotspot, seconds: float) -> Iterator[tuple[Program, int]]:
    """Yields the kernel's ops with ever more context, each with how often it runs them."""
    program, least = whole.program, whole.bench.least_run_gap
    if not (place := place_of(program, hotspot.lead.id)):
        return
    trips = min(_TRIPS[1], max(_TRIPS[0], round(_TRIPS[0] * least / seconds)))
    for ops in dict.fromkeys(frozenset(neighbourhood(place.block.ops, set(hotspot.kernels[0].ops), k)) for k in _STEPS):
        flat = cut_out(program, place, ops, _stand_ins(whole))
        if not _is_worth_trying(whole, flat):
            return
        if seconds * _MOST_REPEATS > least:
            yield flat, 1
        if place.loop and trips * seconds > least and (looped := in_loop(flat, place.loop, trips)):
            yield looped, trips


def _of_hottest_loop(whole: Examination) -> Iterator[Cut]:
    """Yields the first hot scan that is worth trying as a cut, for time that lies between many small kernels."""

    def share(loop: Op) -> float:
        inside = {op.id for op in walk([loop], CONTROL_FLOW)}
        return sum(kernel.share for kernel in whole.run.kernels if inside.intersection(kernel.ops))

    loops = [(op, place) for place in places(whole.program) for op in place.block.ops if op.name == SCAN]
    for loop, place in loops:
        if not loop.is_chain and share(loop) >= policy.HOT_SHARE:
            program = cut_out(whole.program, place, {loop}, _stand_ins(whole))
            if _is_worth_trying(whole, program):
                yield Cut(_examined(whole, program), share(loop))
                return


def _of_one_device(whole: Examination) -> Iterator[Cut]:
    """Takes apart one device's share of a shard_map, which runs whole even without the outer jit."""
    yield Cut(_examined(whole, one_share(whole.program)), 1.0)


def _of_largest_buffer(whole: Examination) -> Iterator[Iterator[Cut]]:
    """Cuts where the values are small, since a large input or output would cost as much as the buffer does."""
    program, buffers, needed = whole.program, whole.run.buffers, whole.run.footprint
    if device_count(program) > 1 or op_count(program) <= policy.FEW_OPS or not (needed and buffers and buffers[0].ops):
        return
    if not (place := place_of(program, buffers[0].ops[0])):
        return
    ops = neighbourhood(place.block.ops, set(buffers[0].ops))
    lead, count = next(op for op in ops if op.id == buffers[0].ops[0]), 0
    while count != len(ops):
        count = len(ops)
        large = {
            var for op in ops for var in (*reads(op), *op.results) if var.type.bytes > _NEARLY_BACK * buffers[0].bytes
        }
        ops |= {op for op in place.block.ops if large.intersection((*reads(op), *op.results))}
    if _is_worth_trying(whole, smaller := cut_out(program, place, ops, _stand_ins(whole))):
        cut = _examined(whole, smaller, only_compile=True)
        if cut.run.footprint and cut.run.footprint.scratch >= _BACK * buffers[0].bytes:
            yield iter([Cut(cut, min(1.0, cut.run.footprint.total / needed.total), lead)])


def _of_slowest_compilation(whole: Examination) -> Iterator[Iterator[Cut]]:
    found = [whole]

    def takes_most(program: Program) -> bool:
        cut = _examined(whole, program, only_compile=True)
        if is_slow := cut.run.compilation.seconds > _MOST_OF_COMPILING * found[-1].run.compilation.seconds:
            found.append(cut)
        return is_slow

    is_worth_it = device_count(whole.program) == 1 and whole.run.compilation.seconds > _LONG_COMPILATION_SECONDS
    if is_worth_it and list(narrowed(whole.program, takes_most, lambda _: _stand_ins(whole))):
        cut = found[-1]
        if not _may_never_end(whole, cut.program):
            yield iter([Cut(cut, min(1.0, cut.run.compilation.seconds / whole.run.compilation.seconds))])


_FINDERS: dict[str, Callable[[Examination], Iterator[Iterator[Cut]]]] = {
    "run": _of_kernels,
    "memory": _of_largest_buffer,
    "compile": _of_slowest_compilation,
}


def _is_worth_trying(whole: Examination, cut: Program) -> bool:
    is_small = 2 * op_count(cut) <= op_count(whole.program)
    return is_small and bool(cut.outputs) and not _may_never_end(whole, cut)


def _may_never_end(whole: Examination, cut: Program) -> bool:
    """Returns whether it has a loop whose condition may now depend on made-up values."""
    return any(op.name == WHILE for op in walk(cut.ops)) and not set(cut.inputs) <= set(whole.program.inputs)


def _examined(whole: Examination, program: Program, *, only_compile: bool = False) -> Examination:
    run: FirstRun = first_run(whole.bench, program, only_compile=only_compile)
    return replace(whole, program=program, run=run, notes=Notes(missed=whole.notes.missed))


def _stand_ins(whole: Examination) -> StandIns:
    """Returns a function that makes seeded inputs for the values that a cut reads from the rest of the program.

    Reading the real ranges runs the whole program op by op, so it is done only if an array may hold indices.
    """

    def stand_ins(wanted: Sequence[tuple[Var, Op]]) -> list[Input]:
        if any(var.type.kind in ("int", "uint") and var.type.bytes > var.type.numpy.itemsize for var, _ in wanted):
            return whole.probe.seeded(wanted)
        return made_up(wanted)

    return stand_ins


def made_up(wanted: Sequence[tuple[Var, Op]]) -> list[Input]:
    """Returns inputs with seeded values in the usual range of their dtypes."""
    return [seeded(Input(var, stand_in_name(op), *default_range(var.type))) for var, op in wanted]
