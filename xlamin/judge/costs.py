"""Measures what each side of a pair costs: a call's time, and its memory."""

import time
from typing import NamedTuple

from xlamin.judge.pair import Pair
from xlamin.measure.bench import Bench
from xlamin.measure.buffers import Footprint, footprint
from xlamin.symptoms.verdict import Gap
from xlamin.worker.runner import script

_BLOCK_SECONDS = 0.02
_LEAST_ROUNDS, _MOST_ROUNDS, _ENOUGH_SECONDS = 3, 15, 1.5


class Costs(NamedTuple):
    calls: Gap  # each sample holds the seconds of a call before the edit, and after it
    memory: tuple[Footprint, Footprint]


def memory_of(bench: Bench, pair: Pair) -> tuple[Footprint, Footprint]:
    with pair.trial(bench) as trial:
        trial.build(["slow", "fast"])
        return footprint(trial, pair.sides[0]), footprint(trial, pair.sides[1])


def costs_of(bench: Bench, pair: Pair) -> Costs:
    """Times the lowered programs in our own worker, in turns, so that no cache or clock of the script's counts."""
    memory, samples = memory_of(bench, pair), list[tuple[float, float]]()
    with pair.trial(bench) as trial:
        deadline = time.monotonic() + _ENOUGH_SECONDS
        while len(samples) < _LEAST_ROUNDS or (len(samples) < _MOST_ROUNDS and time.monotonic() < deadline):
            before, after = (trial.ask(script.block, side, _BLOCK_SECONDS, 1)[0] for side in pair.sides)
            samples.append((before, after))
    return Costs(Gap(tuple(samples)), memory)
