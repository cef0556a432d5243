"""Turns a log of compilations into findings.

A log knows a function only by its name, so a finding takes more evidence than it does in a script.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import jax
import numpy as np

from xlamin.capture.recording import Function, Signature
from xlamin.errors import XlaminError
from xlamin.triage.findings import Row, Triage
from xlamin.triage.log_messages import Message, messages
from xlamin.triage.recompiles import recompile_finding

_MOST_TALLIES, _MOST_SIGNATURES = 20_000, 20
_LEAST_REPEATS = 4  # of one signature: a factory often makes three closures, to train, to validate and to test
_LEAST_OF_A_SHARED_NAME = 8  # compilations, where several functions are likely to have the name
_LEAST_ROUTINE_SECONDS = 1.0
# Indexing and making arrays outside jit compile these, each time with other parameters that the log does not show.
_PLUMBING = """
    broadcast_in_dim concatenate convert_element_type copy dynamic_slice dynamic_update_slice gather iota pad reshape
    rev scatter scatter-add select_n slice squeeze stage transpose integer_pow
""".split()  # noqa: SIM905
_JAX_MODULES = (jax.numpy, jax.numpy.linalg, jax.numpy.fft, jax.nn, jax.lax, jax.random)


@dataclass
class _Tally:
    """Counts the compilations of one name in one process, and their seconds."""

    compilations: int = 0
    trace_seconds: float = 0.0
    compile_seconds: float = 0.0
    signatures: Counter[tuple[str, ...]] = field(default_factory=Counter)  # the first few
    is_open: bool = False  # a compilation has begun and not finished
    overlaps: bool = False  # one began while another was open

    def add(self, message: Message) -> None:
        if message.event == "traced":
            self.trace_seconds += message.seconds
        elif message.event == "compiled":
            self.compile_seconds += message.seconds
            self.is_open = False
        else:
            self.compilations += 1
            self.overlaps |= self.is_open
            self.is_open = True
            if message.arrays in self.signatures or len(self.signatures) < _MOST_SIGNATURES:
                self.signatures[message.arrays] += 1

    def function(self, name: str, copies: int) -> Function:
        """Returns the function as one process saw it, of the `copies` that have written these lines."""
        each = (arrays for arrays, count in self.signatures.items() for _ in range(count // copies))
        named = ({f"argument {k}": type for k, type in enumerate(arrays)} for arrays in islice(each, _MOST_SIGNATURES))
        return Function(
            name,
            None,
            compilations=self.compilations // copies,
            trace_seconds=self.trace_seconds / copies,
            compile_seconds=self.compile_seconds / copies,
            signatures=[Signature(0.0, arrays) for arrays in named],
        )


def read_log(path: Path) -> Triage:
    processes = [(tallies, _copies(tallies)) for tallies in _tallies(path)]
    if not processes:
        raise XlaminError(
            f"{path} holds no compilation. Give a script, or its UTF-8 output under JAX_LOG_COMPILES=1 with 2>&1."
        )
    everywhere = (tally.function(name, copies) for tallies, copies in processes for name, tally in tallies.items())
    busiest = {function.name: function for function in sorted(everywhere, key=lambda each: each.compilations)}
    result = Triage()
    if (count := sum(copies for _, copies in processes)) > 1:
        result.notes.append(f"The log holds {count} processes. Each row is of the one that compiled it most often.")
    for function in sorted(busiest.values(), key=lambda each: -each.compile_seconds):
        _enter(function, result)
    result.findings.sort(key=lambda each: each.rank())
    return result


def _tallies(path: Path) -> Iterator[dict[str, _Tally]]:
    """Returns for each process the tallies of the functions that it compiled, by name."""
    tallies: dict[tuple[str, str], _Tally] = {}
    for message in messages(path):
        key = message.process, message.function
        if key in tallies or len(tallies) < _MOST_TALLIES:
            tallies.setdefault(key, _Tally()).add(message)
    processes: dict[str, dict[str, _Tally]] = defaultdict(dict)
    for (process, name), tally in tallies.items():
        if tally.compilations:
            processes[process][name] = tally
    return iter(processes.values())


def _copies(tallies: dict[str, _Tally]) -> int:
    """Returns how many processes have written under one label. Every count is a multiple of that.

    One process that compiles everything in a loop has such counts too, so there must be a sign of others: compilations
    that overlap, or JAX's own among several others.
    """
    overlap = any(tally.overlaps and tally.compile_seconds for tally in tallies.values())
    routine = any(name in _PLUMBING for name in tallies)
    if not overlap and not (routine and len(tallies) > 2):
        return 1
    return math.gcd(*(count for tally in tallies.values() for count in tally.signatures.values()))


def _enter(function: Function, result: Triage) -> None:
    name, times = function.name, function.compilations
    result.rows.append(Row(name, None, None, times, function.trace_seconds, function.compile_seconds))
    if not (finding := recompile_finding(function)):
        return
    repeats = max(Counter(tuple(each.arrays.values()) for each in function.signatures).values())
    is_jaxs_name = any(hasattr(module, name.lstrip("_")) for module in _JAX_MODULES)
    # An operator outside jit compiles once a shape, and so never twice for one signature.
    is_operator = isinstance(getattr(np, name, None), np.ufunc) and repeats == 1
    if name in _PLUMBING or is_operator or (is_jaxs_name and name.startswith("_")):
        if finding.seconds_lost > _LEAST_ROUTINE_SECONDS:
            result.findings.append(finding)
        return
    if name.startswith("<") or (is_jaxs_name and repeats < _LEAST_REPEATS):
        is_clear = times >= _LEAST_OF_A_SHARED_NAME
    else:
        is_clear = repeats >= _LEAST_REPEATS or repeats < times
    if is_clear:
        result.findings.append(finding)
    else:
        result.notes.append(
            f"{name} compiled {times} times, but a log cannot tell whether that is one function. Check the script."
        )
