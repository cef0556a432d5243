"""Whatever route the user's data takes into a Program, a cleaned one does not spell it."""

import collections
import json
import linecache
import shutil
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.experimental.xla_metadata import set_xla_metadata
from lax_calls import CALLS
from msgspec.structs import replace
from support import SCRIPTS, assert_same, cleaned_program_of, load, posted_bytes, program_of, write_script, xlamin

from xlamin import compat
from xlamin.lift.names import stand_in_name
from xlamin.lift.script import Wording, lift
from xlamin.privacy.cleaning import cleaned
from xlamin.privacy.names import function_name
from xlamin.privacy.public import Public
from xlamin.privacy.settings import public_setup
from xlamin.program.callbacks import cut_callbacks
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.graph import Program, walk
from xlamin.program.parse import load_module, parse
from xlamin.program.private import private_literals, without_private_constants
from xlamin.program.text import to_stablehlo

NAME = "tsivqdnil"[::-1]  # so that this file does not spell it
RATE, COUNT = json.loads("[0.07319, 7319021]")
X = np.linspace(1, 2, 24, dtype=np.float32).reshape(4, 6)


def generated(text, **scope):
    """A function as SymPy makes one, with its text in `linecache`."""
    linecache.cache["<generated>"] = len(text), None, text.splitlines(keepends=True), "<generated>"
    exec(compile(text, "<generated>", "exec"), scope := {"jnp": jnp, **scope})
    return scope[NAME]


def named(function):
    function.__name__ = function.__qualname__ = NAME
    return function


def with_metadata(x):
    with set_xla_metadata(**{NAME: "a", "note": NAME, "_xla_note": NAME, "xla_rate": RATE}):
        pooled = jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 2), "VALID").sum())(x)
        return pooled, jnp.linalg.cholesky(x @ x.T), lax.approx_max_k(x, 2)


def with_labels(x):
    with jax.named_scope(NAME):
        jax.debug.print(NAME + " {}", x)
        return jax.named_call(jnp.sin, name=NAME)(checkpoint_name(x, NAME))


ROUTES = {
    "a scalar and what is computed from it": (lambda x: x * RATE + x * (1 / RATE) + x.astype(int) * COUNT, X),
    "arrays": (lambda x: x * np.full(6, RATE, "f4") + np.float32([RATE, COUNT] * 3), X),
    "a loop's and a branch's constants": (
        lambda x: lax.while_loop(lambda x: x.sum() < COUNT, lambda x: lax.cond(x[0, 0] > 1, abs, jnp.exp, x + RATE), x),
        X,
    ),
    "a combiner's constants": (lambda x: x.at[0].apply(lambda each: each * RATE), X),
    "a float in an attribute": (lambda x: lax.approx_max_k(x, 2, recall_target=10 * RATE), X),
    "metadata": (with_metadata, X),
    "scopes and prints": (with_labels, X),
    "a dict's key": (lambda table: table[NAME] * 2, {NAME: X}),
    "a tuple's field": (lambda row: row[0] * 2, collections.namedtuple("Row", NAME)(X)),
    "an inner function's name": (lambda x: jax.jit(named(lambda x: jnp.sin(x) + x))(x) * x, X),
    "a composite": (lambda x: x * lax.composite(lambda x, **_: jnp.sin(x) + x, f"{NAME}.op")(x, rate=RATE), X),
    "generated code": (generated(f"def {NAME}({NAME}_a):\n    {NAME}_b = {NAME}_a * {RATE}\n    return -{NAME}_b"), X),
}


def spelled(store, program):
    """All that a script, the search's inputs and the modules for posting could spell of a cleaned program."""
    scripts = [lift(Comparison(program, "staged"), Setup(), store, Wording("run")).source]
    scripts.append(lift(Comparison(without_private_constants(program), "staged"), Setup(), store, None).source)
    module = to_stablehlo(without_private_constants(program), store)
    return "\n".join([*scripts, module, *map(stand_in_name, walk(program.ops))])


def leaks(text):
    return [each for each in (NAME, "7319", "7.319", "7.3189", "13.66", "1.366") if each in text.lower()]


@pytest.mark.parametrize("source", ["a call", "shapes", "a file of StableHLO", "a file of HLO"])
@pytest.mark.parametrize("route", ROUTES)
def test_no_route_reaches_what_is_posted(store, route, source):
    function, *arguments = ROUTES[route]
    if source == "a call":
        program = program_of(store, function, *arguments)
    else:
        lowered = jax.jit(function).lower(*arguments)
        text = compat.hlo_to_stablehlo(lowered.as_text("hlo")) if source == "a file of HLO" else lowered.as_text()
        program = parse(lowered.compiler_ir() if source == "shapes" else load_module(text), store)
    program = cut_callbacks(program)[0]
    assert leaks(spelled(store, cleaned(program, Public([program])))) == []


