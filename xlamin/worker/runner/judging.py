"""Tells whether two sides of the loaded script compute the same, by the float64 form of each.

In float64, two programs that are equal on paper agree far below what their own dtypes can show. So a difference there
is the edit's doing however small it is, and one that is not there is a matter of accuracy.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.worker.runner import script, watched
from xlamin.worker.runner.compare import Arrays, differs, distance, is_inexact, widened

_CLEARLY = 4  # times what rounding does
_NUDGES, _NUDGE_ULPS = 2, 2
_LESS_ACCURATE = 10  # times the other side's error, where both use the same dtypes
_FAR_APART = 0.01  # of an output's size
_references: dict[str, tuple[Callable[..., Any], list[Any]]] = {}  # by key: the function, and what it captures


class _Output(NamedTuple):
    """Holds one output as each side computes it, and as each would in float64."""

    before: np.ndarray
    after: np.ndarray
    exact_before: np.ndarray
    exact_after: np.ndarray
    nudged: list[np.ndarray]  # `exact_before`, for inputs that are moved in their last places
    epsilon: float


def glance(before: str, after: str, tolerances: list[float]) -> tuple[bool, bool, float]:
    """Returns whether the sides are equal, whether they are within these tolerances, and the first's share of NaN."""
    old, new = widened(script.outputs(before)), widened(script.outputs(after))
    is_equal = all(np.array_equal(a, b, equal_nan=a.dtype.kind in "fc") for a, b in zip(old, new))
    is_close = is_equal or not any(differs(b, a, each).any() for a, b, each in zip(old, new, tolerances))
    return is_equal, is_close, sum(int(np.sum(x != x)) for x in old) / max(1, sum(x.size for x in old))


def sums(side: str) -> list[list[float]]:
    """Returns for each output a few numbers by which it can be recognised among others of its type."""
    flat = (
        np.nan_to_num(np.abs(x) if x.dtype.kind == "c" else x.astype(float)).ravel()
        for x in widened(script.outputs(side))
    )
    return [[float(x.sum()), float(np.abs(x).sum()), float(x[::3].sum())] for x in flat]


def knows(key: str) -> bool:
    return key in _references


def add_references(programs: dict[str, dict[str, Any]], options: dict[str, Any]) -> None:
    """Takes the float64 forms of both sides, as `lift_watched` gives them, in place of any earlier ones."""
    _references.clear()
    for key, program in programs.items():
        scope = watched.scope_of(program)
        _references[key] = jax.jit(scope[program["function"]], compiler_options=options), list(scope["CAPTURED"])


def disagreement(
    sides: list[str] | None,
    keys: list[str],
    epsilons: list[float],
    tolerances: list[float],
    has_new_constants: bool,
    is_narrower: bool,
    heeds_nan: bool,
) -> dict[str, Any] | None:
    """Returns the fields of a `Disagreement`, or None. Without `sides`, only the float64 forms are compared.

    Unless it `heeds_nan`, an element counts only where the first side is finite.
    """
    exact = [_exact(key) for key in keys]
    actual = [widened(script.outputs(side)) for side in sides] if sides else exact
    nudged = [_exact(keys[0], np.random.default_rng(seed)) for seed in range(_NUDGES)]
    undecided = None
    for position, (epsilon, tolerance) in enumerate(zip(epsilons, tolerances)):
        before, after, exact_before, exact_after, *moved = (each[position] for each in (*actual, *exact, *nudged))
        output = _Output(before, after, exact_before, exact_after, moved, epsilon)
        counts = np.ones(before.shape, bool) if heeds_nan else np.isfinite(before) & np.isfinite(exact_before)
        if (wrong := _on_paper(output, counts, has_new_constants)).any():
            return _example(output, wrong, position) | {"is_on_paper": True}
        if (wrong := _in_accuracy(output, counts, tolerance, is_narrower)).any():
            return _example(output, wrong, position) | {"is_on_paper": False}
        if not undecided and (apart := _far_apart_on_paper(output, counts)).any():
            undecided = _example(output, apart, position) | {"is_on_paper": True, "is_undecided": True}
    return undecided


def _exact(key: str, rng: np.random.Generator | None = None) -> Arrays:
    function, captured = _references[key]
    arrays = [*captured, *script.inputs]
    with watched.x64(True):
        return widened(function(*([_nudged(x, rng) for x in arrays] if rng else arrays)))


