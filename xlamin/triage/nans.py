"""Finds the op at which a function makes NaN of finite inputs, with jit and without."""

from collections.abc import Iterator

from xlamin.explore.examination import Examination
from xlamin.explore.origin import LOCATING_SECONDS, first_nan
from xlamin.triage.findings import Finding, users_finding

_GUARD = "Keep that op's operands where it is defined, with jnp.where or jnp.maximum before it."
_GUARD_TWICE = (
    "The value there may be finite while its slope is not, as for a root or a norm at zero. Add a small number under "
    "the root, or replace the operand by a harmless one with jnp.where before the op. A jnp.where after it is too late."
)


def look(examination: Examination) -> Iterator[Finding]:
    # A seeded input, such as one for a callback's result, may be one that the function is never given.
    is_made_up = any(not each.key and each.low != each.high for each in examination.program.inputs)
    if not examination.run.makes_nan or is_made_up:
        return
    with examination.bench.budget.at_most(LOCATING_SECONDS):
        if op := first_nan(examination):
            where = " in the backward pass of a derivative" if op.stage.is_backward else ""
            cause = f"the first NaN that reaches a result comes from a {op.kind}{where}"
            summary = f"turns finite inputs into NaN, with jit and without: {cause}"
            yield users_finding(examination, "nan", summary, cause, _GUARD_TWICE if where else _GUARD, op.source)
        return
    examination.notes.missed.append("it turns finite inputs into NaN, and time ran out before the op was found")
