import json

import numpy as np
import pytest
from support import write_script

from xlamin.capture.notebook import to_python
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.program.graph import walk
from xlamin.triage.recompiles import recompile_finding

HABITS = """\
import os, sys
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=false --xla_force_host_platform_device_count=2"
from functools import partial
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
from neighbour import TABLE

x = np.arange(int(sys.argv[1]), dtype=np.float64)

@partial(jax.jit, static_argnames="power", donate_argnums=0)
def donated(tree, unused, power, *, shift):
    return tree["a"] ** power + shift + TABLE.sum()

class Model:
    @partial(jax.jit, static_argnums=0)
    def method(self, x):
        return jnp.cos(x)

@jax.jit
def inner(x):
    return jnp.tan(x)

@jax.jit
def under_grad(x):
    return jnp.sum(jnp.sin(x))

@jax.jit
def under_vmap(x):
    return jnp.tanh(x)

@jax.jit
def calls_home(x):
    jax.debug.print("{}", x, ordered=True)
    return jnp.exp(jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, jnp.float32), x.astype(jnp.float32)))

def without_arguments():
    return inner(jnp.arange(3.0)) + 1

def ahead_of_time(x):
    return x - 1

def sharded(x):
    return jnp.sqrt(x).sum()

assert donated({"a": jnp.asarray(x)}, 0.0, 2, shift=1.0)[2] == 5 + TABLE.sum()
with jax.disable_jit():
    jax.jit(lambda x: 1 if x else 2)(1.0)
traces = []
def traced_once(x):
    traces.append(1)
    return x + 1
assert jax.jit(traced_once)(1.0) == 2 and traces == [1]
Model().method(x), jax.jit(without_arguments)(), jax.grad(under_grad)(x), jax.vmap(under_vmap)(x), calls_home(x)
jax.jit(ahead_of_time).lower(x).compile()(x)
mesh = Mesh(np.array(jax.devices()), ("d",))
spread = jax.device_put(x, NamedSharding(mesh, P("d")))
jax.jit(sharded)(spread)
def collective(x):
    return jax.lax.psum(x, "d")
jax.jit(jax.shard_map(collective, mesh=mesh, in_specs=P("d"), out_specs=P()))(spread)
while True:
    under_vmap(1.0)
"""

RECOMPILES = """
    from functools import partial
    class Settings: pass
    identity = jax.jit(lambda settings, x: x + 1, static_argnums=0)
    def by_value(n, x): return x + n
    def by_shape(x): return x + 1
    def by_weak_type(x): return x + 1
    def by_dtype(x): return x + 1
    def rewrapped(x): return x + 1
    by_value, by_shape = jax.jit(by_value, static_argnames="n"), jax.jit(by_shape)
    by_weak_type, by_dtype, state = jax.jit(by_weak_type), jax.jit(by_dtype), 1.0
    for k, dtype in enumerate(["float32", "int32", "float16", "int8"]):
        @jax.jit
        def anew(x): return x + k
        @jax.jit
        def under_vmap(x): return x + k
        jax.vmap(under_vmap)(np.ones(2))
        anew(1.0), identity(Settings(), 1.0), by_value(k, 1.0), by_shape(np.ones(k + 1)), by_dtype(np.ones(2, dtype))
        by_weak_type(state), jax.jit(rewrapped)(1.0)
        state = np.float32(1)
"""


def captured(tmp_path, target, seconds=20):
    folder = CaptureFolder(tmp_path / "work")
    recording = capture(target, folder, "cpu", seconds, 120)
    return folder, recording, {function.name: function for function in recording.functions}


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits") / "mes données"
    folder.mkdir()
    (folder / "neighbour.py").write_text("import numpy as np\nTABLE = np.linspace(0, 1, 1000)\n")
    (folder / "é.py").write_text("\n# -*- coding: utf-8 -*-\n" + HABITS, encoding="utf-8-sig", newline="\r\n")
    return captured(folder, Target.of_path(folder / "é.py", ("6",)), seconds=1)


def kinds(habits, name):
    folder, _, functions = habits
    return [op.kind for op in walk(folder.program(functions[name].variants[0]).ops)]


def test_an_endless_script_is_stopped_and_inner_jits_are_not_functions_of_their_own(habits):
    _, recording, functions = habits
    names = (
        "donated method without_arguments under_grad under_vmap calls_home ahead_of_time sharded collective traced_once"
    )
    assert set(functions) == set(names.split())
    (missed,) = recording.missed
    assert "--capture-seconds" in missed


