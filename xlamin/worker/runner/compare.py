"""Tells whether two sides give the same values."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.worker.runner import script

RELATIVE = 1e-2
_SAMPLE = 50_000
Arrays = list[np.ndarray]  # one for each output


def widened(tree: Any) -> list[np.ndarray]:
    """Returns the tree's leaves as NumPy arrays, in dtypes that NumPy can compute with."""
    leaves = map(np.asarray, jax.tree.leaves(tree))
    narrow_float = lambda x: x.itemsize < 4 and jnp.issubdtype(x.dtype, jnp.floating)  # noqa: E731
    return [
        x.astype(np.float32) if narrow_float(x) else x.astype(np.int8) if x.dtype.kind == "V" else x for x in leaves
    ]


def is_inexact(x: Any) -> bool:
    return jnp.issubdtype(x.dtype if hasattr(x, "dtype") else jnp.result_type(x), jnp.inexact)


def _tolerance_of(output: int) -> float:
    return script.tolerances[output] if script.tolerances else RELATIVE


def differs(got: np.ndarray, expected: np.ndarray, tolerance: float = RELATIVE) -> np.ndarray:
    """Marks the elements that differ. Integers must be equal, and floats close, in themselves or beside the largest."""
    if got.dtype.kind in "biu" or np.array_equal(got, expected):
        return np.asarray(got != expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.0)
    return np.asarray(~np.isclose(got, expected, rtol=tolerance, atol=tolerance / 10 * scale, equal_nan=True))


def _masks(got: list[np.ndarray], expected: list[np.ndarray]) -> list[np.ndarray]:
    return [differs(a, b, _tolerance_of(k)) for k, (a, b) in enumerate(zip(got, expected))]


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns the absolute difference of each pair of elements.

    It is 0 between equals or two NaNs, and infinite between a NaN and anything else.
    """
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    with np.errstate(invalid="ignore", over="ignore"):
        apart = np.nan_to_num(np.abs(a.astype(wide) - b.astype(wide)), nan=np.inf, posinf=np.inf)
    least = 1.0 if a.dtype.kind in "iu" else 0.0  # float64 lacks the last digits of a large integer
    return np.where((a == b) | ((a != a) & (b != b)), 0.0, np.maximum(apart, least))


def _differing_share(got: list[np.ndarray], expected: list[np.ndarray]) -> float:
    if [x.shape for x in got] != [x.shape for x in expected]:
        return 1.0
    return max((float(mask.mean()) for mask in _masks(got, expected) if mask.size), default=0.0)


def _degenerate_share(outputs: list[np.ndarray]) -> float:
    """Estimates the share of the elements that are NaN, infinite or subnormal.

    It is taken over all outputs together, so that one which is rightly infinite hides no other.
    """

    def share(x: np.ndarray) -> float:
        sample = np.abs(x.ravel()[:: 1 + x.size // _SAMPLE | 1])
        return float(np.mean(~np.isfinite(sample) | ((sample > 0) & (sample < np.finfo(x.dtype).tiny))))

    degenerate = sum(share(x) * x.size for x in outputs if x.dtype.kind == "f" and x.size)
    return degenerate / max(1, sum(x.size for x in outputs))


def makes_nan(side: str) -> bool:
    """Returns whether the side's outputs hold a NaN though its inputs are finite."""
    has_nan = any(np.isnan(x).any() for x in widened(script.outputs(side)) if x.dtype.kind in "fc")
    return has_nan and all(np.isfinite(x).all() for x in widened(script.inputs) if x.dtype.kind in "fc")


def save(side: str, path: str) -> None:
    np.savez(path, *widened(script.outputs(side)))


def adopt(side: str, path: str) -> None:
    """Takes another worker's outputs as this side's."""
    with np.load(path) as stored:
        script.adopted[side] = [stored[name] for name in stored.files]


def agreement(side: str, other: str, on_other_inputs: bool) -> tuple[float, float]:
    """Returns the largest share of elements that differ in any output, and the share that are degenerate.

    The second counts those of `other` that are NaN, infinite or subnormal.
    """
    expected = widened(script.outputs(other))
    share = _differing_share(widened(script.outputs(side)), expected)
    if on_other_inputs:
        scaled = [x * 0.75 if is_inexact(x) else x for x in script.inputs]
        share = max(share, _differing_share(*(widened(script.call(name, scaled)) for name in (side, other))))
    return share, _degenerate_share(expected)


def differences(side: str) -> tuple[int, int]:
    """Returns how many elements of this side differ from `fast`: first where `slow` does too, and then elsewhere."""
    got, suspect, expected = (widened(script.outputs(name)) for name in (side, "slow", "fast"))
    masks = list(zip(_masks(got, expected), _masks(suspect, expected)))
    return sum(int((own & slow).sum()) for own, slow in masks), sum(int((own & ~slow).sum()) for own, slow in masks)
