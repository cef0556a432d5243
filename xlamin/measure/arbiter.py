"""Asks a worker which side of a loaded repro is right, and why the other is not."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp

from xlamin.lift.reference import runs_on_host
from xlamin.lift.watched import lift_watched
from xlamin.measure.bench import Bench, Trial
from xlamin.program.chains import unrolled
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Var, producers, walk
from xlamin.program.precision import (
    PRODUCTS,
    epsilon,
    in_float64,
    is_inexact,
    product_epsilon,
    random_outputs,
    rounds,
    sums,
    vector_axes,
)
from xlamin.program.sharding.unshard import unsharded
from xlamin.worker.runner import arbiter

_LIBRARY_ULPS = 4  # by which XLA's own transcendental functions may be off


@dataclass(frozen=True)
class Arbiter:
    bench: Bench
    program: Program
    on_host: bool = False  # of the reference
    is_strict: bool = False  # only rounding excuses a difference, and an eigenvector's other sign or chance does not

    @classmethod
    def of(cls, bench: Bench, comparison: Comparison, *, is_strict: bool = False) -> "Arbiter":
        return cls(bench, unsharded(unrolled(comparison.program)), runs_on_host(comparison), is_strict)

    @cached_property
    def notes(self) -> dict[int, dict[str, Any]]:
        ops = list(walk(self.program.ops, CONTROL_FLOW))
        products = {var for var, op in producers(ops).items() if op.kind in PRODUCTS}
        return {op.id: _note(op, products, self.bench.setup.backend, self.is_strict) for op in ops if rounds(op)}

    def watched(self, program: Program, notes: dict[int, Any]) -> dict[str, Any]:
        return lift_watched(unsharded(program), self.bench.setup, self.bench.store, notes)

    @cached_property
    def narrow(self) -> dict[str, Any]:
        """Returns the program in its own dtypes, with each op that rounds watched."""
        return self.watched(self.program, self.notes)

    def _arguments(self, wide_notes: dict[int, Any]) -> dict[str, Any]:
        return {
            "narrow": self.narrow,
            "wide": self.watched(in_float64(self.program), wide_notes),
            "on_host": self.on_host,
            "random": [] if self.is_strict else random_outputs(self.program),
        }

    def arbitrate(
        self, trial: Trial, tolerances: list[list[float]], *, counts_non_finite: bool, is_thorough: bool
    ) -> list[dict[str, Any]]:
        """Returns what is seen at each of these sets of tolerances."""
        return trial.ask(
            arbiter.arbitrate,
            **self._arguments({}),
            tolerances=tolerances,
            counts_non_finite=counts_non_finite,
            is_thorough=is_thorough,
        )

    def first_event(self, trial: Trial) -> tuple[int, Op] | None:
        """Returns one of the events of `runner.extremes`, and the op that has it."""
        if not self.notes or not (found := trial.ask(arbiter.first_event, **self._arguments(self.notes))):
            return None
        id = list(self.notes)[found[1]]
        return found[0], next(op for op in walk(self.program.ops) if op.id == id)


def _note(op: Op, products: set[Any], backend: str, is_strict: bool) -> dict[str, Any]:
    """Returns what a worker must know of an op that rounds."""
    type = next(var.type for var in op.results if is_inexact(var.type))
    limits, coarse = jnp.finfo(type.numpy), product_epsilon(op, backend)
    is_narrow = type.numpy.itemsize < 4  # then it is computed in float32, and rounded once
    # A sum may take a product unrounded, in a fused multiply-add, while another op takes it rounded.
    terms = [value for value in op.operands if sums(op) or (op.kind in ("add", "subtract") and value in products)]
    return {
        "nudge": max(coarse, epsilon(type) * (1 if is_narrow else _LIBRARY_ULPS)),
        "terms": [value.id for value in terms if isinstance(value, Var)],
        "sums": sums(op),
        "vector_axes": [] if is_strict else vector_axes(op),
        "is_coarse": bool(coarse),
        "is_product": op.kind == "multiply",
        "range": (float(limits.smallest_subnormal if type.dtype == "float16" else limits.tiny), float(limits.max)),
    }
