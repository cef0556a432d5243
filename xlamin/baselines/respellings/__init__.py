"""The tables of equal spellings, one rule a file. Each rule has won by 3x in benchmarks/sweep.py."""

from xlamin.baselines.respellings import phases, shifts

IN_JAX = {rule.name: rule for rule in (shifts.RULE, phases.RULE)}
