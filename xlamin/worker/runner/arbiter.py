"""Says which elements of the loaded script's `slow` are wrong, where it differs from `fast`."""

import math
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.worker.runner import extremes, rounding, script, watched
from xlamin.worker.runner.compare import RELATIVE, Arrays, differs, distance, is_inexact, widened

_CLEARLY = 10  # how many times its rival an error must be: the baseline's error, or what rounding can do
_FEW_RUNS, _MANY_RUNS, _RUNS_SECONDS = 5, 24, 10.0  # a comparison that rounding flips does so in most runs


class _Output:
    """Judges one output. Its masks have an entry for each element on which the two sides differ."""

    def __init__(
        self, slow: np.ndarray, fast: np.ndarray, exact: np.ndarray, tolerance: float, is_random: bool = False
    ) -> None:
        self.tolerance, self.differs = tolerance, partial(differs, tolerance=tolerance)
        self.disputed = at = np.zeros(slow.shape, bool) if is_random else self.differs(slow, fast)
        self.slow, self.fast, self.exact = slow[at], fast[at], exact[at]
        self.slow_error, self.fast_error = distance(self.slow, self.exact), distance(self.fast, self.exact)
        self.is_finite = np.isfinite(self.slow)
        baseline_errors = distance(fast, exact)
        self.agrees_with_reference = ~self.differs(fast, exact)  # of the baseline, and for all its elements
        # Noise around zero agrees with the reference only by chance, and then in none of its digits.
        has_digits = True if exact.dtype.kind in "biu" else baseline_errors < tolerance * np.abs(exact)
        self.is_accurate = self.agrees_with_reference & has_digits
        is_off = self.differs(slow, exact)[at] & np.isfinite(self.fast) & np.isfinite(self.exact)
        # A slight difference counts only if it dwarfs the baseline's own worst error in this output.
        noise = baseline_errors[np.isfinite(baseline_errors)].max(initial=0.0)
        is_off &= differs(slow, fast)[at] | (self.slow_error > _CLEARLY * noise)
        is_nearer = self.agrees_with_reference[at] & (self.slow_error > _CLEARLY * self.fast_error)
        self.wrong_finite = is_off & self.is_finite & is_nearer
        self.undecided = is_off & self.is_finite & ~self.wrong_finite
        self.wrong_non_finite = is_off & ~self.is_finite & np.isclose(self.fast, self.exact, RELATIVE, 0)
        if 2 * self.wrong_non_finite.sum() <= (~self.is_finite & np.isfinite(self.fast)).sum():
            self.wrong_non_finite &= False  # the baseline and the reference agree only by chance
        self.unexplained = self.is_finite & np.isfinite(self.fast)
        self.rounding_makes_non_finite = False
        self.moved = 0  # the most elements that other rounding has changed
        self.spoiled = 0  # the same, among those that the baseline computes accurately

    def excuse(self, nudged: np.ndarray, plain: np.ndarray, *, non_finite_too: bool) -> None:
        """Clears the elements that this other rounding moves about as far as the two sides are apart."""
        reach = distance(nudged[self.disputed], plain[self.disputed])
        beyond = distance(self.slow, self.fast) > _CLEARLY * reach
        moved = self.differs(nudged, plain)
        self.moved = max(self.moved, int(moved.sum()))
        self.spoiled = max(self.spoiled, int((moved & self.is_accurate).sum()))
        # Where rounding changes many elements, it spares some by chance. Those that are noise in the baseline too say
        # nothing of that chance for one that the baseline gets right, so they cannot hide a wrong one.
        spared = self.wrong_finite & beyond
        accurate = spared & self.is_accurate[self.disputed]
        self.wrong_finite = spared if spared.sum() > self.moved else accurate & (accurate.sum() > self.spoiled)
        self.undecided &= beyond & ((self.undecided & beyond).sum() > self.moved)
        self.unexplained &= beyond & ((self.unexplained & beyond).sum() > self.moved)
        self.rounding_makes_non_finite |= bool((self.wrong_non_finite & ~beyond).any())
        if non_finite_too:
            self.wrong_non_finite &= beyond

    @property
    def wrong(self) -> np.ndarray:
        return self.wrong_finite | self.wrong_non_finite

    @property
    def beyond_rounding(self) -> np.ndarray:
        return self.wrong_finite | self.undecided | self.unexplained | ~self.is_finite | ~np.isfinite(self.fast)


