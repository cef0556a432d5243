"""Judges whether a pair gives the same values on its inputs."""

import math
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from xlamin import scratch
from xlamin.judge.pair import Pair
from xlamin.lift.watched import lift_watched
from xlamin.measure.bench import Bench, Trial
from xlamin.program import graph
from xlamin.program.chains import unrolled
from xlamin.program.graph import Program, variables, walk
from xlamin.program.precision import epsilon, in_float64, is_inexact
from xlamin.program.sharding.unshard import unsharded
from xlamin.program.size import fingerprint, op_count
from xlamin.program.tolerance import tolerances
from xlamin.worker.runner import compare, hard_inputs, judging

_MOSTLY = 0.5
_FLOAT64_DIGITS = 2 / 3  # that count in a result which is float64 itself, as its reference is no finer
_SLOW_TO_COMPILE = 1000  # ops; a reference runs only a few times, so LLVM need not optimise so many


class MostlyNaN(Exception):
    """Says that the first side's results are mostly NaN, which any edit would match."""


class Disagreement(Struct, frozen=True):
    """Describes the element on which the two sides are furthest apart, in the first output that differs."""

    output: int
    index: tuple[int, ...]
    values: tuple[str, str, str]  # before, after, and before in float64
    count: int  # of that output's elements that differ
    total: int
    size: float  # of the difference, as a share of the output's largest element
    nearer: Literal["old", "new", "neither"]  # to the old one in float64
    is_on_paper: bool  # they differ in float64 too. Otherwise one side rounds much worse
    is_undecided: bool = False  # rounding moves this output as far, so the edit may or may not be the cause

    def words(self, label: str = "") -> str:
        """Returns the disagreement in a few sentences. `label` names the output."""
        (old, new, exact), label = self.values, label or f"result {self.output}"
        element = f"element {list(self.index)} of " if self.index else ""
        sentences = [f"{element}{label} was {old} and is {new}"]
        if self.index:
            size = f", by up to {self.size:.2g} times the largest" if self.size < 1e99 else ""
            sentences.append(f"{self.count:,} of its {self.total:,} elements differ{size}")
        if self.is_undecided:
            return ". ".join([*sentences, "Rounding alone moves it as far, so this neither shows nor clears the edit"])
        nearer = "" if self.nearer == "neither" else f", which is nearer to the {self.nearer} value"
        sentences.append(f"In float64 the old version gives {exact}{nearer}")
        if self.is_on_paper:
            return ". ".join([*sentences, "The versions differ in float64 too, so this is no rounding"])
        return ". ".join([*sentences, "The versions agree in float64, so one of them rounds worse"])


def disagreement(
    bench: Bench, pair: Pair, *, is_real_data: bool = True, within_tolerance: bool = False, on_paper: bool = False
) -> Disagreement | None:
    """Returns where the pair differs on its inputs, or None. On real data, it may raise MostlyNaN.

    With `within_tolerance`, results that are as close as their dtypes and ops allow pass without a reference.
    With `on_paper`, only the float64 forms are compared, which spares two compilations.
    """
    with pair.trial(bench) as trial:
        return _in_trial(trial, pair, is_real_data, within_tolerance, on_paper)


def on_hard_inputs(bench: Bench, pair: Pair) -> Iterator[tuple[str, Disagreement]]:
    """Yields each kind of hard input, such as NaN or ties, on which the pair differs."""
    if bench.setup.target:
        return
    with pair.trial(bench) as trial:
        for kind in hard_inputs.KINDS:
            for worker in dict.fromkeys(map(trial.worker_of, pair.sides)):
                bench.call(worker, hard_inputs.use, kind)
            if found := _in_trial(trial, pair, is_real_data=None, within_tolerance=True, on_paper=False):
                yield kind, found


