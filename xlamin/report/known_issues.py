"""Upstream reports of the archive's samples, and whether a reduced program looks like one of them."""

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

    @classmethod
    def of(cls, report: Report[Any], link: str = "") -> "KnownIssue":
        specs = [report.baseline, *([report.same_fault.cure] if report.same_fault else [])]
        narrow = [each for each in map(baselines.find, specs) if each.is_narrow]
        cures = {each.label if isinstance(each, baselines.Option) else each.name for each in narrow}
        cures |= {culprit.name for culprit in report.culprits or ()}
        kinds = sorted(kind for kind in report.kinds if kind not in ORDINARY_KINDS)
        return cls(link, report.symptom, report.setup.backend, tuple(kinds), tuple(sorted(cures)))

    def resembles(self, other: "KnownIssue") -> bool:
        """Cures count only where both have some."""
        is_alike = (self.symptom, self.backend, self.kinds) == (other.symptom, other.backend, other.kinds)
        shares_a_cure = not (self.cures and other.cures) or not set(self.cures).isdisjoint(other.cures)
        return is_alike and bool(self.kinds) and shares_a_cure


@cache
def _known() -> list[KnownIssue]:
    return msgspec.json.decode(INDEX.read_bytes(), type=list[KnownIssue])


def links_like(report: Report[Any]) -> list[str]:
    own = KnownIssue.of(report)
    return list(dict.fromkeys(each.link for each in _known() if each.resembles(own)))
