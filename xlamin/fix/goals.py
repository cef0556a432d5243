"""Has the words for what a patch does about each symptom."""

from dataclasses import dataclass
from typing import Any

from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Gap, Seen


@dataclass(frozen=True)
class Goal:
    complaint: str  # ends the comment "Without the barrier, ..."
    gain: str  # follows the function's name; it may hold {before}, {after} and {ratio}

    def words(self, criterion: Criterion[Any], seen: Seen) -> str:
        if not isinstance(seen, Gap):
            return self.gain
        before, after = criterion.amount(seen.slow), criterion.amount(seen.fast)
        return self.gain.format(before=before, after=after, ratio=f"{seen.slow / seen.fast:.1f}x")


GOALS = {
    "run": Goal("this runs slower", "runs in {after} where it took {before}: {ratio} faster"),
    "compile": Goal("this compiles slower", "compiles in {after} where it took {before}: {ratio} faster"),
    "memory": Goal("this takes more memory", "needs {after} where it took {before}: {ratio} less"),
    "crash": Goal("this crashes", "no longer crashes"),
    "mismatch": Goal("this gives wrong results", "now gives what it gives without jit"),
}
