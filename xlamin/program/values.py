"""The user's arrays, stored by content, and the ranges that seeded values take in their place."""

import hashlib
import math
from pathlib import Path

import numpy as np

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.program.graph import Input, Type, Var

INLINE_ELEMENTS = 32  # arrays up to this size are spelled out in text

Range = tuple[int | float, int | float]


class ValueStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def input(self, var: Var, name: str, array: np.ndarray, *, captured: bool = False) -> Input:
        """An Input that holds `array`. One of a single repeated number needs no storage."""
        low, high = value_range(array, var.type)
        if var.type.kind != "complex" and low == high and bool((array == low).all()):
            return Input(var, name, low, high, captured=captured)
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(*array.shape, array.itemsize)
        key = hashlib.sha256(raw.data).hexdigest()[:16] + "-" + "x".join(map(str, raw.shape))
        if not self.path(key).exists():
            with storage.replacing(self.path(key)) as file:
                np.save(file, raw)  # as bytes, because .npy cannot name bfloat16 and its kin
        return Input(var, name, low, high, key, captured)

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.npy"

    def load(self, each: Input) -> np.ndarray:
        """The input's data, cropped where its shape has shrunk since."""
        assert each.key is not None
        try:
            raw = np.load(self.path(each.key), mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError):
            raise XlaminError(f"{self.path(each.key)} is missing or damaged. Reduce again into a new folder.") from None
        return raw.view(each.var.type.numpy)[(*(slice(size) for size in each.var.type.shape), 0)]


def value_range(array: np.ndarray, type: Type) -> Range:
    if type.kind in ("float", "complex"):
        real = array.real if type.kind == "complex" else array.astype(np.float32) if array.itemsize < 4 else array
        finite = real[np.isfinite(real)]
        return (float(str(finite.min())), float(str(finite.max()))) if finite.size else default_range(type)
    return (int(array.min()), int(array.max())) if array.size else default_range(type)


def default_range(type: Type) -> Range:
    """For values that were never seen: safe under log, sqrt and division, and valid as indices."""
    return (0.1, 1.0) if type.kind in ("float", "complex") else (0, 1)


def rounded(low: int | float, high: int | float) -> Range:
    """The range to two digits, as a person would write it. A bound keeps its sign."""
    if isinstance(low, int) or low == high or not math.isfinite(high - low):
        return low, high
    digits = 1 - math.floor(math.log10(high - low))
    return round(low, digits) or float(f"{low:.1g}"), round(high, digits) or float(f"{high:.1g}")