def _in_trial(
    trial: Trial, pair: Pair, is_real_data: bool | None, within_tolerance: bool, on_paper: bool
) -> Disagreement | None:
    """Returns where a loaded pair differs on the inputs that it now has, or None.

    `is_real_data` is None for hard inputs, where a NaN is to be expected and must be matched.
    """
    bench, (before, after) = trial.bench, pair.programs
    if bench.setup.target:  # its sides run on the CPU only through this request
        return None if not trial.agreement().differing else _WITHOUT_REFERENCE
    allowed = [*map(max, tolerances(before, bench.setup.backend), tolerances(after, bench.setup.backend))]
    if not on_paper:
        _bring_together(trial)
        is_equal, is_close, share_of_nan = bench.call(trial.own, judging.glance, *pair.sides, allowed)
        if is_real_data and share_of_nan > _MOSTLY:
            raise MostlyNaN
        if is_equal or (within_tolerance and is_close):
            return None
    found = bench.call(
        trial.own,
        judging.disagreement,
        sides=None if on_paper else list(pair.sides),
        keys=_references(trial, before, after),
        epsilons=[_epsilon(each.type) for each in before.outputs],
        tolerances=allowed,
        has_new_constants=not _constants(after) <= _constants(before) or _finest(before) < 1e-10,
        is_narrower=_coarsest(after) > _coarsest(before) or _finest(after) > _finest(before),
        heeds_nan=is_real_data is not False,
    )
    return msgspec.convert(found, Disagreement) if found else None


_WITHOUT_REFERENCE = Disagreement(0, (), ("?", "?", "?"), 0, 0, math.inf, "neither", True)


def _bring_together(trial: Trial) -> None:
    """Compiles both sides, and has the suspect's worker know the results of one that another release runs."""
    trial.build(["slow", "fast"])
    if trial.worker_of("fast") is not trial.own:
        with scratch.folder() as folder:
            trial.ask(compare.save, "fast", f"{folder}/outputs.npz")
            trial.bench.call(trial.own, compare.adopt, "fast", f"{folder}/outputs.npz")


def _references(trial: Trial, before: Program, after: Program) -> list[str]:
    """Has the worker hold the float64 form of each program, and returns their keys."""
    bench, programs = trial.bench, (before, after)
    inputs = [(each.var.type, each.captured and (each.key, each.low, each.cycle)) for each in before.inputs]
    keys = [repr((fingerprint(_reading_all(each), structure_only=True), inputs)) for each in programs]
    if not all(bench.call(trial.own, judging.knows, key) for key in keys):
        wide = (in_float64(unsharded(unrolled(each))) for each in programs)
        lifted = {key: lift_watched(each, bench.setup, bench.store, {}) for key, each in zip(keys, wide)}
        is_large = max(map(op_count, programs)) > _SLOW_TO_COMPILE and bench.setup.backend == "cpu"
        bench.call(trial.own, judging.add_references, lifted, {"xla_backend_optimization_level": 0} if is_large else {})
    return keys


def _reading_all(program: Program) -> Program:
    """Returns the program with its inputs among its outputs, so that its fingerprint tells which op reads which."""
    return msgspec.structs.replace(program, outputs=(*program.outputs, *program.body.params))


def _epsilon(type: graph.Type) -> float:
    if not is_inexact(type):
        return 0.0
    return epsilon(type) ** _FLOAT64_DIGITS if epsilon(type) < 1e-10 else epsilon(type)


def _constants(program: Program) -> set[object]:
    """Returns the floats in its text and the tables that it reads, but for those that are never rounded, such as 1."""
    read = {value for op in walk(program.ops) for value in op.operands}
    literals = (value for value in read if isinstance(value, graph.Literal) and is_inexact(value.type))
    tables = (each.var for each in program.inputs if each.var in read and is_inexact(each.var.type))
    numbers = (abs(each.number) for each in literals)
    return {*(each for each in numbers if math.isfinite(each) and each not in (0, 1)), *tables}


def _epsilons(program: Program) -> list[float]:
    return [epsilon(var.type) for var in variables(program) if is_inexact(var.type)] or [0.0]


def _coarsest(program: Program) -> float:
    return max(_epsilons(program))


def _finest(program: Program) -> float:
    return min(_epsilons(program))
