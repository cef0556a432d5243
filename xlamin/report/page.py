"""Renders report.html, one file that works offline. It is for the user, and is not attached."""

import math
from collections import Counter
from typing import Any

from xlamin import storage
from xlamin.program.chains import count_of
from xlamin.program.graph import Program, Value, reads, walk
from xlamin.report import words
from xlamin.report.privacy import scrub
from xlamin.report.record import Report
from xlamin.symptoms.verdict import Gap

_WIDTH, _HEIGHT = 420, 150
_COLUMN, _ROW = 170, 62
_MOST_NODES, _MOST_KERNELS = 150, 4


def render(report: Report, program: Program, script: str) -> str:
    lines = Counter(op.source.without_stack for op in walk(program.ops) if op.source)
    return storage.render(
        "report.html.j2",
        report=report,
        criterion=report.criterion,
        words=words,
        timings=_timings(report),
        progress=_progress(report),
        scaling=_scaling(report),
        graph=_graph(report, program),
        lines=[
            (str(source), scrub(source.text), lines[source]) for source in sorted(lines, key=lambda s: (s.file, s.line))
        ],
        script=script,
    )


def _timings(report: Report) -> list[dict[str, Any]]:
    """Lays out a bar for each median, and a dot for each sample. Each program has its own scale."""
    rows = []
    for program, seen in (("original", report.original), ("reduced", report.reduced)):
        if not isinstance(seen, Gap) or not seen.samples:
            continue
        scale = (_WIDTH - 200) / (max(map(max, seen.samples)) or 1)
        for k, (side, median) in enumerate((("jit", seen.slow), ("baseline", seen.fast))):
            dots = [pair[k] * scale for pair in seen.samples]
            rows.append(
                {"label": f"{program}, {side}", "side": side, "cost": median, "length": median * scale, "dots": dots}
            )
    return rows


def _progress(report: Report) -> list[tuple[float, float]]:
    """Returns the corners of a step line that shows the ops over the time of the search, with ops on a log scale."""
    top = math.log(max(2, report.ops.original, *(ops for _, ops in report.progress)))
    points, level = [(0.0, 0.0)], 0.0
    for seconds, ops in report.progress:
        x = (_WIDTH - 60) * seconds / max(report.seconds, seconds, 1)
        below = (_HEIGHT - 40) * (1 - math.log(max(ops, 1)) / top)
        points += [(x, level), (x, below)]
        level = below
    return [*points, (_WIDTH - 60, level)]


def _scaling(report: Report) -> dict[str, Any] | None:
    """Lays out each side's cost over the repeats of a loop, with costs on a log scale."""
    if not report.scaling:
        return None
    sides = {"jit": [point.slow for point in report.scaling], "baseline": [point.fast for point in report.scaling]}
    costs = [max(cost, 1e-9) for side in sides.values() for cost in side]
    low, high = min(costs), max(costs)
    xs = [(_WIDTH - 90) * point.n / report.scaling[-1].n for point in report.scaling]

    def y(cost: float) -> float:
        return (_HEIGHT - 45) * math.log(high / max(cost, low)) / (math.log(high / low) or 1)

    return {
        "lines": {side: list(zip(xs, map(y, own))) for side, own in sides.items()},
        "ticks": list(zip(xs, (point.n for point in report.scaling))),
        "low": low,
        "high": high,
    }


def _graph(report: Report, program: Program) -> dict[str, Any] | None:
    """Lays out the program's graph, or returns None if it is too large.

    Each op is one row below the last of its operands, and each input just above its first reader.
    """
    if len(program.ops) + len(program.inputs) > _MOST_NODES:
        return None
    rows: dict[Value, int] = {}
    for op in program.ops:
        rows |= dict.fromkeys(op.results, 1 + max((rows.get(var, 0) for var in reads(op)), default=0))
    filled, places, nodes = Counter[int](), dict[Value, tuple[int, int]](), []

    def place(values: tuple[Value, ...], row: int, label: str, kernels: list[int] | None) -> None:
        at = 85 + _COLUMN * filled[row], 30 + _ROW * row
        filled[row] += 1
        places.update(dict.fromkeys(values, at))
        type = values[0].type
        nodes.append(
            {"x": at[0], "y": at[1], "label": label, "type": f"{type.dtype}{list(type.shape)}", "kernels": kernels}
        )

    for op in program.ops:
        ids = {inner.id for inner in walk([op])}
        within = [k for k, kernel in enumerate(report.kernels[:_MOST_KERNELS]) if ids.intersection(kernel.ops)]
        place(op.results, rows[op.results[0]], f"{count_of(op)} repeats" if op.is_chain else op.kind, within)
    for each in program.inputs:
        first = min((rows[op.results[0]] for op in program.ops if each.var in reads(op)), default=1)
        place((each.var,), first - 1, "constant" if each.captured else "input", None)
    edges = [(*places[var], *places[op.results[0]]) for op in program.ops for var in dict.fromkeys(reads(op))]
    return {
        "nodes": nodes,
        "edges": edges,
        "width": _COLUMN * max(filled.values()) + 5,
        "height": _ROW * (max(filled) + 1),
    }
