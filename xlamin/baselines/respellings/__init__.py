"""The tables of equal spellings, one rule a file. Each rule for time has won by 3x in benchmarks/sweep.py."""

from xlamin.baselines.respellings import phases, pieces, shifts

IN_JAX = {rule.name: rule for rule in (shifts.RULE, phases.RULE)}
FOR_MEMORY = {pieces.RULE.name: pieces.RULE}
