"""Holds the upstream reports of the archive's samples, and finds those that a reduced program looks like."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from xlamin import baselines
from xlamin.report.record import ORDINARY_KINDS, Report

INDEX = Path(__file__).with_suffix(".json")  # written by samples/gallery.py


class KnownIssue(msgspec.Struct, frozen=True):
    link: str
    symptom: str
    backend: str
    kinds: tuple[str, ...]  # the telling ops
    cures: tuple[str, ...]  # baselines, passes and options
    is_closed: bool = False
    as_of: str = ""  # a release of jax at whose time it had that state
    last_seen: str = ""  # the newest release on which our sample of it shows
    fixed_in: str | None = None  # the oldest tested release from which the sample is fine

    @property
    def state(self) -> str:
        return f"{'closed' if self.is_closed else 'open'} as of jax {self.as_of}"

    @property
    def status(self) -> str:
        sample = f"is gone in jax {self.fixed_in}" if self.fixed_in else f"still shows on jax {self.last_seen}"
        return f"{self.state}; our repro of it {sample}"

    @classmethod
    def of(cls, report: Report[Any], link: str = "") -> "KnownIssue":
        specs = [report.baseline, *([report.same_fault.cure] if report.same_fault else [])]
        narrow = [each for each in map(baselines.find, specs) if each.is_narrow]
        cures = {each.label for each in narrow}
        cures |= {culprit.name for culprit in report.culprits or ()}
        kinds = sorted(kind for kind in report.kinds if kind not in ORDINARY_KINDS)
        return cls(link, report.symptom, report.setup.backend, tuple(kinds), tuple(sorted(cures)))

    def resembles(self, other: "KnownIssue") -> bool:
        """Returns whether both have the same symptom, backend and telling ops, and share a cure if both have any."""
        is_alike = (self.symptom, self.backend, self.kinds) == (other.symptom, other.backend, other.kinds)
        shares_a_cure = not (self.cures and other.cures) or not set(self.cures).isdisjoint(other.cures)
        return is_alike and bool(self.kinds) and shares_a_cure


@cache
def _known() -> list[KnownIssue]:
    return msgspec.json.decode(INDEX.read_bytes(), type=list[KnownIssue])


def like(report: Report[Any]) -> list[KnownIssue]:
    own = KnownIssue.of(report)
    return list({each.link: each for each in _known() if each.resembles(own)}.values())
