"""Other releases of jax: naming them, installing them, and finding the first bad one."""

import os
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support import DATA

from xlamin import baselines
from xlamin.capture.recording import Function
from xlamin.explore.fault import Fault
from xlamin.pipeline.regression import Bisection
from xlamin.program.comparison import GPU_COMPILER, Setup
from xlamin.report import draft
from xlamin.report.bundle import Bundle
from xlamin.symptoms.verdict import Gap
from xlamin.triage.findings import Finding, Triage
from xlamin.worker import environments, wheels
from xlamin.worker.environments import CannotInstall

RELEASES = [f"0.{minor}.0" for minor in range(30, 5, -1)]  # the first is the installed one


def bisect(seconds, uninstallable=(), broken=(), comparisons=99):
    """`seconds` is what a call takes on each release. Gives the result, and the pairs that were compared."""
    pairs = []

    def compare(newer, older, like):
        if {newer, older} & set(uninstallable):
            raise CannotInstall
        pairs.append((newer, older))
        if {newer, older} & set(broken):
            return Triage(missed=["it could not run"])
        ratio, baseline = seconds(newer or RELEASES[0]) / seconds(older), baselines.find(f"version:{older}")
        fault = Fault("run", baseline.spec, "f", Setup(), 1, None, None, Gap(((ratio, 1.0),)), Gap())
        finding = Finding("run", Function("f", None), None, f"first bad: {newer}", measured=fault)
        return Triage(findings=[finding] if ratio > 1.3 else [])

    return Bisection(RELEASES[0], compare, lambda: len(pairs) < comparisons).run(RELEASES[1:]), pairs


def steps(factors):
    return lambda release: max([1, *(f for since, f in factors.items() if RELEASES.index(release) <= since)])


@given(st.integers(0, len(RELEASES) - 2))
def test_bisection_ends_between_the_two_neighbours(age):
    result, pairs = bisect(steps({age: 5}))
    (finding,) = result.findings
    assert (finding.summary, finding.baseline.argument) == (f"first bad: {RELEASES[age]}", RELEASES[age + 1])
    assert len(pairs) <= 2 * (age + 1).bit_length() + 3


def test_a_lesser_step_does_not_take_the_blame():
    result, _ = bisect(steps({4: 10, 6: 1.5}))
    assert result.findings[0].summary == f"first bad: {RELEASES[4]}"


@pytest.mark.parametrize("how", ["uninstallable", "broken"])
def test_no_first_bad_release_is_named_across_one_that_was_not_tested(how):
    result, _ = bisect(steps({5: 5}), **{how: [RELEASES[6]]})
    assert result.findings[0].summary == "first bad: None"
    assert f"{RELEASES[6]} could not be tested" in result.notes[-1]


def test_no_first_bad_release_is_named_for_a_slow_drift():
    result, _ = bisect(lambda release: 0.9 ** RELEASES.index(release))
    assert result.findings[0].summary == "first bad: None" and "not known" in result.notes[-1]


def test_no_regression_is_claimed_only_of_the_releases_that_were_tried():
    result, _ = bisect(steps({}), broken=[RELEASES[-1]])
    assert result.complete and not result.findings
    assert "no worse than 0.29.0, 0.28.0, 0.26.0, 0.22.0, 0.14.0." in result.notes[-1]
    assert not bisect(steps({}), comparisons=2)[0].complete
    assert not bisect(steps({}), uninstallable=RELEASES)[0].complete


def test_the_title_and_the_first_line_name_the_first_bad_release():
    report = Bundle(DATA / "format-1" / "bundle").report()
    jax = report.environment.jax
    report = replace(report, baseline="version:0.9.0", setup=Setup(first_bad=jax))
    text = draft.render(report, {"repro.py": "", "reduced.hlo": ""}, [], has_data=False)
    title, first_line = [line for line in text.splitlines() if line][:2]
    assert f"Regression in jax {jax}" in title and "on jax 0.9.0" in title
    assert f"jax {jax}, the first bad release" in first_line


@pytest.mark.parametrize("installed", ["0.9.1", "0.9.1.dev20260101"])
def test_previous_is_the_newest_release_before_the_installed_one(monkeypatch, installed):
    monkeypatch.setattr(environments, "installed", lambda: installed)
    monkeypatch.setattr(environments, "newest", {"0.9.1": "0.9.0"}.get)
    assert environments.resolve("previous") == "0.9.0"