def _nudged(x: Any, rng: np.random.Generator) -> Any:
    """Moves all elements one way, as a constant's rounding does, and each a little by chance."""
    if not is_inexact(x):
        return x
    ulps = rng.choice([-1, 1]) * _NUDGE_ULPS + rng.integers(-1, 2, x.shape)
    return (widened(x)[0] * (1 + ulps * float(jnp.finfo(x.dtype).eps))).astype(x.dtype)


def _on_paper(output: _Output, counts: np.ndarray, has_new_constants: bool) -> np.ndarray:
    """Marks where the float64 forms differ by more than the rounding of a constant could make them."""
    exact = output.exact_before
    gap = np.where(counts, distance(output.exact_after, exact), 0)
    if not gap.any():
        return gap > 0
    noise = np.max([distance(each, exact) for each in (output.before, *output.nudged)], axis=0)
    noise = np.where(counts & np.isfinite(noise), noise, 0)
    last_place = output.epsilon * np.abs(np.where(np.isfinite(exact), exact, 0))
    if not has_new_constants:
        # Only float64's own rounding is left, and that is many times smaller than the narrow dtype's.
        return gap > last_place / 2 + noise / 100 + noise.mean() / 100
    usual = last_place + noise.mean()
    wrong = gap > _CLEARLY * (usual + noise)
    # At a step or a kink, any rounding flips a few elements by much. So few, by so little, prove nothing.
    flips = np.sum(noise > _CLEARLY * usual)
    is_like_flips = wrong.sum() <= _CLEARLY * flips and gap[wrong].max(initial=0) <= _CLEARLY * noise.max()
    return wrong & (not is_like_flips)


def _far_apart_on_paper(output: _Output, counts: np.ndarray) -> np.ndarray:
    """Marks a large difference of the float64 forms. Where rounding does as much, as in chaos, it hides any edit."""
    gap = np.where(counts, distance(output.exact_after, output.exact_before), 0)
    sizes = (_size(np.abs(np.where(np.isfinite(each), each, 0))) for each in (output.before, output.exact_before))
    least = _FAR_APART * max(sizes)
    return (gap > least) & (_size(gap) > least)


def _in_accuracy(output: _Output, counts: np.ndarray, tolerance: float, is_narrower: bool) -> np.ndarray:
    """Marks where the sides differ because one of them is much further from its float64 form."""
    errors = [
        np.where(counts, distance(own, exact), 0)
        for own, exact in ((output.before, output.exact_before), (output.after, output.exact_after))
    ]
    exact = np.where(np.isfinite(output.exact_before), output.exact_before, 0)
    moved = max(_size(np.nan_to_num(distance(each, output.exact_before), posinf=0)) for each in output.nudged)
    better, worse = sorted(map(_size, errors))
    usual = better + output.epsilon * _size(np.abs(exact))
    if is_narrower and worse > _CLEARLY * usual:
        return counts & (distance(output.before, output.after) > 0)
    is_apart = worse > _LESS_ACCURATE * (usual + moved) or np.isinf(worse)
    return counts & differs(output.after, output.before, tolerance) & is_apart


def _size(errors: np.ndarray) -> float:
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(np.square(errors, dtype=float)))) if errors.size else 0.0


def _example(output: _Output, wrong: np.ndarray, position: int) -> dict[str, Any]:
    apart = np.maximum(distance(output.before, output.after), distance(output.exact_before, output.exact_after))
    index = np.unravel_index(int(np.argmax(np.where(wrong, apart, -1))), wrong.shape)
    before, after, exact = (x[index] for x in (output.before, output.after, output.exact_before))
    errors: Sequence[Any] = [distance(np.asarray(x), np.asarray(exact)) for x in (before, after)]
    scale = np.abs(output.exact_before[np.isfinite(output.exact_before)]).max(initial=0.0)
    return {
        "output": position,
        "index": list(map(int, index)),
        "values": [f"{x:.8g}" if x.dtype.kind in "fc" else str(x) for x in (before, after, exact)],
        "count": int(wrong.sum()),
        "total": wrong.size,
        "size": float(min(apart[index] / (scale or 1.0), 1e300)),
        "nearer": "neither" if errors[0] == errors[1] else "old" if errors[0] < errors[1] else "new",
    }