def arbitrate(
    narrow: dict[str, Any],
    wide: dict[str, Any],
    on_host: bool,
    random: list[int],
    tolerances: list[list[float]],
    counts_non_finite: bool,
    is_thorough: bool,
) -> list[dict[str, Any]]:
    """Returns a summary for each set of tolerances, of which an empty one stands for 1%. They share their runs.

    The `random` outputs are not judged. With `counts_non_finite`, a NaN or infinity is wrong even where rounding could
    have made it.
    """
    slow, fast, exact = _results(wide, on_host)
    levels = [_outputs(slow, fast, exact, level, random) for level in tolerances]
    to_excuse = []
    for outputs in levels:
        for each in outputs:
            each.wrong_non_finite &= counts_non_finite
            each.undecided &= is_thorough
            each.unexplained &= is_thorough
        if is_thorough or _is_coarse(narrow) or not any(each.wrong_non_finite.any() for each in outputs):
            to_excuse += outputs
        else:
            for each in outputs:
                each.wrong_finite &= False
    _excuse_rounding(to_excuse, narrow, on_host, _MANY_RUNS if is_thorough else _FEW_RUNS)
    summaries: list[dict[str, Any]] = []
    for outputs in levels:
        if summaries and summaries[-1].get("wrong"):  # a tighter tolerance has nothing to add
            summaries.append(summaries[-1])
            continue
        if is_thorough and any(each.wrong.any() for each in outputs):
            _excuse_masked_nans(outputs, narrow, on_host, slow)
            _excuse_chaos(outputs)
        summaries.append(_summary(outputs))
    return summaries


def first_event(
    narrow: dict[str, Any], wide: dict[str, Any], on_host: bool, random: list[int]
) -> tuple[int, int] | None:
    """Returns the event of `extremes` behind what rounding does not explain, and the position of its op."""
    slow, fast, exact = _results(wide, on_host)
    outputs = _outputs(slow, fast, exact, [], random)
    _excuse_rounding(outputs, narrow, on_host, _FEW_RUNS)
    masks = [each.disputed.copy() for each in outputs]
    for mask, each in zip(masks, outputs):
        mask[each.disputed] = each.beyond_rounding
    return extremes.first_event(narrow, wide, on_host, masks, slow, fast)


def _results(wide: dict[str, Any], on_host: bool) -> tuple[Arrays, Arrays, Arrays]:
    """Returns the outputs of the suspect, the baseline and the reference."""
    slow, fast = widened(script.outputs("slow")), widened(script.outputs("fast"))
    return slow, fast, watched.runner(wide, on_host=on_host, by_numpy=True)()


def _outputs(slow: Arrays, fast: Arrays, exact: Arrays, tolerances: list[float], random: list[int]) -> list[_Output]:
    sides = enumerate(zip(slow, fast, exact))
    return [_Output(*each, tolerances[k] if tolerances else RELATIVE, k in random) for k, each in sides]


def _is_coarse(narrow: dict[str, Any]) -> bool:
    """Returns whether the backend may round the operands of some product, as TF32 does."""
    return any(note["is_coarse"] for note in narrow["notes"])


def _excuse_rounding(outputs: list[_Output], narrow: dict[str, Any], on_host: bool, runs: int) -> None:
    """Clears what other rounding explains. `outputs` may hold the program's outputs several times over.

    Runs are compared with one that nudges nothing, so a fault in a loop that they all compile hides nothing.
    """
    is_coarse = _is_coarse(narrow)

    def is_open() -> bool:
        has_non_finite = any(each.wrong_non_finite.any() for each in outputs)
        has_its_cause = any(each.rounding_makes_non_finite for each in outputs) and not is_coarse
        has_finite = any((each.wrong_finite | each.undecided | each.unexplained).any() for each in outputs)
        return has_finite or (has_non_finite and not has_its_cause)

    if not narrow["notes"] or not is_open():
        return
    run = watched.runner(narrow, rounding.nudge, on_host=on_host and jax.default_backend() == "cpu", by_numpy=True)
    plain, deadline = run(0), time.monotonic() + _RUNS_SECONDS
    for number in range(1, 1 + runs):
        for each, (nudged, unmoved) in zip(outputs, cycle(zip(run(number), plain))):
            each.excuse(nudged, unmoved, non_finite_too=is_coarse)
        if not is_open() or (number >= _FEW_RUNS and time.monotonic() > deadline):
            return


def _excuse_masked_nans(outputs: list[_Output], narrow: dict[str, Any], on_host: bool, slow: Arrays) -> None:
    """Clears what follows from taking 0 times a NaN to be 0. XLA may do that, so it is the program's own doing."""
    if any(each.wrong_finite.any() for each in outputs) and any(note["is_product"] for note in narrow["notes"]):
        run = watched.runner(narrow, extremes.heal, on_host=on_host)
        plain, healed = run(extremes.ZERO_TIMES, 0), run(extremes.ZERO_TIMES, len(narrow["notes"]))
        for each, before, after, got in zip(outputs, plain, healed, slow):
            each.wrong_finite &= (each.differs(after, got) | ~each.differs(after, before))[each.disputed]


