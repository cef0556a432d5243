"""A chain of products is found, gives the same values in another order, and is the user's to rewrite."""

from functools import partial

import jax.numpy as jnp
import pytest
from jax import lax
from support import program_of
from test_respellings import assert_equal_spelling, numbers, respelling

from xlamin.baselines.base import Clues
from xlamin.baselines.reordered import Reordered
from xlamin.capture.recording import Function
from xlamin.explore.examination import Examination
from xlamin.measure.buffers import Footprint
from xlamin.measure.first_run import FirstRun
from xlamin.report.diagnosis import of_finding
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap
from xlamin.triage import costs, product_order
from xlamin.triage.findings import Finding

whole = partial(numbers, special=[])
A, B, V = whole(0, (20, 30)), whole(1, (30, 40)), whole(2, (40,))
WASTEFUL = {
    "matrices and a vector": (lambda a, b, v: a @ b @ v, A, B, V),
    "a transpose between": (lambda a, b, v: v @ (a @ b).T, A, B, V),
    "one matrix twice": (lambda b, v: b.T @ b @ v, B, V),
    "in a loop": (lambda b, v: lax.fori_loop(0, 2, lambda _, y: (b.T @ b @ y) % 3, v), B, V),
    "batches": (
        lambda x, w: jnp.einsum("sg,gab->sab", w, jnp.einsum("xga,xgb->gab", x, x))[:, 0] + (x[0] @ x[1].T @ w[0])[0],
        whole(3, (2, 30, 9)),
        whole(4, (1, 30)),
    ),
    "a product that is needed too": (lambda a, b, v: ((both := a @ b) @ v, both), A, B, V),
}


@pytest.mark.parametrize("case", WASTEFUL)
def test_another_order_gives_the_same_values(store, case):
    assert_equal_spelling(store, "reordered", *WASTEFUL[case])


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, v: a @ (b @ v),
        lambda a, b, v: jnp.tanh(a @ b) @ v,
        lambda a, b, v: jnp.matmul(a, b, precision="highest") @ v,
        lambda *arrays: jnp.linalg.multi_dot([each.astype("bfloat16") for each in arrays[:2]]) @ arrays[2],
    ],
)
def test_a_good_order_and_products_that_round_in_their_own_way_are_left_alone(store, function):
    assert respelling(store, "reordered", function, A, B, V) is None


def test_the_finding_names_the_einsum_and_gets_no_draft(store):
    program = program_of(store, lambda a, b, v: a @ b @ v, A, B, V)
    baseline = next(Reordered().candidates(program, Clues()))
    found = product_order.finding(
        Examination(None, program), Finding("run", Function("f", None), None, "is slow", compared_with=baseline)
    )
    assert (found.kind, found.fault) == ("spelling", None)
    assert 'jnp.einsum("ac,cb,b->a", ...), on the arrays of shapes (20, 30), (30, 40), (40,)' in "".join(
        of_finding(found, None)
    )


def test_products_that_run_at_the_peak_are_still_tried_in_another_order(bench, store, monkeypatch):
    examination = Examination(
        bench, program_of(store, lambda a, b, v: a @ b @ v, A, B, V), run=FirstRun(footprint=Footprint(), seconds=1.0)
    )
    monkeypatch.setattr(Run, "why_ordinary", lambda *_: "its time goes on matrix products, at 90% of the peak")
    monkeypatch.setattr(Run, "compare", lambda *_: Gap(((1.0, 0.01),) * 5))
    (found,) = costs.look(examination, Run())
    assert (found.kind, found.baseline.name, found.ratio) == ("spelling", "reordered", pytest.approx(100))
