import numpy as np
import pytest
from planted import X, check

from xlamin.symptoms import Mismatch
from xlamin.symptoms.verdict import Effort, Holds, Rejected


def test_a_wrong_element_is_confirmed_and_the_reference_shows_the_side(lab):
    verdict = check(lab, Mismatch(), "slow = jax.jit(lambda x: f(x).at[2, 3].add(0.5))", effort=Effort.FINAL)
    seen = verdict.seen
    assert isinstance(verdict, Holds) and (seen.wrong, seen.total, seen.processes) == (1, 96, 3)
    assert seen.slow_error == pytest.approx(0.5, abs=1e-5) and seen.fast_error < 1e-6


def test_a_wrong_result_in_one_process_only_is_not_confirmed(lab, tmp_path):
    planted = f"once = not os.path.exists({str(tmp_path / 'ran')!r})\nopen({str(tmp_path / 'ran')!r}, 'w')\n"
    verdict = check(lab, Mismatch(), planted + "slow = lambda x: f(x) + once", effort=Effort.FINAL)
    assert isinstance(verdict, Rejected)


def chaotic(x):
    for _ in range(30):
        x = 3.99 * x * (1 - x)
    return x


ROUNDING = {
    "reassociation": (lambda x: (x + 1e6) - 1e6, "slow = lambda x: x", X),
    "fused multiply-add": (
        lambda x: x * x - x * x,
        "slow = lambda x: np.float32(np.array(x, float) ** 2 - np.array(x) ** 2)",
        X,
    ),
    "ill-conditioning": (chaotic, "slow = lambda x: f(x * np.float32(1 + 2e-7))", X),
    "a flipped comparison": (
        lambda x: (x * 3 > 1).astype(int),
        "slow = lambda x: f(x * 1.0000002)",
        np.float32([1 / 3, 0.1]),
    ),
}


@pytest.mark.parametrize("kind", ROUNDING)
def test_rounding_is_no_wrong_result(lab, kind):
    function, planted, x = ROUNDING[kind]
    assert check(lab, Mismatch(), planted, function, (x,)).why == "the results differ only by rounding"
