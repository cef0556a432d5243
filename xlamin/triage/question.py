"""Defines what the user asks triage to look for."""

from dataclasses import dataclass
from typing import Any, Literal

from xlamin.symptoms import SYMPTOMS
from xlamin.symptoms.base import Criterion


@dataclass(frozen=True, kw_only=True)
class Question:
    function: str | None = None
    symptom: str | None = None
    baseline: str | None = None
    against: str | None = None
    against_release: str | None = None  # the jax that made the module of `against` from the same source
    test: str | None = None
    wants_draft: bool = False  # skips the user's own spellings once XLA is found at fault
    edits: Literal["safe", "any"] | None = None  # that are wanted: a cause without one is no reason to stop looking
    only_worst: bool = False  # skips what cannot outrank a finding already made
    is_quick: bool = False  # only the account, and what needs no exploring

    @property
    def is_for_check(self) -> bool:
        """Returns whether the whole run is to be explained, and no patch, draft or single comparison is wanted."""
        return not (self.wants_draft or self.edits or self.baseline or self.against or self.test)

    @property
    def criteria(self) -> list[Criterion[Any]]:
        if self.test:
            return [SYMPTOMS["test"](self.test)]
        if self.symptom:
            return [SYMPTOMS[self.symptom]()]
        return [kind() for kind in SYMPTOMS.values() if kind.runs_program]
