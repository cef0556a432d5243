"""Judges the speed of the whole run, from calls that were timed well, from counts, and from the two accounts.

One run of each version is noisy. So a part of the account counts only where the edit could have changed it, and then
with a wide margin.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlamin import policy
from xlamin.capture.recording import Account
from xlamin.versions.verdicts import FunctionVerdict, Speed

_NOISE_OF_ONE_RUN = 0.25  # of a part's seconds
_NOTICEABLE_SHARE, _NOTICEABLE_SECONDS = 0.05, 0.1  # of the run, without its imports
_OUTSIDE_JIT = "unjitted", "callbacks", "python"


class _Change(NamedTuple):
    what: str
    seconds: float  # that the new version takes longer
    margin: float


def speed_of(
    functions: Sequence[FunctionVerdict], old: Account, new: Account, *, has_same_code: bool, has_same_host_code: bool
) -> tuple[Speed, str]:
    """Returns the verdict, and a sentence on what it rests on."""
    changes = [change for function in functions for change in _in_calls(function)]
    compilations = [
        sum(each.compilations for each in side if each) for side in zip(*((f.old, f.new) for f in functions))
    ]
    if not has_same_code and not (all(each.is_same_module for each in functions) and len(set(compilations)) == 1):
        changes.append(_of_one_run("tracing and compiling", old, new, ("tracing", "compiling")))
    if not has_same_host_code:
        changes.append(_of_one_run("work outside jit", old, new, _OUTSIDE_JIT))
    if not changes:
        return "same", "Both runs make the same calls of the same modules, and have the same code around them."
    whole = min(each.total - each.seconds["imports"] for each in (old, new))
    seconds, margin = sum(each.seconds for each in changes), math.hypot(*(each.margin for each in changes))
    least = max(_NOTICEABLE_SHARE * whole, _NOTICEABLE_SECONDS)
    largest = sorted((each for each in changes if abs(each.seconds) > least), key=lambda each: -abs(each.seconds))
    parts = ", ".join(f"{each.seconds:+.2f} s for {each.what}" for each in largest[:3])
    amount = f"{abs(seconds):.2f} s {'more' if seconds > 0 else 'less'}, give or take {margin:.2f}"
    words = f"The new run takes {amount}{': ' * bool(parts)}{parts}."
    if abs(seconds) > margin + least:
        return "slower" if seconds > 0 else "faster", words
    return "same" if abs(seconds) < least + (policy.WORTH_REPORTING - 1) * whole else "unknown", words


def speed_of_a_call(function: FunctionVerdict) -> Speed:
    if (timed := function.dearest) is None:
        return "unknown"
    if timed.gap is None:
        return "same"
    ratio, least = timed.gap.estimate, 1 + 2 * _NOTICEABLE_SHARE
    return "faster" if ratio.low > least else "slower" if ratio.high < 1 / least else "same"


def _in_calls(function: FunctionVerdict) -> Iterator[_Change]:
    """Yields the change in the time of a function's calls. What our worker did not time is taken from the runs."""
    what = f"the calls of {function.name}"
    old, new = (each.running_seconds - each.callback_seconds if each else 0.0 for each in (function.old, function.new))
    for timed in function.timed:
        (old_calls, new_calls), gap = timed.calls, timed.gap
        if gap:
            ratio = gap.estimate
            seconds = gap.slow * (new_calls / ratio.ratio - old_calls)
            # The interval is lopsided in seconds. Only its end toward no change can overturn the verdict.
            nearer_end = ratio.high if seconds > 0 else ratio.low
            yield _Change(what, seconds, gap.slow * new_calls * abs(1 / nearer_end - 1 / ratio.ratio))
        elif old_calls != new_calls:
            seconds = (new_calls - old_calls) * sum(timed.seconds_in_run) / (old_calls + new_calls)
            yield _Change(what, seconds, _NOISE_OF_ONE_RUN * abs(seconds))
        old, new = old - timed.seconds_in_run[0], new - timed.seconds_in_run[1]
    if max(old, new) > _NOTICEABLE_SECONDS / 10:
        yield _noisy(what, max(0.0, old), max(0.0, new))


def _of_one_run(what: str, old: Account, new: Account, parts: Sequence[str]) -> _Change:
    return _noisy(what, *(sum(account.seconds[part] for part in parts) for account in (old, new)))


def _noisy(what: str, old: float, new: float) -> _Change:
    return _Change(what, new - old, _NOISE_OF_ONE_RUN * math.hypot(old, new))
