"""Checks whether rounding accounts for the difference between a baseline and the suspect.

No share of the elements may simply differ. Each must agree within the tolerance for its dtype and its ops, or else
rounding must be shown to account for it.
"""

import msgspec

from xlamin.measure.arbiter import Arbiter
from xlamin.measure.bench import Trial
from xlamin.program.tolerance import tolerances
from xlamin.symptoms.difference import Difference
from xlamin.worker.runner import script


def differs_only_by_rounding(trial: Trial, side: str, trusted: str = "slow") -> bool:
    """Returns whether rounding accounts for a side's difference from another, as where an optimiser scales it up.

    The trial's sides have other names afterwards.
    """
    trial.ask(script.rename, sources={"slow": side, "fast": trusted})
    return not _differs(trial)


def _differs(trial: Trial) -> bool:
    if not trial.agreement().differing:
        return False
    if trial.bench.setup.target or trial.repro.comparison is None:  # there is no reference to ask
        return True
    arbiter = Arbiter.of(trial.bench, trial.repro.comparison, is_strict=True)
    tight = tolerances(trial.repro.comparison.program, trial.bench.setup.backend)
    (found,) = arbiter.arbitrate(trial, [tight], counts_non_finite=True, is_thorough=True)
    seen = msgspec.convert(found, Difference)
    return bool(seen.wrong or seen.undecided or seen.lost or seen.lost_under_jit)
