"""Tells whether what triage has measured of a finding can already be written into the user's source."""

from contextlib import suppress

from xlamin import policy
from xlamin.capture.recording import Function
from xlamin.capture.tracing import TraceRequest
from xlamin.explore.retracing import Retracer
from xlamin.fix.choose import Offer
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import EDITS, hoisting
from xlamin.fix.edits.base import Suspect
from xlamin.fix.sources import Sources
from xlamin.triage.findings import Finding, Patchable


def suspect_of(finding: Finding, sources: Sources) -> Suspect:
    assert finding.measured and finding.variant
    fault, variant = finding.measured, finding.variant
    is_wrong = fault.symptom == "mismatch"
    return Suspect(finding.origin, fault.original, sources, variant.replaced, is_wrong, variant.setup)


def is_jitted_anew(finding: Finding) -> bool:
    return bool(finding.count) and any(signature.new_function for signature in finding.origin.signatures)


def patchable(finding: Finding, sources: Sources, retracer: Retracer) -> Patchable | None:
    """Returns the best kind of edit that is known for the finding. Nothing is measured for this."""
    if is_jitted_anew(finding):
        return "unsafe" if _can_hoist(finding.origin, sources) else None
    if not (finding.measured and finding.variant and finding.baseline):
        return None
    winners = [each.baseline for each in finding.measured.evidence if each.left <= 1 / policy.WORTH_REPORTING]
    for baseline in sorted([finding.baseline, *winners], key=lambda each: bool(each.assumption)):
        with suppress(NoEdit):
            if baseline.name in EDITS and _runs(Offer.of(baseline, suspect_of(finding, sources)), finding, retracer):
                return "unsafe" if baseline.assumption else "safe"
    return None


def _can_hoist(function: Function, sources: Sources) -> bool:
    with suppress(NoEdit):
        return bool(hoisting.edits(function, sources))
    return False


def _runs(offer: Offer, finding: Finding, retracer: Retracer) -> bool:
    assert finding.variant
    if offer.baseline.changes_only_the_jit:
        return True
    traced = retracer.lower(TraceRequest(finding.variant.file, only_types=True), offer.patch.contents)
    return not traced.error and traced.has_run_all_edits
