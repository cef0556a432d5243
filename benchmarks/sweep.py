"""Times families of ops against equal spellings and NumPy: python benchmarks/sweep.py [WORD ...]

Each op meets every rule of `respelled` and `numpy` that matches it, and the rivals that sweep_ops.py lists.
A rival that wins by 3x should become a rule, and a rule that wins nowhere on any release should go.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from sweep_ops import Case, cases

from xlamin import baselines
from xlamin.baselines.base import Clues
from xlamin.lift.script import lift
from xlamin.policy import SLOW_OP_RATIO
from xlamin.program.comparison import Setup
from xlamin.program.parse import parse
from xlamin.program.values import ValueStore

SECONDS, MOST_CALLS = 0.05, 7


def timed(function: Callable[..., Any], arrays: list[Any]) -> tuple[float, list[np.ndarray]]:
    """The seconds of the best call after the first, and the values."""
    values, times = jax.block_until_ready(function(*arrays)), list[float]()
    while sum(times) < SECONDS and len(times) < MOST_CALLS:
        start = time.perf_counter()
        jax.block_until_ready(function(*arrays))
        times.append(time.perf_counter() - start)
    return min(times), [np.asarray(leaf).astype(np.complex64) for leaf in jax.tree.leaves(values)]


def rivals(case: Case, arrays: list[Any], store: ValueStore) -> Iterator[tuple[str, Callable[..., Any]]]:
    program = parse(jax.jit(case.op).lower(*arrays).compiler_ir(), store)
    for name in ("respelled", "numpy"):
        for baseline in baselines.find(name).candidates(program, Clues()):
            comparison, script = baseline.apply(program), dict[str, Any]()
            assert comparison
            exec(lift(comparison, Setup(), store, None, in_place=True).source, script)
            yield f"[{baseline.spec}]", script["fast"]
    yield from ((name, jax.jit(rival)) for name, rival in case.in_jax.items())
    if case.in_numpy:
        yield "NumPy", partial(on_host, case.in_numpy)


def on_host(function: Callable[..., Any], *arrays: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*map(np.asarray, arrays))


def row(case: Case, store: ValueStore) -> str:
    arrays = [jax.device_put(array) for array in case.arrays()]
    seconds, expected = timed(jax.jit(case.op), arrays)
    results = []
    for name, rival in rivals(case, arrays, store):
        other, values = timed(rival, arrays)
        if not all(np.allclose(*pair, rtol=2e-2, equal_nan=True) for pair in zip(values, expected, strict=True)):
            results.append(f"{name} DIFFERS")
        else:
            results.append(f"{name} {seconds / other:.1f}x{' WINS' if seconds > SLOW_OP_RATIO * other else ''}")
    return f"{case.name:44} {1e3 * seconds:7.1f} ms  {', '.join(results)}"


def main(words: list[str]) -> None:
    print(f"jax {jax.__version__}. Rules are in brackets.")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases():
            if not words or any(word in case.name for word in words):
                with jax.enable_x64("64" in case.name.replace("complex64", "")):
                    print(row(case, ValueStore(Path(folder))), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
