"""Reads what the arguments of successive calls show: data unlike the first call's, and state that results replace."""

import math
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Trait = tuple[int | None, str]  # of the input at a position, or of the call as a whole
_ORDINARY: set[Trait] = {(None, "varied"), (None, "not zero")}


class Carried:
    """Follows one function's results into its next call. It keeps no array alive."""

    def __init__(self) -> None:
        self._inputs: list[weakref.ref[Any] | None] = []
        self._outputs: list[weakref.ref[Any] | None] = []
        self.usual_positions: set[int] = set()  # of the carried inputs, for calls whose predecessor was not watched

    def positions(self, arrays: Sequence[Any]) -> set[int]:
        """Returns the positions of the inputs that the last call returned."""
        results = {id(each()) for each in self._outputs if each} - {id(None)}
        return {k for k, array in enumerate(arrays) if id(array) in results}

    def repeated(self, arrays: Sequence[Any]) -> set[int]:
        """Returns the positions that hold the very array of the last call. A JAX array cannot have changed since."""
        return {k for k, (old, array) in enumerate(zip(self._inputs, arrays)) if old and old() is array}

    def replaced(self, arrays: Sequence[Any]) -> set[int]:
        """Returns the positions at which a result of the last call has replaced an input that the script has let go.

        The script could have donated such an input.
        """
        if len(arrays) != len(self._inputs):
            return set()
        return {k for k in self.positions(arrays) if (old := self._inputs[k]) and old() is None}

    def remember(self, arrays: Sequence[Any], outputs: Sequence[Any]) -> None:
        self.usual_positions |= self.positions(arrays)
        self._inputs, self._outputs = [*map(_reference, arrays)], [*map(_reference, outputs)]


def _reference(array: Any) -> weakref.ref[Any] | None:
    return weakref.ref(array) if isinstance(array, jax.Array) else None


def traits(arrays: Sequence[Any], carried: set[int], known: set[Trait], read_before: set[int]) -> set[Trait]:
    """Returns the kinds of data among a call's arguments. A call with a kind that is new is worth examining too.

    State that starts at zero and is carried from call to call, as an optimiser's is, counts only for the whole call.
    Every call comes here, so an array is read only if it could add to the `known` traits.
    """
    found: set[Trait] = set()
    for position, array in enumerate(arrays):
        if position in read_before or (position in carried and known | found >= _ORDINARY):
            continue
        own = _kinds(np.asarray(array)) if _holds_numbers(array) else set()
        found |= {(None, kind) for kind in own} & _ORDINARY
        if position not in carried:
            found |= {(position, kind) for kind in own - {"not zero"}}
    return found


def _kinds(values: np.ndarray) -> set[str]:
    """Returns the kinds of data in an array. It reads the least and the greatest element: two passes, and no copy."""
    if not values.size:
        return set()
    if values.dtype.kind == "c":
        return _kinds(values.real) | _kinds(values.imag)
    low, high = values.min().item(), values.max().item()
    kinds = {"varied"} if low != high else set()
    if math.isnan(high):  # which has hidden the other elements
        return {"NaN", "varied", "not zero"} | _kinds(values[~np.isnan(values)])
    if size := max(abs(low), abs(high)):
        kinds.add("not zero")
    if math.isinf(size):
        kinds.add("infinite")
    elif size > _largest_to_square(values.dtype):
        kinds.add("large")
    return kinds


@cache
def _largest_to_square(dtype: np.dtype) -> float:
    """Returns the largest number whose square does not overflow this dtype.

    For narrow and unsigned types it returns infinity, since those are used over their whole range.
    """
    if dtype.itemsize < 4 or dtype.kind not in "if":
        return math.inf
    held = jax.dtypes.canonicalize_dtype(dtype)
    return math.sqrt(np.iinfo(held).max if dtype.kind == "i" else np.finfo(held).max)


def is_deleted(array: Any) -> bool:
    """Returns whether a call has used the array up, as it was donated."""
    return isinstance(array, jax.Array) and not isinstance(array, jax.Ref) and array.is_deleted()


def _holds_numbers(array: Any) -> bool:
    if isinstance(array, bool | int | float | complex):
        return True
    is_array = isinstance(array, np.ndarray | np.generic | jax.Array) and not isinstance(array, jax.Ref)
    return is_array and not is_deleted(array) and (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool)
