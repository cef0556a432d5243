"""Makes the findings in which the program's own arithmetic makes two sides differ. Those are the user's to fix."""

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.explore.examination import Examination
from xlamin.explore.origin import first_extreme
from xlamin.program.graph import Program, Source
from xlamin.symptoms.difference import Difference
from xlamin.triage.findings import Finding, users_finding

_IN_RANGE = "Keep the values in range there: work with logarithms, subtract the largest first, or use a wider dtype."
_GUARD = "Keep its operands where it is defined, with jnp.where or jnp.maximum before it."
# What happens and what to do, in the order of the events of `runner.extremes`.
_EVENTS = (
    ("its {op} overflows {dtype}", _IN_RANGE),
    ("its {op} underflows {dtype}", _IN_RANGE),
    (
        "it multiplies a NaN or an infinity by zero, which XLA may take to be zero",
        "Mask with jnp.where(mask, value, 0) in place of the product, and keep the masked values finite.",
    ),
    ("its {op} makes a NaN", _GUARD),
    ("its {op} makes an infinity", _GUARD),
)


def beyond_range(examination: Examination, baseline: Baseline, seen: Difference) -> Finding | None:
    """Returns a finding if the difference comes from the program's own overflow, underflow, NaN or infinity."""
    if (found := first_extreme(examination, baseline)) is None:
        return None
    (what, fix), op = _EVENTS[found[0]], found[1]
    cause = what.format(op=op.kind, dtype=op.type.dtype) + on_which_inputs(examination.program)
    return _unstable(examination, cause, fix, op.source, baseline, seen)


def without_digits(examination: Examination, source: Source | None, baseline: Baseline, seen: Difference) -> Finding:
    """Returns the finding for a NaN or an infinity under jit, where the baseline's finite value is wrong as well."""
    fix = "Avoid the difference of nearly equal numbers there, or use a wider dtype."
    cause = f"rounding decides whether the result is finite{on_which_inputs(examination.program)}"
    return _unstable(examination, cause, fix, source, baseline, seen)


def on_which_inputs(program: Program) -> str:
    """Returns the words to add if any input is made up, and otherwise "".

    A module of IR comes without values, and what ours do to it may never happen with the user's.
    """
    return " (on made-up inputs)" if any(not each.key and each.low != each.high for each in program.inputs) else ""


def _unstable(
    examination: Examination, cause: str, fix: str, source: Source | None, baseline: Baseline, seen: Difference
) -> Finding:
    assert seen.example
    extent = f"{seen.disputed - seen.wrong:,} of {seen.total:,} elements differ"
    example = "" if seen.wrong else f": {seen.example.words(baseline.phrase)}"
    summary = f"gives other values under jit than {baseline.phrase}, because {cause}. {extent}{example}"
    return replace(users_finding(examination, "unstable", summary, cause, fix, source), compared_with=baseline)
