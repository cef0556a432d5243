"""A draft opens with what a maintainer needs, and leaves out what they do not."""

import dataclasses
import zipfile
from urllib.parse import parse_qs, quote, urlsplit

import jax.numpy as jnp
import numpy as np
import pytest
from msgspec.structs import replace
from support import DATA, program_of

from xlamin.baselines.eager import Eager
from xlamin.explain.culprits import Culprit
from xlamin.explain.variants import Variant
from xlamin.explain.versions import Verdict
from xlamin.explain.workarounds import Workaround
from xlamin.lift.script import Wording, lift
from xlamin.program.comparison import Setup
from xlamin.report import draft, dumps, machine, summary, words
from xlamin.report.bundle import Bundle
from xlamin.symptoms.death import Death
from xlamin.symptoms.difference import Difference, Example
from xlamin.worker.client import useful_part

REPORT = Bundle(DATA / "format-2" / "bundle").report()
WRONG = Difference(True, wrong=3, total=8, has_reference=True, example=Example(0, (1,), "7.25", "5.8", "5.8"))
CRASH = """\
INTERNAL: a shape differs

Suspected Python Code Location:
  repro.py:27:37 [step]
  script.py:230:26 [first_call]

Failed after spmd-partitioning"""


def rendered(script="x = 1", *, has_data=False, **changes):
    return draft.render(replace(REPORT, **changes), {"repro.py": script, "reduced.hlo": ""}, [], has_data=has_data)


def opening(**changes):
    return rendered(**changes).partition("```python")[0]


def test_all_that_is_known_fits_fifteen_lines():
    text = opening(
        symptom="mismatch",
        original=WRONG,
        reduced=WRONG,
        devices=4,
        culprits=[Culprit("algsimp", None, 1.0, {}, 1.0)],
        versions={"0.9.0": Verdict(False), "9.0.0": Verdict(False, latest=True)},
        boundaries={"first_bad": "0.9.1"},
    )
    assert len(text.splitlines()) <= 15 and text.splitlines()[2].endswith("(algsimp)")
    for fact in (
        "the pass `algsimp`",
        "a relative error of 0.25",
        "not on 0.9.0, 9.0.0",
        "is 0.9.1",
        "by Shardy over 4",
    ):
        assert fact in text


def test_an_error_in_the_users_own_values_is_given_only_by_its_size():
    text = rendered(symptom="mismatch", original=WRONG, reduced=WRONG, has_data=True)
    assert "a relative error of 0.3 against" in text and "7.25" not in text and "5.8" not in text


def test_a_crash_names_the_pass_that_failed_and_none_of_our_frames():
    death = Death("an internal error while compiling: a shape differs", message=useful_part(CRASH))
    text = rendered(symptom="crash", original=death, reduced=death, culprits=[])
    assert "after the pass `spmd-partitioning`" in text.partition("## Script")[0] and "script.py" not in text


def test_what_only_the_user_needs_is_in_the_terminal_alone():
    changes = {
        "workarounds": [Workaround("split", "Split it:", ("mine.py:3",))],
        "variants": [Variant("float64", True)],
    }
    text, lines = (
        rendered(**changes),
        "\n".join(summary.of_bundle(replace(REPORT, **changes), DATA / "format-2" / "bundle")),
    )
    for private in ("mine.py", "trials", "original function's fault", "latest release"):
        assert private in lines and private not in text
    assert "Where it stops" not in text and "Where it stops" in rendered(variants=[Variant("float64", False)])


def test_the_environment_has_xlas_commit_the_options_and_the_settings():
    seen = {"jax": "0.10.2", "jaxlib": "0.10.2", "python": "3.11.7", "backend": "cpu", "is_absent": False}
    commits = "990e6a0b84138346e6a38785412f36356e0e5dc3", "abc"
    released, unknown = (machine.describe(seen | {"jax_commit": each}) for each in commits)
    setup = Setup(config={"jax_use_shardy_partitioner": False}, compiler_options={"xla_a": 1})
    text = rendered(environment=released, setup=setup, devices=2)
    for fact in ("xla@5a9e73cbd92530", "`{'xla_a': 1}`", "`jax_use_shardy_partitioner=False`", "by GSPMD"):
        assert fact in text
    assert "jax-ml/jax/tree/abc) pins" in rendered(environment=unknown)
    assert "XLA at an unknown commit" in rendered(environment=machine.describe(seen | {"jax_commit": ""}))


@pytest.mark.parametrize(("lines", "kept"), [(1, "## Environment"), (180, "x = [1]"), (2000, "the 2-op script")])
def test_the_link_survives_being_encoded_again(lines, kept):
    report = replace(REPORT, kernels=[], ops=replace(REPORT.ops, reduced=2))
    text = draft.render(report, {"repro.py": "x = [1]\n" * lines, "reduced.hlo": ""}, [], has_data=False)
    link = draft.new_issue_link(report, text)
    assert len(f"https://github.com/login?return_to={quote(link, safe='')}") <= 8192
    query = parse_qs(urlsplit(link).query)
    assert kept in query["body"][0] and query["title"] == [words.title(report)]


def test_generated_code_is_attached(bench, tmp_path):
    program = program_of(bench.store, lambda x: jnp.tanh(x) * 2, np.ones(64, np.float32))
    repro = written(lift(Eager().apply(program), Setup(), bench.store, Wording("test")), tmp_path)
    bundle, collected = Bundle(tmp_path), dumps.collect(bench, repro)
    bundle.write_dumps(collected, collected)
    with zipfile.ZipFile(tmp_path / "attachments.zip") as archive:
        assert any(b"define " in archive.read(name) for name in archive.namelist() if name.endswith(".ll"))


def written(repro, folder):
    repro.write(folder)
    return dataclasses.replace(repro, folder=folder)
