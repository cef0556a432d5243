"""Finds where a fusion might better end: at values that it computes more often than they have elements."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from xlamin.measure.hotspots import hotspots
from xlamin.measure.profile import Kernel
from xlamin.program.chains import families
from xlamin.program.cost import cost
from xlamin.program.graph import CONTROL_FLOW, Frame, Op, Program, Source, Value, Var, producers, walk
from xlamin.program.locations import is_users_file
from xlamin.program.rolling import rolled
from xlamin.program.sites import Site, Sites, stack_of

_VIEWS = ("broadcast_in_dim", "reshape", "transpose", "convert", "reverse", "slice")
_READS_ANYWHERE = ("gather", "dot_general", "convolution", "reduce_window")  # and so some elements more than once
_LOOP_SHARE = 0.3  # of the time, for a loop to come first
_LEAST_WASTE = 0.03  # of the time, for a site to come before the hottest op's own
_MOST_CARRIED = 2  # so that other sites are tried too
_MOST_VALUES = 100  # finding a value's expression takes a walk through the program


def promising_sites(program: Program, kernels: Sequence[Kernel]) -> Iterator[Site]:
    """Yields the sites at which ending a fusion may save time, the best first.

    Without kernels, the whole program counts as one fusion.
    """
    ops = [op for op in walk(program.ops, CONTROL_FLOW) if op.name not in CONTROL_FLOW]
    made, sites = producers(ops), Sites(program)
    # Within one fusion, the work behind an expression's evaluations overlaps, so only the costliest counts.
    wasted: dict[Site, dict[int, float]] = defaultdict(dict)
    for (fusion, var), waste in _waste(ops, kernels).most_common(_MOST_VALUES):
        wasted[sites.giving(made[var], var)].setdefault(fusion, waste)
    totals = {site: sum(each.values()) for site, each in wasted.items()}
    ranked = sorted(totals, key=lambda site: -totals[site])
    wasteful = [site for site in ranked[:2] if totals[site] > _LEAST_WASTE]
    # A costly op may also be rewritten together with its neighbours, or be copied for their sake.
    near = [value for hot in hotspots(kernels, program)[:1] for value in (*hot.lead.results, *hot.lead.operands)]
    beside = [sites.giving(made[var], var) for var in near if isinstance(var, Var) and _is_computed(made.get(var))]
    carried = [sites.giving(made[var], var) for var in _carried(program, kernels) if var in made]
    ordered = dict.fromkeys([*carried[:1], *wasteful, *carried[1:], *beside[:1], *ranked, *beside[1:]])
    return (
        site for site in ordered if not {var.id for var in program.outputs if isinstance(var, Var)} >= {*site.values}
    )


def around_line(program: Program, line: Source) -> Iterator[Site]:
    """Yields the values that the ops of this line read from other lines, and then those that they give."""
    ops = list(walk(program.ops, CONTROL_FLOW))
    own, made, sites = [op for op in ops if str(op.source) == str(line)], producers(ops), Sites(program)
    read = [value for op in own for value in op.operands if value in made and made[value] not in own]
    carried = [value for op in own if op.name in CONTROL_FLOW for region in op.regions for value in region.results]
    for var in dict.fromkeys([*read, *carried, *(var for op in own[-1:] for var in op.results)]):
        if isinstance(var, Var) and var in made and not made[var].is_splat:
            yield sites.giving(made[var], var)


def hot_statements(program: Program, kernels: Sequence[Kernel]) -> Iterator[Site]:
    """Yields the value of each line of the user's and of each call of their functions, the costliest first."""
    shares = Counter[int]()
    for kernel in kernels:
        shares.update(dict.fromkeys(kernel.ops, kernel.share / max(1, len(kernel.ops))))
    weights: dict[Frame, tuple[float, float]] = {}
    calls = set[Frame]()
    for op in walk(program.ops, CONTROL_FLOW):
        own = [frame for frame in stack_of(op) if is_users_file(frame.path)]
        calls.update(own[1:])
        for frame in own:
            time, work = weights.get(frame, (0.0, 0.0))
            weights[frame] = time + shares[op.id], work + cost(op)
    by_width = sorted(weights, key=lambda frame: (frame.end_line, frame.end_column - frame.column))
    widest = {(frame.path, frame.line): frame for frame in by_width}
    sites, outputs = Sites(program), {var.id for var in program.outputs if isinstance(var, Var)}
    for frame in sorted(weights, key=weights.__getitem__, reverse=True):
        if frame in calls or widest[frame.path, frame.line] == frame:
            site = sites.at(frame, back_to_back=True)
            if not outputs.issuperset(site.values):
                yield site


