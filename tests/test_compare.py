"""`compare` never calls a wrong edit the same. Its speeds are judged here on made-up seconds."""

import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import stand_in, write_script
from support import xlamin as run

import xlamin
from xlamin.capture.recording import PARTS, Account, Function
from xlamin.symptoms.verdict import Gap
from xlamin.versions import outputs
from xlamin.versions.runs import Run
from xlamin.versions.speed import speed_of
from xlamin.versions.verdicts import FunctionVerdict, Timed

X = np.random.default_rng(0).uniform(0.5, 2, (40, 8)).astype("f4")
TRAINING = """
    @jax.jit
    def step(state, x):
        return {"w": state["w"] * 0.9 + x.mean(0), "b": state["b"] + 0.1}, (x @ state["w"] + state["b"]).sum()

    state, total = {"w": jnp.ones(3), "b": jnp.zeros(())}, 0.0
    for k in range(300):
        state, loss = step(state, np.arange(6.0).reshape(2, 3) + k)
        total += float(loss)
    print(f"total {total:.0f}, in {np.random.rand():.3f} s")
"""


def softmax(x, bias):
    weights = jnp.exp(x + bias)
    return weights / weights.sum(axis=1, keepdims=True), x


@pytest.mark.parametrize(
    ("new", "results", "words"),
    [
        (lambda x, bias: (jax.nn.softmax(x + bias, axis=1), x), "same", "Caveat: They differ on inputs with"),
        (lambda x, bias: {"a": x, "b": softmax(x, bias)[0]}, "same", "The same results"),
        (lambda x, bias: (softmax(x, 0)[0], x), "differ", "On seeded values"),
        (lambda x, bias: (softmax(x, bias)[0], 0 * x), "differ", "result[1] was"),
        (lambda x, bias: (softmax(x, bias)[0] * (1 + 5e-6), x), "differ", "in float64 too"),
        (lambda x, bias: softmax(x, jax.lax.stop_gradient(bias)), "differ", "the gradient for bias"),
        (lambda x, bias: (softmax(x.astype("float16").astype("f4"), bias)[0], x), "differ", "rounds worse"),
        (lambda x, bias: (softmax(x, bias)[0][:-1], x), "differ", "now returns float32[39, 8]"),
        (lambda x, bias: softmax(x, bias)[0], "unknown", "now returns"),
    ],
)
def test_two_functions(new, results, words):
    verdict = xlamin.compare(softmax, new, X, np.zeros(8, "f4"))
    assert verdict.results == results and words in str(verdict)


def test_results_that_are_all_nan_are_not_called_the_same():
    assert xlamin.compare(lambda x: x * jnp.nan, lambda x: x * x * jnp.nan, X).results == "unknown"


def test_chaos_does_not_make_another_constant_the_same():
    def logistic_map(rate):
        return lambda x: jax.lax.fori_loop(0, 200, lambda _, x: rate * x * (1 - x), x / 4)

    assert xlamin.compare(logistic_map(3.9), logistic_map(3.91), X).results in ("unknown", "differ")


def compared(folder, old, new):
    write_script(folder / "old.py", TRAINING)
    write_script(folder / "new.py", TRAINING.replace(old, new))
    done = run("compare", "old.py", "new.py", "--json", cwd=folder)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("old", "new", "results", "why"),
    [
        ("state", "weights", "same", ""),
        ('(x @ state["w"] + state["b"]).sum()', '(x @ state["w"]).sum()', "differ", ""),
        ("range(300)", "range(299)", "unknown", "300 times, and now 299"),
        ("+ k)", "+ min(k, 200))", "unknown", "call number 208 had other data"),
        ("total += float(loss)", "total -= float(loss)", "unknown", "the old run printed"),
    ],
)
def test_two_scripts(tmp_path, old, new, results, why):
    status, data = compared(tmp_path, old, new)
    (function,) = data["functions"]
    assert data["results"] == results and why in " ".join(function["unknown"] + data["notes"])
    assert function["line"] == (8 if results == "differ" else None)
    assert (
        status == 5 if results == "differ" else (status, data["speed"]) == (0, "same") if results == "same" else status
    )


def test_a_version_that_fails_is_named(tmp_path):
    write_script(tmp_path / "old.py", TRAINING)
    write_script(tmp_path / "new.py", "raise KeyError('mine')")
    done = run("compare", "old.py", "new.py", cwd=tmp_path)
    assert (
        done.returncode == 1
        and "The new version, new.py, cannot be compared" in done.stderr
        and "'mine'" in done.stderr
    )


