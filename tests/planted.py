"""Real workers, with faults planted in their scripts."""

import dataclasses

import jax.numpy as jnp
from programs import arguments
from support import program_of

from xlamin.baselines import Eager
from xlamin.measure.lab import Lab
from xlamin.symptoms.examination import Examination
from xlamin.symptoms.verdict import Effort

X, Y = arguments()
_LOWERS = "if not hasattr(slow, 'lower'): slow.lower = jax.jit(f).lower"


class Tampering(Lab):
    """Appends code to each script, to plant a fault that no compiler has."""

    planted = ""

    def lift(self, comparison):
        repro = super().lift(comparison)
        return dataclasses.replace(repro, source=f"{repro.source}\nimport os, time\n{self.planted}\n{_LOWERS}")

    def trial(self, repro, **options):
        return super().trial(repro, **options | {"reuse": False})  # one program has many planted suspects


def repro_of(lab, planted, function=lambda x: jnp.sin(x) * 2, args=(X,)):
    lab.planted = planted
    return lab.lift(Eager().apply(program_of(lab.store, function, *args)))


def check(lab, criterion, planted, *function_and_args, effort=Effort.QUICK):
    return criterion.check(lab, repro_of(lab, planted, *function_and_args), effort)


def examined(lab, criterion, planted, function, *args):
    """What triage would find, and the examination."""
    lab.planted = planted
    examination = Examination(lab, program_of(lab.store, function, *args))
    return list(criterion.look(examination)), examination