def test_arguments_closures_and_settings_travel(habits):
    folder, _, functions = habits
    (variant,) = functions["donated"].variants
    inputs = folder.program(variant).inputs
    by_shape = {each.var.type.shape: each for each in inputs}
    np.testing.assert_array_equal(folder.store.load(by_shape[(6,)]), np.arange(6.0))
    assert by_shape[()].low == 1.0 and by_shape[(6,)].var.type.dtype == "float64"
    assert (variant.setup.x64, variant.setup.xla_flags) == (True, "--xla_cpu_enable_fast_math=false")
    assert {(op.source.file, op.source.line) for op in folder.program(variant).ops} == {("é.py", 15)}


def test_a_transformed_call_is_recorded_as_xla_gets_it(habits):
    folder, recording, _ = habits
    forward, backward = (folder.program(f.variants[0]) for f in recording.functions if f.name == "under_grad")
    assert "cosine" in [op.kind for op in forward.ops] and backward.outputs[0].type.shape == (6,)
    batched = next(function for function in recording.functions if function.name == "under_vmap")
    assert folder.program(batched.variants[0]).outputs[0].type.shape == (6,)


def test_callbacks_are_cut_away_and_named(habits):
    assert kinds(habits, "calls_home") == ["exponential"]
    assert "callback" in habits[2]["calls_home"].variants[0].notes[0]


def test_a_sharded_program_keeps_its_devices(habits):
    _, _, functions = habits
    assert kinds(habits, "sharded") == ["sqrt", "add", "reduce"]
    assert "manual_computation" in kinds(habits, "collective")
    assert functions["sharded"].variants[0].devices == functions["collective"].variants[0].devices > 1


def test_each_cause_of_recompiling_is_told_apart(tmp_path):
    _, _, functions = captured(tmp_path, Target.of_path(write_script(tmp_path / "s.py", RECOMPILES)))
    found = {name: (f.count, f.cause) for name, function in functions.items() if (f := recompile_finding(function))}
    assert found == {
        "anew": (4, "a new function object each time"),
        "under_vmap": (4, "a new function object each time"),
        "<lambda>": (4, "the static argument `settings` is a new object each time, and never compares equal"),
        "by_value": (4, "the static argument `n` keeps changing"),
        "by_shape": (4, "the shape of `x` keeps changing"),
        "by_dtype": (4, "the dtype of `x` changes"),
        "by_weak_type": (2, "`x` changes between a weak type (a Python number) and an array. It is made at s.py:15"),
    }
    assert functions["anew"].source.line == 17


def test_a_notebook_runs_without_its_shell_lines(tmp_path):
    cells = [f"!touch {tmp_path}/ran\nimport jax", "%%time\nf = jax.jit(jax.numpy.sin)", "%timeit -n 3 -r1 f(1.0)"]
    notebook = {"cells": [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]}
    (tmp_path / "a b.ipynb").write_text(json.dumps(notebook, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert captured(tmp_path, Target.of_path(tmp_path / "a b.ipynb"))[2]["sin"].calls == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("for k in x:\n    %time y = f(k)", "for k in x:\n    y = f(k)"),
        ("t = %timeit -o -q f(x)", "t = f(x)"),
        ("%%timeit -n 5 y = 1\nf(y)", "y = 1\nf(y)"),
        ("%%bash\nrm -rf x", ""),
        ("%pip install \\\n  jax\nx = 1", "pass\n\nx = 1"),
        ("files = !ls\njnp.sum?", "files = None\npass"),
        ("y = (7\n% 2)\ns = '''\n!kept\n'''", "y = (7\n% 2)\ns = '''\n!kept\n'''"),
    ],
)
def test_magics(cell, python):
    assert to_python(cell) == python


def test_a_module_runs_as_with_python_m(tmp_path, monkeypatch):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").write_text("SIZE = 3")
    write_script(tmp_path / "package" / "train.py", "from . import SIZE\njax.jit(jnp.cos)(np.ones(SIZE))")
    monkeypatch.chdir(tmp_path)
    target = Target("module", "package.train")
    before = target.digest()
    assert list(captured(tmp_path, target)[2]) == ["cos"]
    write_script(tmp_path / "package" / "train.py", "")
    assert target.digest() != before
