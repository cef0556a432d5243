"""What a patch must do about each symptom, and how that is read from two runs of the script."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xlamin import symptoms
from xlamin.fix.rehearsal import Calls, Rehearsal
from xlamin.measure.lab import DIFFERING_BY_ROUNDING
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.gap import WORTH_REPORTING, Gap
from xlamin.symptoms.verdict import Seen

# From a run without the patch, one with it, and the function's name: its cost in each.
Costs = Callable[[Rehearsal, Rehearsal, str], tuple[float, float]]


@dataclass(frozen=True)
class Goal:
    complaint: str  # ends the comment "Without the barrier, ..."
    gain: str  # follows the function's name; it may hold {before}, {after} and {ratio}
    costs: Costs | None = None  # None where the function must give what it gives without jit
    amount: Callable[[float], str] = symptoms.Run().amount
    most_differing: float = DIFFERING_BY_ROUNDING

    def words(self, seen: Seen) -> str:
        if not isinstance(seen, Gap):
            return self.gain
        before, after = self.amount(seen.slow), self.amount(seen.fast)
        return self.gain.format(before=before, after=after, ratio=f"{seen.slow / seen.fast:.1f}x")


def _pairs(before: Rehearsal, after: Rehearsal) -> list[tuple[Calls, Calls]]:
    return [(old, after.calls[key]) for key, old in before.calls.items() if key in after.calls]


def run_seconds(before: Rehearsal, after: Rehearsal, function: str) -> tuple[float, float]:
    """Of a call, with its gradient if the script takes one. What other functions clearly lose counts against it."""
    slow = fast = 0.0
    for old, new in _pairs(before, after):
        if old.function == function:
            slow, fast = slow + old.count * old.seconds, fast + old.count * new.seconds
        elif new.seconds > WORTH_REPORTING * old.seconds:
            fast += old.count * (new.seconds - old.seconds)
    own = before.of(function).values()
    count = sum(each.count for each in own if not each.is_transformed)
    count += max((each.count for each in own if each.is_transformed), default=0)
    return slow / max(count, 1), fast / max(count, 1)


def compile_seconds(before: Rehearsal, after: Rehearsal, function: str) -> tuple[float, float]:
    slow, fast = (sum(calls.compile_seconds for calls in run.of(function).values()) for run in (before, after))
    return slow, fast


def held_bytes(before: Rehearsal, after: Rehearsal, function: str) -> tuple[float, float]:
    large, small = (max((calls.bytes for calls in run.of(function).values()), default=0) for run in (before, after))
    return large, small


COMPILES_ONCE = Goal(
    "this compiles again and again", "compiles for {after} in all where it took {before}", compile_seconds
)
GOALS: dict[type[Criterion[Any]], Goal] = {
    symptoms.Run: Goal("this runs slower", "runs in {after} where it took {before}: {ratio} faster", run_seconds),
    symptoms.Compile: Goal(
        "this compiles slower", "compiles in {after} where it took {before}: {ratio} faster", compile_seconds
    ),
    symptoms.Memory: Goal(
        "this takes more memory",
        "needs {after} where it took {before}: {ratio} less",
        held_bytes,
        symptoms.Memory().amount,
    ),
    symptoms.Crash: Goal("this crashes", "no longer crashes"),
    # A wrong result may be wrong in a few elements only.
    symptoms.Mismatch: Goal("this gives wrong results", "now gives what it gives without jit", most_differing=0.0),
}
