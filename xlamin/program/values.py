"""Stores the user's arrays by content, and picks the ranges that seeded values take in their place."""

import hashlib
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from msgspec.structs import replace

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.program.graph import Input, Literal, Type, Var
from xlamin.program.numbers import Range, is_plain, rounded

INLINE_ELEMENTS = 32  # captured arrays up to this size are spelled out in a module's text


class ValueStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def input(self, var: Var, name: str, array: np.ndarray, *, captured: bool = False) -> Input:
        """Stores `array`, and returns an Input for it. An array that repeats one plain number needs no storage."""
        low, high = value_range(array, var.type)
        if plain := _repeated_plain_number(array, var.type):
            cycle = () if plain.number == low else (plain.text,)
            return Input(var, name, low, high, captured=captured, cycle=cycle)
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(*array.shape, array.itemsize)
        key = hashlib.sha256(raw.data).hexdigest()[:16] + "-" + "x".join(map(str, raw.shape))
        if not self.path(key).exists():
            with storage.replacing(self.path(key)) as file:
                np.save(file, raw)  # as bytes, because .npy cannot name bfloat16 and its kin
        return Input(var, name, low, high, key, captured)

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.npy"

    def load(self, each: Input) -> np.ndarray:
        """Returns the input's data, cropped where its shape has shrunk since it was stored."""
        assert each.key is not None
        try:
            raw = np.load(self.path(each.key), mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError):
            raise XlaminError(f"{self.path(each.key)} is missing or damaged. Reduce again into a new folder.") from None
        return raw.view(each.var.type.numpy)[(*(slice(size) for size in each.var.type.shape), 0)]


def exact_literal(scalar: np.ndarray, type: Type) -> Literal | None:
    """Returns the scalar as a Literal, or None where its text would lose bits, as that of a NaN with a payload does."""
    literal = Literal.of(scalar, type.dtype)
    return literal if np.array(literal.number, type.numpy).tobytes() == scalar.tobytes() else None


def _repeated_plain_number(array: np.ndarray, type: Type) -> Literal | None:
    if type.kind == "complex" or not array.size:
        return None
    literal = exact_literal(np.asarray(array[(0,) * array.ndim]), type)
    if not literal or not is_plain(literal.number):
        return None
    bits = array.view(f"uint{8 * array.itemsize}")
    return literal if bits.min() == bits.max() else None


def seeded(each: Input) -> Input:
    """Returns the input with seeded values in place of the user's.

    Their range has round bounds near the user's, and fits the dtype.
    """
    low, high = rounded(each.low, each.high)
    if each.var.type.kind in ("int", "uint"):
        limits = jnp.iinfo(each.var.type.numpy)
        low, high = max(low, int(limits.min)), min(high, int(limits.max))
    return replace(each, key=None, low=low, high=high)


def value_range(array: np.ndarray, type: Type) -> Range:
    if type.kind in ("float", "complex"):
        real = array.real if type.kind == "complex" else array.astype(np.float32) if array.itemsize < 4 else array
        finite = real[np.isfinite(real)]
        return (float(str(finite.min())), float(str(finite.max()))) if finite.size else default_range(type)
    return (int(array.min()), int(array.max())) if array.size else default_range(type)


def default_range(type: Type) -> Range:
    """Returns a range for values that were never seen.

    Floats in it are safe under log, sqrt and division, and integers are 0 or 1, to serve as indices.
    """
    return (0.1, 1.0) if type.kind in ("float", "complex") else (0, 1)
