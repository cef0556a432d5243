"""Real workers, with faults planted in their scripts."""

import dataclasses

import jax.numpy as jnp
from programs import arguments
from support import program_of

from xlamin.baselines.eager import Eager
from xlamin.explore.examination import Examination
from xlamin.measure.bench import Bench
from xlamin.symptoms.effort import Effort
from xlamin.triage.findings import Row, Triage
from xlamin.triage.one_program import examine
from xlamin.triage.question import Question

X, Y = arguments()
_LOWERS = "if not hasattr(slow, 'lower'): slow.lower = jax.jit(f).lower"


class Tampering(Bench):
    """Appends code to each script, to plant a fault that no compiler has."""

    planted = ""

    def lift(self, comparison, **options):
        repro = super().lift(comparison, **options)
        return dataclasses.replace(repro, source=f"{repro.source}\nimport os, time\n{self.planted}\n{_LOWERS}")

    def trial(self, repro, **options):
        return super().trial(repro, **options | {"reuse": False})  # one program has many planted suspects


def repro_of(bench, planted, function=lambda x: jnp.sin(x) * 2, args=(X,)):
    bench.planted = planted
    return bench.lift(Eager().apply(program_of(bench.store, function, *args)))


def check(bench, criterion, planted, *function_and_args, effort=Effort.QUICK):
    return criterion.check(bench, repro_of(bench, planted, *function_and_args), effort)


def examined(bench, criterion, planted, function, *args):
    """Returns what triage would find, and the examination."""
    bench.planted = planted
    examination = Examination(bench, program_of(bench.store, function, *args))
    found = Triage()
    examine(examination, Question(symptom=criterion.name).criteria, found, Row("f", None, 1, 1, 0, 0), Question())
    return found.findings, examination
