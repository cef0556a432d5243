"""What the arguments of successive calls show: data unlike the first call's, and state that results replace."""

import weakref
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Trait = tuple[int | None, str]  # of the input at a position, or of the call as a whole
_SMALL_BYTES = 1 << 20


class Carried:
    """Follows one function's results into its next call. It keeps no array alive."""

    def __init__(self) -> None:
        self._inputs: list[weakref.ref[Any] | None] = []
        self._outputs: list[weakref.ref[Any] | None] = []

    def positions(self, arrays: Sequence[Any]) -> set[int]:
        """Of the inputs that the last call returned."""
        results = {id(each()) for each in self._outputs if each} - {id(None)}
        return {k for k, array in enumerate(arrays) if id(array) in results}

    def replaced(self, arrays: Sequence[Any]) -> set[int]:
        """Those among them whose old value the script has let go, so that it could have donated it."""
        if len(arrays) != len(self._inputs):
            return set()
        return {k for k in self.positions(arrays) if (old := self._inputs[k]) and old() is None}

    def remember(self, arrays: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._inputs, self._outputs = [*map(_reference, arrays)], [*map(_reference, outputs)]


def _reference(array: Any) -> weakref.ref[Any] | None:
    return weakref.ref(array) if isinstance(array, jax.Array) else None


def is_cheap_to_read(arrays: Sequence[Any]) -> bool:
    return sum(getattr(each, "nbytes", 0) for each in arrays if _holds_numbers(each)) <= _SMALL_BYTES


def traits(arrays: Sequence[Any], carried: set[int]) -> set[Trait]:
    """What a warm-up call's dummy data lacks. A call with a trait that is new is worth examining too.

    State that starts at zero and is carried from call to call, as an optimiser's is, counts only for the whole call.
    """
    found: set[Trait] = set()
    for position, array in enumerate(arrays):
        if not _holds_numbers(array):
            continue
        values = np.asarray(array)
        if not values.size:
            continue
        first = values.flat[0]
        own = set()
        if (values != first).any():
            own.add("varied")
        if position not in carried and not np.isfinite(values).all():
            own.add("not finite")
        if own or first != 0:
            found.add((None, "not zero"))
        found |= {(None, trait) for trait in own}
        if position not in carried:
            found |= {(position, trait) for trait in own}
    return found


def _holds_numbers(array: Any) -> bool:
    if isinstance(array, bool | int | float | complex):
        return True
    is_array = isinstance(array, np.ndarray | np.generic | jax.Array) and not isinstance(array, jax.Ref)
    return is_array and (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool)
