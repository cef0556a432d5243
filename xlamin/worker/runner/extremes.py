"""Finds the op at which a program leaves the range of its floats, by changing what happens there."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.worker.runner import watched
from xlamin.worker.runner.compare import Arrays, differs, is_inexact

# A dial is one of these, and the number of ops from the start that are treated.
OVERFLOW, UNDERFLOW, ZERO_TIMES, NAN, INFINITY = range(5)


def _confined(xp: Any, x: Any, dial: Any, position: Any, least: Any, most: Any) -> Any:
    event, size = xp.where(position < dial[1], dial[0], -1), xp.abs(x)
    x = xp.where((event == OVERFLOW) & (size > most), x * np.inf, x)
    return xp.where((event == UNDERFLOW) & (size < least), 0, x).astype(x.dtype)


_confined_by_numpy, _confined_by_xla = partial(_confined, np), watched.kernel(partial(_confined, jnp))


def _confine(dial: Any, position: int, note: Any, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
    """Gives the float64 program the range of the op's own dtype, and leaves it its digits."""

    def confined(x: Any) -> Any:
        function = _confined_by_numpy if isinstance(x, np.ndarray) else _confined_by_xla
        return function(x, dial, position, *note["range"]) if is_inexact(x) else x

    return jax.tree.map(confined, compute(*operands.values()))


@watched.kernel
def _healed(x: Any, dial: Any, position: Any, is_product: Any, operands: list[Any]) -> Any:
    def in_operands(test: Callable[[Any], Any]) -> Any:
        return sum((test(each).astype(np.int32) for each in operands), np.int32(0)) > 0

    event = jnp.where(position < dial[1], dial[0], -1)
    zero_times = (event == ZERO_TIMES) & is_product & jnp.isnan(x) & in_operands(lambda each: each == 0)
    new_nan = (event == NAN) & jnp.isnan(x) & ~in_operands(jnp.isnan)
    new_infinity = (event == INFINITY) & jnp.isinf(x) & ~in_operands(jnp.isinf)
    return jnp.where(zero_times, jnp.zeros_like(x), jnp.where(new_nan | new_infinity, jnp.ones_like(x), x))


def heal(dial: Any, position: int, note: Any, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
    """Puts an ordinary number where the op makes a NaN or an infinity."""
    floats = [x for x in operands.values() if is_inexact(x)]

    def is_aligned(operand: Any, x: Any) -> bool:
        sizes = zip(operand.shape[::-1], x.shape[::-1])
        return not note["sums"] and operand.ndim <= x.ndim and all(own in (1, size) for own, size in sizes)

    def healed(x: Any) -> Any:
        if not is_inexact(x):
            return x
        given = [each if is_aligned(each, x) else jnp.max(jnp.abs(each), initial=0) for each in floats]
        return _healed(x, dial, position, note["is_product"], given)

    return jax.tree.map(healed, compute(*operands.values()))


def first_event(
    narrow: dict[str, Any], wide: dict[str, Any], on_host: bool, disputed: Arrays, slow: Arrays, fast: Arrays
) -> tuple[int, int] | None:
    """Returns the event that makes the two sides differ on the disputed elements, and where it first occurs.

    A treatment leaves alone an op that does not have its event. So an op whose treatment changes the outputs has it.
    """
    if not _some(disputed):
        return None
    return next(_beyond_range(wide, on_host, disputed, fast), None) or next(
        _not_finite(narrow, on_host, disputed, slow, fast), None
    )


def first_nan(narrow: dict[str, Any], on_host: bool) -> int | None:
    """Returns the position of the first op whose NaN reaches an output, or None if no op makes one without jit."""
    run, count = watched.runner(narrow, heal, on_host=on_host), len(narrow["notes"])
    plain = run(NAN, 0)
    lost = [x != x for x in plain]
    curable = _differing(lost, run(NAN, count), plain)
    return _first(run, NAN, count, curable) if _some(curable) else None


def _beyond_range(wide: dict[str, Any], on_host: bool, disputed: Arrays, fast: Arrays) -> Iterator[tuple[int, int]]:
    run, count = watched.runner(wide, _confine, on_host=on_host, by_numpy=True), len(wide["notes"])
    exact = run(OVERFLOW, 0)
    spoiled = _differing(disputed, fast, exact)
    if not _some(spoiled):
        return
    for event in (OVERFLOW, UNDERFLOW):
        confined = run(event, count)
        if _some(explained := _differing(_agreeing(spoiled, confined, fast), confined, exact)):
            yield event, _first(run, event, count, explained)


def _not_finite(
    narrow: dict[str, Any], on_host: bool, disputed: Arrays, slow: Arrays, fast: Arrays
) -> Iterator[tuple[int, int]]:
    run, count = watched.runner(narrow, heal, on_host=on_host), len(narrow["notes"])
    plain = run(ZERO_TIMES, 0)
    lost = [mask & ~np.isfinite(x) for mask, x in zip(disputed, fast)]
    for event in (ZERO_TIMES, NAN, INFINITY):
        healed = run(event, count)
        # Jit may turn a product with a mask into a select. A NaN that it so drops may end in a finite output.
        explained = _agreeing(disputed, healed, slow) if event == ZERO_TIMES else lost
        if _some(explained := _differing(explained, healed, plain)):
            yield event, _first(run, event, count, explained)


def _first(run: Callable[..., Arrays], event: int, count: int, masks: Arrays) -> int:
    plain = run(event, 0)

    def changes(position: int) -> bool:
        return _some(_differing(masks, run(event, position + 1), plain))

    return bisect_left(range(count - 1), True, key=changes)


def _differing(masks: Arrays, got: Arrays, expected: Arrays) -> Arrays:
    return [mask & differs(a, b) for mask, a, b in zip(masks, got, expected)]


def _agreeing(masks: Arrays, got: Arrays, expected: Arrays) -> Arrays:
    return [mask & ~differs(a, b) for mask, a, b in zip(masks, got, expected)]


def _some(masks: Arrays) -> bool:
    return any(mask.any() for mask in masks)