def test_what_a_file_adds_to_an_op_or_to_a_comparator_is_dropped(store):
    program = parse(
        load_module(f"""
        func.func @{NAME}(%a: tensor<f32>) -> tensor<f32> attributes {{note = "{NAME}"}} {{
          %c = stablehlo.constant dense<{RATE}> : tensor<f32>
          %b = stablehlo.add %a, %c {{{NAME} = {COUNT}}} : tensor<f32>
          return %b : tensor<f32>
        }}
        func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
          %y = stablehlo.sine %x {{account = {COUNT}, name = "{NAME}", backend_config = "{COUNT}"}} : tensor<4xf32>
          %z = stablehlo.custom_call @lapack_x(%y) {{called_computations = [@{NAME}], backend_config = "{NAME}",
            mhlo.backend_config = {{mode = "{NAME}", uplo = 76 : ui8}}}} : (tensor<4xf32>) -> tensor<4xf32>
          return %z : tensor<4xf32>
        }}"""),
        store,
    )
    text = spelled(store, cleaned(program, Public([program])))
    assert leaks(text) == [] and "uplo = 76" in text


def test_an_exact_range_is_rounded(store):
    program = program_of(store, jnp.sin, np.float32([RATE, COUNT]))
    program = replace(program, inputs=(replace(program.inputs[0], key=None),))
    assert leaks(spelled(store, cleaned(program, Public([program])))) == []


@pytest.mark.parametrize("name", CALLS)
def test_every_attribute_that_jax_gives_an_op_stays(store, name):
    def attributes(program):
        return [[pair for pair in op.attrs if pair[0] != "called_computations"] for op in walk(program.ops)]

    program = program_of(store, *CALLS[name])
    assert attributes(cleaned(program, Public([program]))) == attributes(program)


def test_a_cleaned_program_gives_the_same_values(store):
    script = load(store, Comparison(cleaned_program_of(store, with_metadata, X), "none"))
    assert_same(script["slow"](*script["make_inputs"]()), jax.jit(with_metadata)(X))


def test_what_the_function_or_jax_spells_stays_in_the_script(store):
    def layer(signal, weights):
        noise = jax.random.uniform(jax.random.key(0), signal.shape)
        return jax.nn.gelu(signal * weights["gain"] * 1.375) + noise / (2 * np.pi)

    program = parse(jax.jit(layer).lower(X, {"gain": X, NAME: X}).compiler_ir(), store)
    public = Public([program], [__file__])
    program = cleaned(program, public)
    assert private_literals(program.ops) == [] and "signal" in [each.name for each in program.inputs]
    assert [function_name(each, public) for each in ("layer", NAME)] == ["layer", "f"]


@pytest.mark.parametrize("number", [0.25, 0.75, 0.073, 1.2345, 48211.0])
def test_an_everyday_number_is_not_taken_for_one_of_jaxs(store, number):
    assert private_literals(cleaned_program_of(store, lambda x: x * number, X).ops)


def test_a_notebooks_cells_are_source_and_its_outputs_are_not(tmp_path):
    cell = {"cell_type": "code", "source": "%time\ndef demodulate(x): pass", "outputs": [{"text": NAME}]}
    (path := tmp_path / "a.ipynb").write_text(json.dumps({"cells": [cell]}))
    public = Public([Program((), (), ())], [str(path), f"{path} cell 1"])
    assert public.has_name("demodulate") and not public.has_setting(NAME)


def test_settings_keep_xlas_words_and_the_scripts_numbers(tmp_path):
    flags = f"--xla_disable_hlo_passes=algsimp,{NAME},cpu-parallel-task-assigner --xla_a={COUNT} --xla_b= --xla_c"
    options = {"xla_d": RATE, "xla_e": NAME, "xla_f": 300, "xla_g": False, "xla_h": "AVX2", "xla_i": 512}
    public, said = Public([], [str(write_script(tmp_path / "a.py", "limit = 300"))]), []
    setup = public_setup(Setup(xla_flags=flags, compiler_options=options), public, said.append)
    kept = "--xla_disable_hlo_passes=algsimp,cpu-parallel-task-assigner --xla_a=7000000 --xla_b= --xla_c"
    assert setup.xla_flags == kept and len(said) == 4
    assert setup.compiler_options == {"xla_d": 0.07, "xla_f": 300, "xla_g": False, "xla_h": "AVX2", "xla_i": 512}


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("script", "op", "secret"),
    [("router_ahead.py", "divide", b"0.073"), ("column_formula.py", "cosine", NAME.encode())],
)
def test_a_scripts_data_is_in_nothing_that_is_posted(tmp_path, script, op, secret):
    folder = shutil.copytree(SCRIPTS / "harm", tmp_path / "harm")
    reduce = partial(xlamin, "reduce", script, "--no-explain", "--budget", 90, cwd=folder)
    run = reduce("--test", f"grep -q {op}", "-o", "bundle")
    assert run.returncode == 0, run.stderr
    assert secret not in posted_bytes(folder / "bundle").lower() and not (folder / "bundle" / "inputs.npz").exists()
