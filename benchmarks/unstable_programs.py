"""Seeded programs whose own arithmetic is at fault: none may get a false draft, or have its data in one."""

import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import xlamin
from xlamin import compat
from xlamin.explore.examination import Examination
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.program.comparison import Setup
from xlamin.program.parse import parse
from xlamin.program.values import ValueStore
from xlamin.symptoms.mismatch import Mismatch
from xlamin.triage import wrong_results

PROGRAMS = 200
SIZE = 16  # one shape, so that all programs share the compilations of their single ops
# Each step makes a new `x` from `x` and `y`. `xp` is jax.numpy or NumPy.
ILL_CONDITIONED = (
    "(x + {large}) - {large}",
    "(x * y - y * x) * {large}",
    "(x * x + {large}) - (x * x - 1) - {large}",
    "xp.sqrt((x * y) ** 2 - x * x * y * y)",
    "xp.mean((x + {large}) ** 2) - xp.mean(x + {large}) ** 2 + x",
    "xp.floor(x / 7 * 7 - x + 1) + y",
    "xp.sin(x * {large} / 3 + y)",
    "logistic_map(xp.abs(xp.sin(x)))",
    "xp.where(x / 3 * 3 == x, x, y)",
)
OVERFLOWING = (
    "xp.exp(x + {edge}) * xp.exp(y - {edge})",
    "xp.exp(x - {edge}) * xp.exp(y + 85)",
    "xp.log(xp.exp(x + {edge})) - {edge}",
    "xp.exp(x + {edge}) / xp.exp(y + {edge})",
    "x * 1e30 * 1e15 * 1e-30",
    "x * 1e-30 * 1e-15 * 1e30",
    "xp.sqrt((x * 1e25) * (x * 1e25)) / 1e25",
    "xp.exp(x * {large} / 0.07 - xp.max(x * {large} / 0.07))",
)
MASKING = (
    "(y > 1) * xp.log(y - 1) + x",
    "(y > 1) * xp.log(x * (y > 1))",
    "(y > 1) * (x / (y > 1))",
    "xp.where(y > 1, xp.sqrt(y - 1), x)",
    "xp.sum((y > 1) * xp.sqrt(y - 1) >= 0) + x",
    "xp.nan_to_num((y > 1) * xp.sqrt(y - 1) + 1) * x",
)
PLAIN = ("x * y", "x + y", "xp.tanh(x)", "x - xp.mean(x)", "x / y")

MARKERS = (48211.0, 73519.0, 61873.0, 12547.0, 55903.0, 91283.0, 67341.0)
# XLA takes `abs(x) >= 0` to be true even of a NaN. These put that real fault beside private arrays and scalars.
WITH_A_FAULT = (
    lambda data, rate: (jnp.abs(data) >= 0).sum() * rate,
    lambda data, rate: jnp.where(jnp.abs(data * rate) >= 0, data, rate),
    lambda data, rate: jnp.abs(jnp.sqrt(data - rate)) >= 0,
    lambda data, rate: jnp.abs(jnp.sqrt(np.float32(MARKERS[::-1] + (1.0,)) - data)) >= 0,
)


def logistic_map(x):
    for _ in range(25):
        x = 3.99 * x * (1 - x)
    return x


def generated(seed: int) -> tuple[list[str], list[np.ndarray]]:
    rng = random.Random(seed)
    family = (ILL_CONDITIONED, OVERFLOWING, MASKING)[seed % 3]
    steps = [rng.choice(PLAIN), rng.choice(family), rng.choice(PLAIN + ILL_CONDITIONED + OVERFLOWING + MASKING)]
    numbers = {"large": rng.choice([1e4, 1e6, 1e8]), "edge": rng.choice([87.0, 90.0, 100.0])}
    inputs = np.random.default_rng(seed).uniform(0.1, 2, (2, SIZE)).astype(np.float32)
    return [step.format(**numbers) for step in steps], list(inputs)


def function_of(steps: list[str], xp):
    def function(x, y):
        for step in steps:
            x = eval(step, {"xp": xp, "x": x, "y": y, "logistic_map": logistic_map})
        return x

    return function


def numpy_sides_against_jit(steps: list[str], inputs: list[np.ndarray]) -> bool:
    """With none of xlamin's code: on some element, NumPy's float64 is finite, near the plain call, and far from jit."""
    with np.errstate(all="ignore"):
        exact = function_of(steps, np)(*(x.astype(float) for x in inputs))
    function, scale = function_of(steps, jnp), np.abs(exact[np.isfinite(exact)]).max(initial=0)
    plain, jitted = (side(*map(jnp.asarray, inputs)) for side in (function, jax.jit(function)))
    is_near = [np.isclose(side, exact, rtol=1e-2, atol=1e-3 * scale) for side in (plain, jitted)]
    return bool((np.isfinite(exact) & is_near[0] & ~is_near[1]).any())


def arithmetic(seeds=range(PROGRAMS)) -> bool:
    """Only a fault leads to a draft, so the programs are examined and not reduced."""
    answers = Counter()
    with tempfile.TemporaryDirectory() as folder, Bench(Setup(), ValueStore(Path(folder)), Budget(3600)) as bench:
        for seed in seeds:
            steps, inputs = generated(seed)
            traced = jax.jit(function_of(steps, jnp)).trace(*inputs)
            compat.mark_stages(traced)
            lowered = traced.lower()
            program = parse(lowered.compiler_ir(), bench.store, compat.main_arguments(lowered, inputs, {}))
            examination = Examination(bench, program)
            found = list(wrong_results.look(examination, Mismatch()))
            if any(each.fault for each in found):
                answer = "a draft that NumPy supports" if numpy_sides_against_jit(steps, inputs) else "a FALSE draft"
            elif found:
                answer = "unstable"
            else:
                answer = (
                    "could not tell"
                    if examination.notes.all_missed
                    else "rounding"
                    if examination.notes.leads
                    else "agree"
                )
            answers[answer] += 1
            if "draft" in answer or examination.notes.all_missed:
                print(f"seed {seed}: {answer}: {'; '.join([*steps, *examination.notes.all_missed])}", flush=True)
    print(f"{len(seeds)} programs:", dict(answers), flush=True)
    return not answers["a FALSE draft"]


def markers(out: Path) -> bool:
    drafts = leaks = 0
    for number, function in enumerate(WITH_A_FAULT):
        data = np.float32([*MARKERS, np.nan if number < 2 else 1.0])
        options = {"symptom": "mismatch", "budget": 120, "explain": False}
        reduction = xlamin.reduce(function, data, np.float32(58369), output=out / f"markers-{number}", **options)
        if reduction.status == "confirmed":
            text = (reduction.bundle / "issue.md").read_text(encoding="utf-8")
            numbers = {abs(float(each)) for each in re.findall(r"\d+(?:\.\d*)?(?:e[-+]?\d+)?", text)}
            drafts, leaks = drafts + 1, leaks + len(numbers & {*MARKERS, 58369.0})
    print(f"{drafts} drafts of {len(WITH_A_FAULT)} programs with markers, which hold {leaks} markers", flush=True)
    return drafts > 0 and not leaks
