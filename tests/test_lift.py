import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jaxlib.mlir.dialects import stablehlo
from lax_calls import CALLS, WITHOUT_OPS, X, Y
from packaging.version import Version
from support import ROOT, assert_same, load, program_of

from xlamin.lift import code
from xlamin.lift.names import stand_in_name
from xlamin.lift.rules import RULES
from xlamin.program.comparison import Comparison
from xlamin.program.graph import needs_x64
from xlamin.program.parse import count_ops
from xlamin.program.size import op_count

IS_LATER_JAX = Version(jax.__version__) > Version("0.12.2")
# A later jax may lower a call to other ops, which xlamin lifts less neatly but as faithfully.
about_neatness = pytest.mark.xfail(IS_LATER_JAX, reason="this jax lowers it another way", strict=False)
EMBEDDED = re.compile(r"linalg|gamma|betainc|approx_|rng_|scatter_apply|max pooling|complex numbers|ragged")


@pytest.mark.parametrize("name", CALLS)
def test_lifted_code_gives_the_functions_values(store, name):
    function, *args = CALLS[name]
    try:
        expected = jax.jit(function)(*args)
    except Exception as error:
        lacking({f"{name}: {error}"}, "rules for calls")
        raise
    program = program_of(store, function, *args)
    with jax.enable_x64(needs_x64(program)):
        script = load(store, Comparison(program, "eager"))
        inputs = script["make_inputs"]()
        assert_same(script["slow"](*inputs), expected)
        assert_same(script["fast"](*inputs), expected, 1e-3)
    embedded = set() if EMBEDDED.search(name) else set(re.findall(r"(\w+) = stablehlo\(", script["source"]))
    assert lacking(embedded, "ops") == set()


def lacking(names, what):
    """A later jax may add to the lists, and xlamin then embeds the new ops. That is a skip, with their names."""
    if names and IS_LATER_JAX:
        pytest.skip(f"jax {jax.__version__} has new {what}: {sorted(names)}")
    return names


def test_every_public_function_of_lax_is_covered():
    public = {name for name, value in vars(lax).items() if inspect.isfunction(value) and name[0] != "_"}
    assert lacking(public - set(CALLS) - set(WITHOUT_OPS), "functions") == set()


def test_every_stablehlo_op_has_a_rule_or_is_listed_in_the_docs():
    ops = {getattr(value, "OPERATION_NAME", "") for value in vars(stablehlo).values()} - {""}
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/contributors/lifting.md").read_text()))
    assert lacking({name for name in ops - set(RULES) if name.partition(".")[2] not in listed}, "ops") == set()


@about_neatness
@pytest.mark.parametrize("name", ["scan", "cond", "switch", "roll", "sort", "conv", "argmax", "dynamic_slice", "top_k"])
def test_lifted_code_lowers_to_as_many_ops_as_the_program_has(store, name):
    function, *args = CALLS[name]
    program = program_of(store, function, *args)
    script = load(store, Comparison(program, "eager"))
    lowered = count_ops(script["slow"].lower(*script["make_inputs"]()).compiler_ir())
    assert abs(lowered - op_count(program)) <= 2


@about_neatness
@pytest.mark.parametrize(
    ("name", "spelling"),
    [(n, f"lax.{n}(") for n in ("scan", "fori_loop", "cond", "switch", "while_loop")]
    + [("roll", "jnp.roll(x, -3, 1)")],
)
def test_control_flow_and_idioms_read_as_a_person_writes_them(store, name, spelling):
    assert spelling in load(store, Comparison(program_of(store, *CALLS[name]), "host"))["source"]


@about_neatness
def test_implicit_broadcasts_stay_implicit_and_the_users_names_stay(store):
    def mix(frames, phase):
        return frames * jnp.cos(phase)

    source = load(store, Comparison(program_of(store, mix, X, Y[0]), "eager"))["source"]
    assert "def f(frames, phase):\n    return frames * jnp.cos(phase)\n" in source


@about_neatness
def test_a_value_is_named_for_what_it_is_and_a_stand_in_for_the_variable_that_it_replaces(store):
    def function(x):
        energy = jnp.sin(x) * jnp.cos(x)
        return energy * energy + jnp.tanh(energy)

    program = program_of(store, function, X)
    assert "energy" not in load(store, Comparison(program, "eager"))["source"]
    assert [stand_in_name(op) for op in program.ops[:3]] == ["x", "x", "energy"]


@about_neatness
def test_rows_and_inner_parts_are_subscripts(store):
    def function(x):
        return x[2, 1:], x[:, 0], x[1, 3], x[:, 1:-1], x[:1, :4]

    x = np.arange(120, dtype=np.float32).reshape(3, 40)
    script = load(store, Comparison(program_of(store, function, x), "none"))
    assert_same(script["slow"](x), function(x))
    assert all(part in script["source"] for part in ("x[2, 1:]", "x[:, 0]", "x[1, 3]", "x[:, 1:-1]", "x[:1, :4]"))


def test_x64_keeps_narrow_types_narrow(store):
    def function(x, n, i):
        return lax.dynamic_slice(x, (i, jnp.int32(1)), (2, 2)) * 0.1, lax.reduce_sum(n, (0,)), x.astype(float) / 3

    with jax.enable_x64():
        args = X, np.arange(5, dtype=np.int32), np.int32(1)
        script = load(store, Comparison(program_of(store, function, *args), "host"))
        assert_same(script["fast"](*script["make_inputs"]()), jax.jit(function)(*args))


def test_a_long_line_is_broken_only_within_brackets():
    line = f"    a, b = f({', '.join(f'g(argument_{k}, 1)' for k in range(30))})"
    broken = code.wrapped(line)
    assert max(map(len, broken.splitlines())) <= code.LINE_LENGTH
    assert broken.split() == line.split()
    compile(broken.strip(), "line", "exec")
