"""A patch is verified on what the tracer lowers, and the script is not run again."""

from contextlib import contextmanager

import libcst as cst
import pytest
from support import write_script
from test_fix_edits import frame_of

from xlamin.baselines.respelled import Respelled
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.run import Script
from xlamin.capture.target import Target
from xlamin.explore.fault import Fault
from xlamin.explore.retracing import Retracer
from xlamin.fix.choose import Offer
from xlamin.fix.patch import Edit, Patch
from xlamin.fix.sources import Sources
from xlamin.fix.verify import Verifier
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.program.comparison import Setup
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Unsure

SCRIPT = """
    import pathlib
    from layers import layer

    with pathlib.Path(__file__).with_name("runs").open("a") as file:
        file.write("x")
    scale = 2.0
    step = jax.jit(lambda x: layer(x))

    @jax.jit
    def drifting(x):
        return layer(x) * scale

    @jax.jit
    def logging(x):
        with pathlib.Path(__file__).with_name("traces").open("a") as file:
            file.write("x")
        return layer(x) + 1

    x = jnp.asarray(np.random.default_rng(0).normal(size=10_000), jnp.float32)
    @jax.jit
    def undefined(x):
        return layer(x) * jnp.nan

    step(x), drifting(x), logging(x), undefined(x)
    scale = 3.0
"""
LAYERS = "import jax\nimport jax.numpy as jnp\ndef layer(x):\n    return jnp.sort(x)\nunused = jnp.argsort\n"


@pytest.fixture(scope="module")
def verdict_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    target, layers = Target("script", str(write_script(folder / "train.py", SCRIPT))), folder / "layers.py"
    layers.write_text(LAYERS)
    captured, budget, sources = CaptureFolder(tmp_path_factory.mktemp("capture")), Budget(600), Sources(folder)
    with (
        Script(target, captured, "cpu", purpose="examine") as script,
        Bench(Setup(), captured.store, budget) as bench,
    ):
        recording, retracer = script.recording(), Retracer(script.tracing, captured, bench)

        def verdict_of(spelling, name="<lambda>", ratios=(10, 10, 10), also=()):
            function = next(each for each in recording.functions if each.name == name)
            (variant,), (document, node) = function.variants, sources.find(frame_of(layers, "jnp.sort(x)"))
            edits = (Edit(document, node, lambda _: cst.parse_expression(spelling), "it"),)
            edits += tuple(Edit(*sources.find(frame_of(layers, code)), lambda _: cst.Name("abs")) for code in also)
            offer = Offer(Respelled(), edits, Patch.of(edits, folder, "it is slow"))
            program = captured.program(variant)
            fault = Fault("run", "respelled", name, variant.setup, variant.ops, program, program, *[Gap(((2, 1),))] * 2)
            with simulated_clock(ratios):
                return Verifier(
                    bench, retracer, Recording([function]), sources, function, variant, fault, offer
                ).verify()

        yield verdict_of
    assert [(folder / name).read_text() for name in ("runs", "traces", "layers.py")] == ["x", "x", LAYERS]


@contextmanager
def simulated_clock(ratios):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "observe", lambda *_: Gap(tuple((ratio, 1.0) for ratio in ratios), Effort.FINAL))
        yield


def test_an_equal_spelling_passes(verdict_of):
    assert isinstance(verdict_of("jnp.sort(x[None], 1)[0]"), Holds)


@pytest.mark.parametrize(
    ("spelling", "why"),
    [
        ("jnp.sort(x).at[5000].add(1.0)", "values of <lambda>, on the captured inputs"),  # one element in 10,000
        ("jnp.sort(x) * 1.001", "values of <lambda>, on the captured inputs"),
        ("jnp.sort(jnp.where(jnp.isnan(x), 0, x))", "inputs with NaN"),
        ("jnp.sort(jnp.clip(x, -1e6, 1e6))", "inputs with infinities"),
        ("jax.lax.stop_gradient(jnp.sort(x))", "forward derivatives"),
        ("jnp.sort(x).astype('bfloat16')", "types"),
        ("jnp.sort(x, nonsense=1)", "fails with TypeError"),
    ],
)
def test_a_spelling_that_differs_anywhere_is_rejected(verdict_of, spelling, why):
    verdict = verdict_of(spelling)
    assert isinstance(verdict, Rejected) and why in verdict.why


@pytest.mark.parametrize(("ratios", "expected"), [((1.1, 1.2, 1.1), Rejected), ((0.7, 4.0, 1.2), Unsure)])
def test_the_gain_must_be_large_and_certain(verdict_of, ratios, expected):
    assert type(verdict_of("jnp.sort(x, 0)", ratios=ratios)) is expected


@pytest.mark.parametrize(
    ("name", "why"), [("drifting", "has changed since"), ("logging", "writes a file"), ("undefined", "mostly NaN")]
)
def test_a_function_that_cannot_be_traced_as_it_was_gets_no_helper(verdict_of, name, why):
    verdict = verdict_of("jnp.sort(x, 0)", name)
    assert isinstance(verdict, Unsure) and why in verdict.why


def test_an_edit_to_a_line_that_tracing_does_not_run_is_not_verified(verdict_of):
    verdict = verdict_of("jnp.sort(x, 0)", also=["jnp.argsort"])
    assert isinstance(verdict, Unsure) and "does not run" in verdict.why