def test_since_runs_the_revisions_modules_on_ignored_data_and_leaves_the_repository_alone(tmp_path):
    def git(*words):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
        return subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True, capture_output=True).stdout

    for folder in ("src", "data"):
        (tmp_path / folder).mkdir()
    np.save(tmp_path / "data" / "x.npy", X)
    (tmp_path / ".gitignore").write_text("data\n__pycache__\n")
    (tmp_path / "src" / "layers.py").write_text("def layer(x):\n    return 2 * x\n")
    write_script(tmp_path / "train.py", "import layers\njax.jit(layers.layer)(np.load('data/x.npy'))")
    git("init"), git("add", "."), git("commit", "-m", "First")
    (tmp_path / "src" / "layers.py").write_text("def layer(x):\n    return 3 * x\n")
    before = git("status", "--porcelain"), (tmp_path / ".git" / "index").read_bytes()
    path = os.pathsep.join([str(tmp_path / "src"), os.environ.get("PYTHONPATH", "")])
    done = run("compare", "train.py", "--since", "HEAD", "--json", cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})
    assert [(each["results"], each["file"], each["line"]) for each in json.loads(done.stdout)["functions"]] == [
        ("differ", "layers.py", 2)
    ]
    assert (tmp_path / ".git" / "index").read_bytes() == before[1] and git("status", "--porcelain") == before[0]
    assert "no revision 'nowhere'" in run("compare", "train.py", "--since", "nowhere", cwd=tmp_path).stderr


def test_release_takes_the_path_of_a_python(tmp_path):
    script = write_script(tmp_path / "s.py", "jax.jit(jnp.sin)(np.arange(3.0))")
    (function,) = json.loads(run("compare", script, "--release", sys.executable, "--json").stdout)["functions"]
    assert function["results"] == "same" and function["same_module"]


@pytest.mark.end_to_end
@pytest.mark.parametrize("command", ["check", "fix", "compare", "reduce"])
def test_each_command_works_on_a_device_that_takes_one_process_at_a_time(tmp_path, command):
    body = """
        def day(x, _):
            return x + 0.1 * jnp.sin(jnp.cos(jnp.tanh(jnp.sin(jnp.cos(x)) * x))), None

        jax.jit(jax.grad(lambda x: lax.scan(day, x, length=32)[0].sum()))(jnp.linspace(0, 1, 26_000))
    """
    old, new = (
        write_script(tmp_path / "old.py", body),
        write_script(tmp_path / "new.py", body.replace("0.1 *", "0.2 *")),
    )
    words = {"compare": [old, new], "reduce": [old, "--test", "true", "--no-explain", "-o", tmp_path / "bundle"]}
    environment = os.environ | stand_in(device := tmp_path / "device", 16 << 30) | {"STAND_IN_STICKY": "1"}
    done = run(command, *words.get(command, [old]), env=environment)
    assert (done.returncode, device.read_text()) == (5 if command == "compare" else 0, ""), done.stderr


def speed(timed=None, compilations=(1, 1), **parts):
    accounts = (
        Account(dict.fromkeys(PARTS, 0.0) | {"jitted": 2.0} | {k: v[side] for k, v in parts.items()}) for side in (0, 1)
    )
    old, new = (Function("f", None, 100, count, run_seconds=2.0) for count in compilations)
    timed = Timed((100, 100), timed and Gap((timed, timed, timed)), (2.0, 2.0))
    function = FunctionVerdict(old, new, timed=[timed], is_same_module=timed.gap is None)
    return speed_of([function], *accounts, has_same_code=False, has_same_host_code="python" not in parts)[0]


def test_the_speed_rests_on_what_the_edit_could_have_changed():
    assert speed(compiling=(1.0, 3.0)) == "same"  # the same module was compiled as often, so that is noise
    assert speed((0.02, 0.01)) == "faster" and speed((0.02, 0.0201)) == "same"
    assert speed((0.02, 0.01), python=(0.1, 4.0)) == "slower"
    assert speed(compilations=(1, 100), compiling=(0.1, 10.0)) == "slower"
    assert speed(python=(1.0, 1.3)) == "same"


def test_a_large_loss_is_slower_though_its_size_is_unsure():
    accounts = (Account(dict.fromkeys(PARTS, 0.0) | {"jitted": seconds}) for seconds in (0.02, 1.5))
    old, new = (Function("f", None, 5, 1, run_seconds=seconds) for seconds in (0.02, 1.5))
    timed = Timed((5, 5), Gap(((0.003, 0.3), (0.006, 0.3), (0.002, 0.3))), (0.02, 1.5))
    function = FunctionVerdict(old, new, timed=[timed])
    assert speed_of([function], *accounts, has_same_code=True, has_same_host_code=True)[0] == "slower"


@pytest.mark.parametrize(
    ("new", "is_same"),
    [
        ("loss 0.5001 after 1,200 steps, took 9.1 s at 31 it/s", True),
        ("loss 0.5100 after 1,200 steps, took 2.5 s at 80 it/s", False),
        ("loss nan after 1,200 steps", False),
        ("loss 0.5000 after 1,201 steps", False),
    ],
)
def test_printed_numbers_are_compared_but_for_times(new, is_same):
    old = "loss 0.5000 after 1,200 steps, took 2.5 s at 80 it/s"
    assert any(outputs.doubts(*(Run("", None, None, None, printed=each) for each in (old, new)))) != is_same