def test_looking_for_a_release_downloads_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(environments.Unavailable, match="--baseline version:0.7.0"):
        environments.python_for("0.7.0", "cpu")
    assert not list(tmp_path.iterdir())


def write_wheel(index, name, version, requires=()):
    """Adds an empty package to an index that lies in a folder."""
    folder, stem = index / name, f"{name.replace('-', '_')}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    links = (f'<a href="{each.name}">{each.name}</a>' for each in folder.glob("*.whl"))
    (folder / "index.html").write_text("\n".join(links))


@pytest.fixture
def pinning_project(monkeypatch, tmp_path):
    """The working folder is within a project that has an index of its own, and pins jax 0.8.0 in every way."""
    for jax, jaxlib in {"0.7.3": "0.7.2", "0.8.0": "0.8.0"}.items():
        write_wheel(tmp_path / "index", "jax", jax, [f"jaxlib=={jaxlib}"])
        write_wheel(tmp_path / "index", "jaxlib", jaxlib)
        write_wheel(tmp_path / "index", "jax-cuda13-plugin", jaxlib)
        write_wheel(tmp_path / "index", "jax-rocm7-plugin", f"{jaxlib}.post1")
    (tmp_path / "pins.txt").write_text("jax==0.8.0")
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "model"\nversion = "1"\n'
        '[tool.uv]\noverride-dependencies = ["jax==0.8.0"]\nconstraint-dependencies = ["jax>=0.8"]\n'
        '[[tool.uv.index]]\nurl = "./index"\ndefault = true\n'
    )
    (tmp_path / "source").mkdir()
    monkeypatch.chdir(tmp_path / "source")
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    for name, path in {
        "XDG_CACHE_HOME": "cache",
        "XDG_CONFIG_HOME": "config",
        "UV_CONSTRAINT": "pins.txt",
        "UV_OVERRIDE": "pins.txt",
    }.items():
        monkeypatch.setenv(name, str(tmp_path / path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    return tmp_path


def packages_beside(python):
    return {each.name.removesuffix(".dist-info") for each in Path(python).parents[1].glob("lib/*/*/*.dist-info")}


@pytest.mark.parametrize(
    ("plugin", "platform", "expected"),
    [
        ("cuda13", "cpu", set()),
        ("cuda13", "gpu", {"jax_cuda13_plugin-0.7.2"}),
        ("rocm7", "gpu", {"jax_rocm7_plugin-0.7.2.post1"}),
    ],
)
def test_a_release_comes_from_the_projects_index_free_of_its_pins(
    pinning_project, monkeypatch, plugin, platform, expected
):
    monkeypatch.setattr(wheels, "installed_plugins", lambda: {plugin: "0.10.2"})
    environments.install("0.7.3", platform)
    assert packages_beside(environments.python_for("0.7.3", platform)) == {"jax-0.7.3", "jaxlib-0.7.2", *expected}


def test_the_projects_pins_hide_no_release(pinning_project):
    assert environments.newest.__wrapped__("0.8.0") == "0.7.3"


def test_an_environment_that_got_another_release_is_refused(pinning_project):
    (pinning_project / "config" / "uv").mkdir(parents=True)
    (pinning_project / "config" / "uv" / "uv.toml").write_text('override-dependencies = ["jax==0.8.0"]')
    with pytest.raises(environments.Unavailable, match="installed jax 0.8.0"):
        environments.install("0.7.3", "cpu")
    with pytest.raises(environments.Unavailable):
        environments.python_for("0.7.3", "cpu")


@pytest.mark.parametrize(
    ("plugin", "platform", "jaxlib", "expected"),
    [
        ("cuda13", "gpu", "0.6.2", ["jax-cuda12-plugin[with-cuda]==0.6.2"]),
        ("cuda12", "gpu", "0.9.0", ["jax-cuda12-plugin[with-cuda]==0.9.0"]),
        ("cuda13", GPU_COMPILER, "0.9.0", ["jax-cuda13-plugin==0.9.0", "nvidia-cuda-nvcc"]),
    ],
)
def test_another_release_gets_the_users_kind_of_plugin(monkeypatch, plugin, platform, jaxlib, expected):
    monkeypatch.setattr(wheels, "installed_plugins", lambda: {plugin: "0.10.2"})
    assert wheels.plugin_requirements(platform, jaxlib) == expected
