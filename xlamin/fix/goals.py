"""Has the words for what a patch does about each symptom."""

from dataclasses import dataclass
from typing import Any

import jax

from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Gap, Seen


@dataclass(frozen=True)
class Goal:
    remark: str  # in the patch's comment, before "on jax ..."; it may hold {ratio}
    gain: str  # follows the function's name; it may hold {before}, {after} and {ratio}

    def comment(self, ratio: float | None, backend: str, assumption: str) -> str:
        """Returns what follows an edit's reason in its comment."""
        remark = self.remark.format(ratio=f"{ratio or 1:.1f}x")
        return f"{remark} on jax {jax.__version__} ({backend}). {assumption}".rstrip()

    def words(self, criterion: Criterion[Any], seen: Seen) -> str:
        if not isinstance(seen, Gap):
            return self.gain
        before, after = criterion.amount(seen.slow), criterion.amount(seen.fast)
        return self.gain.format(before=before, after=after, ratio=f"{seen.slow / seen.fast:.1f}x")


GOALS = {
    "run": Goal("This is {ratio} faster", "runs in {after} where it took {before}: {ratio} faster"),
    "compile": Goal("This compiles {ratio} faster", "compiles in {after} where it took {before}: {ratio} faster"),
    "memory": Goal("This takes {ratio} less memory", "needs {after} where it took {before}: {ratio} less"),
    "crash": Goal("Without this, XLA crashes", "no longer crashes"),
    "mismatch": Goal("Without this, XLA gives wrong results", "now gives what it gives without jit"),
}