def _excuse_chaos(outputs: list[_Output]) -> None:
    """Clears what does not survive nudged inputs. Where rounding decides some elements, it can flip a rare other."""
    has_noise = any(each.moved and each.moved >= each.wrong.sum() for each in outputs)
    if has_noise and any(each.wrong_finite.any() for each in outputs):
        for inputs in islice(_nudged_inputs(), _FEW_RUNS):
            for each, a, b in zip(outputs, *(widened(script.call(side, inputs)) for side in ("slow", "fast"))):
                each.wrong_finite &= (each.differs(a, b) & each.agrees_with_reference).any()


def _is_fragile(outputs: list[_Output]) -> bool:
    """Returns whether the baseline too gives NaN or infinity where jit does, once its inputs are nudged."""
    if not any(each.wrong_non_finite.any() for each in outputs):
        return False
    for inputs in islice(_nudged_inputs(), _MANY_RUNS // 2):
        results = widened(script.call("fast", inputs))
        if any((each.wrong_non_finite & ~np.isfinite(x[each.disputed])).any() for each, x in zip(outputs, results)):
            return True
    return False


def _nudged_inputs() -> Iterator[list[Any]]:
    """Yields the inputs, moved in their last places. It yields none for a baseline that runs in another worker."""
    rng = np.random.default_rng(0)

    def nudged(x: Any) -> Any:
        if not is_inexact(x):
            return x
        factors = 1 + rng.choice([-2, 2], x.shape) * float(jnp.finfo(x.dtype).eps)
        moved = (widened(x)[0] * factors).astype(x.dtype)
        return jax.device_put(moved, x.sharding) if x.committed else jnp.asarray(moved)

    while "fast" not in script.adopted:
        yield list(map(nudged, script.inputs))


def _summary(outputs: list[_Output]) -> dict[str, Any]:
    """Returns the fields of a `Difference`. Its example is wrong if any is, and is noise only if all are."""

    def gravest_first(each: _Output) -> Arrays:
        return [each.wrong, each.beyond_rounding, np.ones_like(each.wrong)]

    position, worst = max(enumerate(outputs), key=lambda each: [mask.sum() for mask in gravest_first(each[1])])
    if not worst.disputed.any():
        return {}
    chosen = next(mask for mask in gravest_first(worst) if mask.any())
    k = int(np.argmax(np.where(chosen, distance(worst.slow, worst.fast), -1)))
    index = np.unravel_index(np.flatnonzero(worst.disputed)[k], worst.disputed.shape)
    digits = 6 - round(math.log10(worst.tolerance / RELATIVE))
    values = [
        f"{x[k]:.{digits}g}" if x.dtype.kind in "fc" else str(x[k]) for x in (worst.slow, worst.fast, worst.exact)
    ]
    return {
        "differs": True,
        "disputed": sum(int(each.disputed.sum()) for each in outputs),
        "wrong": sum(int(each.wrong.sum()) for each in outputs),
        "non_finite": sum(int(each.wrong_non_finite.sum()) for each in outputs),
        "rounding_can_make_it": any(each.rounding_makes_non_finite for each in outputs),
        "is_fragile": _is_fragile(outputs),
        "undecided": sum(int(each.undecided.sum()) for each in outputs),
        "unexplained": sum(int(each.unexplained.sum()) for each in outputs),
        "lost": sum(int((~np.isfinite(each.fast)).sum()) for each in outputs),
        "lost_under_jit": sum(int((~each.is_finite).sum()) for each in outputs),
        "total": sum(each.disputed.size for each in outputs),
        "slow_error": float(worst.slow_error[chosen & worst.is_finite].max(initial=0).clip(max=1e308)),
        "fast_error": float(worst.fast_error[chosen].max().clip(max=1e308)),
        "has_reference": True,
        "example": dict(zip(("slow", "fast", "exact"), values), output=position, index=list(map(int, index))),
    }


def by_own_reference(source: str, path: str) -> bool | None:
    """Returns whether the script's own `reference` sides with `fast` against `slow`. None if it has none."""
    scope = {"__name__": "repro", "__file__": path}
    exec(compile(source, "repro.py", "exec"), scope)
    reference: Any = scope.get("reference")
    if reference is None:
        return None
    sides = script.outputs("slow"), script.outputs("fast"), reference(*script.inputs)
    slow, fast, exact = map(widened, sides)
    return any(each.wrong.any() for each in _outputs(slow, fast, exact, script.tolerances, random=[]))
