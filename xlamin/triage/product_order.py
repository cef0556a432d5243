"""Words the gain of another order of products as the user's finding: XLA does not promise to reorder them."""

from msgspec.structs import replace

from xlamin.baselines.reordered import Reordered
from xlamin.explore.examination import Examination
from xlamin.triage.findings import Finding

_CAUSE = "Products are computed in the order in which they are written."


def finding(examination: Examination, measured: Finding) -> Finding:
    assert measured.baseline
    program, baseline = examination.program, Reordered(at=measured.baseline.at)
    chain = max(baseline.chains(program), key=lambda each: each.flops)
    shapes = ", ".join(str(value.type.shape) for value, _ in chain.factors)
    places = " at " + ", ".join(lines) if (lines := baseline.places(program)) else ""
    advice = (
        f"{_CAUSE} Write those{places} as one einsum, which chooses their order: "
        f'jnp.einsum("{chain.subscripts}", ...), on the arrays of shapes {shapes}.'
    )
    return replace(measured, kind="spelling", cause=_CAUSE, fix=advice)
