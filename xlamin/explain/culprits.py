"""The smallest change to XLA's passes or options that removes the symptom, with the results still right."""

import re
import statistics
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from xlamin.baselines.option import BACKEND_OPTIONS, DISABLE, parse_option
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab
from xlamin.program.comparison import Options
from xlamin.symptoms.base import Evidence, Symptom
from xlamin.symptoms.timed import Timed
from xlamin.worker.client import WorkerFailure

CURED, _HELPED = 0.2, 0.6  # shares of the symptom that remain
_ENOUGH = 3
_DUMP = re.compile(r"\.\d{4}\..*\.after_(.+)\.before_(.+)\.txt$")
_SUSPECTS = re.compile(r"fus|fold|simp|librar|topk|rewrit|reduc|layout|copy", re.IGNORECASE)


class Culprit(Struct, frozen=True):
    name: str  # a pass, passes joined by commas, or an option with its value
    ratio_without: float | None
    removed: float  # the share of the gap; 1 for a symptom that has no size
    options: Options
    removed_in_original: float | None = None  # tells whether the reduced program has the original's fault


def pass_names(lab: Lab, repro: Repro) -> list[str]:
    """Those that change this program, from the compiler's own dump: it would silently accept a name that it lacks."""
    with tempfile.TemporaryDirectory() as folder:
        crashed = True
        with suppress(WorkerFailure), lab.trial(repro) as trial:
            trial.ask("compiler.dump_passes", folder=folder)
            crashed = False
        steps = [match.groups() for path in sorted(Path(folder).iterdir()) if (match := _DUMP.search(path.name))]
    names = [after for after, _ in steps] + [before for _, before in steps[-1:] if crashed]
    usable = [
        name for name in dict.fromkeys(names) if re.fullmatch(r"[\w.+-]+", name) and not name.startswith("pipeline-")
    ]
    return sorted(usable, key=lambda name: not _SUSPECTS.search(name))


@dataclass
class Cures:
    """Tries options on the suspect alone, so that making the baseline slower can never pass for a cure."""

    lab: Lab
    repro: Repro
    symptom: Symptom
    reference: Evidence

    def remeasure(self) -> None:
        """Times compare only within one process."""
        if isinstance(self.symptom, Timed):
            with self.lab.trial(self.repro, reuse_stages=False) as trial:
                trial.warm_compiler()
                fast, slow = self.symptom.time(trial, "fast"), self.symptom.time(trial, "slow")
            self.reference = replace(self.reference, slow=slow, fast=fast) if slow > 1.2 * fast else self.reference

    def remaining(self, options: Options) -> float | None:
        with suppress(WorkerFailure), self.lab.trial(self.repro) as trial:
            if trial.has_fast:
                trial.first_call("fast")
            trial.ask("script.with_options", "changed", options=self.lab.setup.compiler_options | options)
            return self.symptom.remaining(trial, "changed", self.reference)
        return None


def find_culprits(cures: Cures) -> tuple[list[Culprit], str]:
    """The best first, and what was tried."""
    lab, found, tried, finished = cures.lab, dict[str, Culprit](), 0, False

    def attempt(name: str, option: str) -> None:
        nonlocal tried
        tried, options, shares = tried + 1, parse_option(option), list[float]()
        while len(shares) < 3:  # the search would otherwise pick the luckiest of dozens
            share = cures.remaining(options)
            if share is None or share > _HELPED:
                return
            shares.append(share)
        share, reference = statistics.median(shares), cures.reference
        ratio = round((reference.fast + share * reference.gap) / reference.fast, 3) if cures.symptom.timed else None
        found[name] = Culprit(name, ratio, round(min(1.0, 1 - share), 3), options)

    def cured() -> int:
        return sum(each.removed >= 1 - CURED for each in found.values())

    with lab.budget.at_most(lab.budget.left), lab.waiting(20 + 5 * cures.reference.slow):
        with suppress(WorkerFailure):
            cures.remeasure()
        passes = {name: f"{DISABLE}={name}" for name in pass_names(lab, cures.repro)}
        options = {option: option for option in BACKEND_OPTIONS.get(lab.setup.backend, ())}
        for name, option in (passes | options if cures.symptom.timed else options | passes).items():
            if cured() < _ENOUGH:
                attempt(name, option)
        partial = sorted((name for name in found if name in passes), key=lambda name: -found[name].removed)
        for pair in combinations(partial[:3], 2):
            if not cured():
                attempt(",".join(pair), f"{DISABLE}={','.join(pair)}")
        finished = True
    ranked = sorted(found.values(), key=lambda each: (-round(each.removed, 1), DISABLE not in each.options))
    culprits = [each for each in ranked if each.removed >= 1 - CURED] or ranked[:1]
    return culprits, f"{tried} passes and options were tried" + ("" if finished else " before time ran out")