def _carried(program: Program, kernels: Sequence[Kernel]) -> list[Var]:
    """Returns a few values that the costliest unrolled loop hands from one repeat to the next.

    The work behind such a value grows with each repeat.
    """
    whole = rolled(program)
    kept = {op.id for op in walk(whole.ops, CONTROL_FLOW)}
    share = sum(kernel.share for kernel in kernels if not kept.issuperset(kernel.ops)) if kernels else 1.0
    if share <= _LOOP_SHARE or not (found := families(whole)):
        return []
    chain = found[0][0]
    (body,) = chain.regions
    computed = {var for op in body.ops if not op.is_python for var in op.results}
    return [var for var in dict.fromkeys(body.results[: chain.carries]) if var in computed][:_MOST_CARRIED]


def _is_computed(op: Op | None) -> bool:
    return op is not None and op.kind not in (*_VIEWS, "iota")


def _elements(value: Value) -> int:
    return max(1, math.prod(value.type.shape))


def _waste(ops: Sequence[Op], kernels: Sequence[Kernel]) -> Counter[tuple[int, Var]]:
    """Estimates, for each fusion and value, the share of the time that goes on computing the value again."""
    by_id, position = {op.id: op for op in ops}, {op.id: k for k, op in enumerate(ops)}
    fusions = [(sorted(by_id.keys() & kernel.ops, key=position.__getitem__), kernel.share) for kernel in kernels]
    fusions = fusions or [(list(by_id), 1.0)]
    homes = Counter(id for ids, _ in fusions for id in ids)
    waste = Counter[tuple[int, Var]]()
    for fusion, (ids, share) in enumerate(fusions):
        fused = [by_id[id] for id in ids]
        work, times = _work_behind(fused), _times_read(fused)
        whole = max(work.values(), default=0) or 1.0
        for op in filter(_is_computed, fused):
            for var in op.results:
                repeats = max(1.0, times[var]) * homes[op.id]
                behind = min(1.0, repeats * work[var] / whole)
                waste[fusion, var] = share * behind * (1 - 1 / repeats)  # type: ignore[assignment]
    return +waste


def _work_behind(fused: Sequence[Op]) -> dict[Value, float]:
    """Returns for each value the work along the costliest path of these ops that leads to it."""
    work: dict[Value, float] = {}
    for op in fused:
        behind = max((work.get(value, 0.0) for value in op.operands), default=0.0)
        work |= dict.fromkeys(op.results, behind + cost(op))
    return work


def _times_read(fused: Sequence[Op]) -> dict[Value, float]:
    """Estimates how many times a fusion computes each element of each value.

    Readers at the same index share one computation, and each reader at another index needs its own.
    """
    times: dict[Value, float] = defaultdict(float)
    in_step: set[Value] = set()
    for op in reversed(fused):
        for position, value in enumerate(op.operands):
            growth = _elements(op.results[0]) / _elements(value)
            if op.kind in _VIEWS:
                times[value] += growth * max(1.0, times[op.results[0]])
            elif op.kind in _READS_ANYWHERE and position == 0:
                times[value] += max(2.0, growth)
            elif value not in in_step:
                in_step.add(value)
                times[value] += 1
    return times
