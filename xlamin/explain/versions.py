"""Runs a repro under other releases of jax."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct
from packaging.version import Version

from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench
from xlamin.symptoms import verdict
from xlamin.symptoms.base import Criterion
from xlamin.worker import environments

_GONE = 1.2  # between this ratio and a confirmed one, nothing is claimed


class Verdict(Struct, frozen=True):
    reproduces: bool | None  # None is "untested", never "good"
    detail: str = ""
    latest: bool = False


def outcome(found: verdict.Verdict[Any]) -> Verdict:
    ratio = found.seen.ratio if found.seen else None
    if isinstance(found, verdict.Holds):
        return Verdict(True, f"{ratio:.2f}x" if ratio else "as stored")
    is_gone = isinstance(found, verdict.Rejected) and found.is_absent and (ratio or 0) < _GONE
    return Verdict(False if is_gone else None, " ".join(found.why.split())[:200])


def run_under(version: str, bench: Bench, repro: Repro, criterion: Criterion[Any]) -> Verdict:
    """Returns whether the repro shows its symptom under a release of jax, which is installed first.

    It raises if the package index cannot be reached, since that says nothing of this release.
    """
    try:
        environments.install(version, bench.setup.platform)
        with Bench(bench.setup, bench.store, bench.budget, version) as other:
            return outcome(criterion.check(other, repro, verdict.Effort.FINAL))
    except environments.Offline:
        raise
    except environments.Unavailable as error:
        return Verdict(None, str(error))


@dataclass
class Versions:
    run: Callable[[str], Verdict]
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    def check(self, version: str, *, latest: bool = False) -> bool | None:
        known = self.verdicts.get(version)
        found = known if known and known.reproduces is not None else self.run(version)
        self.verdicts[version] = Verdict(found.reproduces, found.detail, latest or bool(known and known.latest))
        return found.reproduces

    def bisect(self, releases: Sequence[str], bad: str) -> dict[str, str]:
        """Returns the first bad release and the first fixed one, where there are such. `bad` is known to reproduce."""
        older = [each for each in releases if Version(each) < Version(bad)][::-1]
        newer = [each for each in releases if Version(each) > Version(bad)]
        found = {}
        if newer and self.check(newer[-1], latest=True) is False:
            found["first_fixed"] = narrow([bad, *newer], self.check)[1]
        reach = 1
        while older and "first_bad" not in found and reach < 2 * len(older):  # most faults are recent
            if self.check(older[min(reach, len(older)) - 1]) is False:
                found["first_bad"] = narrow([bad, *older[:reach]], self.check)[0]
            reach *= 2
        return found


def narrow(line: Sequence[str], is_bad: Callable[[str], bool | None]) -> tuple[str, str]:
    """Bisects a line from a bad release to a good one, and returns the tested neighbours between which that changes."""
    left = list(line)
    while len(left) > 2:
        middle = len(left) // 2
        found = is_bad(left[middle])
        if found is None:
            del left[middle]
        else:
            left = left[middle:] if found else left[: middle + 1]
    return left[0], left[1]


def fixed_in(verdicts: dict[str, Verdict], installed: str) -> str | None:
    """Returns the oldest tested release after the installed one that is fine, as every later tested one is."""
    tested = [name for name, each in verdicts.items() if name != "nightly" and each.reproduces is not None]
    fixed = None
    for name in sorted(tested, key=Version, reverse=True):
        if verdicts[name].reproduces or Version(name) <= Version(installed):
            break
        fixed = name
    return fixed
