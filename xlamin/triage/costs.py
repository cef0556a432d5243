"""Words what the driver finds of time, compile time and memory, as XLA's matter or as the user's."""

from collections.abc import Callable, Iterator

from xlamin.explore import driver
from xlamin.explore.examination import Examination
from xlamin.symptoms.gap import GapCriterion
from xlamin.triage import donation, product_order
from xlamin.triage.findings import Finding, finding_of

# By the name of the baseline whose win is the user's to fix.
_AS_THE_USERS: dict[str, Callable[[Examination, Finding], Finding]] = {
    "donated": donation.finding,
    "reordered": product_order.finding,
}


def look(examination: Examination, criterion: GapCriterion) -> Iterator[Finding]:
    if examination.run.footprint is None:  # it did not compile
        return
    for fault in driver.faults(examination, criterion, donation.replaced_inputs(examination)):
        finding, baseline = finding_of(examination, fault), fault.best_way
        yield finding if baseline.is_xlas_matter else _AS_THE_USERS[baseline.name](examination, finding)
