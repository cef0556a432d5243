"""Each lifting rule, over its attributes, against XLA's own result for the op."""

import math
import re
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, assert_same, evaluate, load, program_of

from xlamin.program.comparison import Comparison
from xlamin.program.graph import Type
from xlamin.program.parse import load_module, parse
from xlamin.program.spelling import spell_type

EXAMPLES, OPS_AN_EXAMPLE = 4, 4  # several ops share one compilation
sizes, flags = st.integers(1, 4), st.booleans()
shapes = st.lists(sizes, min_size=1, max_size=3).map(tuple)
numeric = st.sampled_from(["float32", "int32", "int8", "uint8"])
products = st.sampled_from(
    [("float32",) * 2, ("int8", "int32"), ("int8",) * 2, ("bfloat16", "float32"), ("float16", "float32")]
)


class Case(NamedTuple):
    op: str
    operands: list  # each a Type, or a constant's text with its Type
    attrs: dict
    result: Type
    region: str = ""


def floats(*shape):
    return Type(shape, "float32")


def array(values):
    return f"array<i64: {', '.join(map(str, values))}>" if values else "array<i64>"


def pairs(values):
    return f"dense<{[list(pair) for pair in values]}> : tensor<{len(values)}x2xi64>"


def each_of(draw, strategy, count):
    return [draw(strategy) for _ in range(count)]


def permuted(draw, sizes):
    """The sizes in another order, and where each has gone."""
    places = draw(st.permutations(range(len(sizes))))
    return tuple(sizes[places.index(axis)] for axis in range(len(sizes))), places


def region(dtype, lines, result="%r", result_dtype=None):
    """Of the scalars %p and %q. In `lines`, T is their type."""
    scalar, returned = (spell_type(Type((), each)) for each in (dtype, result_dtype or dtype))
    body = re.sub(r"\bT\b", scalar, lines)
    return f"({{ ^bb0(%p: {scalar}, %q: {scalar}):\n{body}\nstablehlo.return {result} : {returned} }})"


def precision(draw):
    names = each_of(draw, st.sampled_from(["DEFAULT", "HIGH", "HIGHEST"]), 2)
    return {"precision_config": f"[{', '.join(f'#stablehlo<precision {name}>' for name in names)}]"}


def windows(size, window, padding, stride, base, dilation):
    padded, span = (size - 1) * base + 1 + sum(padding), (window - 1) * dilation + 1
    return (padded - span) // stride + 1 if padded >= span else 0


@st.composite
def dot(draw):
    (dtype, result), (m, k, n) = draw(products), each_of(draw, sizes, 3)
    rows, columns = draw(st.sampled_from([(), (m,)])), draw(st.sampled_from([(), (n,)]))
    operands = [Type((*rows, k), dtype), Type((k, *columns), dtype)]
    return Case("dot", operands, precision(draw), Type(rows + columns, result))


@st.composite
def dot_general(draw):
    batch, inner, rows, columns = each_of(draw, st.lists(sizes, max_size=2), 4)
    (dtype, result), numbers, operands, shape = draw(products), [], [], list(batch)
    for side, own in (("lhs", rows), ("rhs", columns)):
        sides, places = permuted(draw, batch + inner + own)
        shared = len(batch + inner)
        numbers += [f"{side}_batching_dimensions = {places[: len(batch)]}"]
        numbers += [f"{side}_contracting_dimensions = {places[len(batch) : shared]}"]
        operands.append(Type(sides, dtype))
        shape += [sides[axis] for axis in sorted(places[shared:])]
    attrs = {"dot_dimension_numbers": f"#stablehlo.dot<{', '.join(numbers)}>"} | precision(draw)
    return Case("dot_general", operands, attrs, Type(tuple(shape), result))


@st.composite
def convolution(draw):
    rank, (dtype, result) = draw(st.sampled_from([2, 1, 2, 3])), draw(products)
    strides, base, dilation, kernel = (each_of(draw, st.integers(1, 2), rank) for _ in range(4))
    image, padding = each_of(draw, st.integers(4, 6), rank), each_of(draw, st.tuples(*[st.integers(0, 2)] * 2), rank)
    features, batches = draw(st.sampled_from([(1, 1), (2, 1), (1, 2)]))
    made = list(map(windows, image, kernel, padding, strides, base, dilation))
    arrays, layouts = [], []
    for letters, dims in (("bf", [2, 3 * features, *image]), ("oi", [4, 3, *kernel]), ("bf", [2 // batches, 4, *made])):
        shape, places = permuted(draw, dims)
        arrays.append(shape)
        layouts.append(f"[{', '.join(name for _, name in sorted(zip(places, letters + '012')))}]")
    attrs = {
        "dimension_numbers": "#stablehlo.conv<{}x{}->{}>".format(*layouts),
        "window_strides": array(strides),
        "padding": pairs(padding),
        "lhs_dilation": array(base),
        "rhs_dilation": array(dilation),
        "feature_group_count": features,
        "batch_group_count": batches,
    }
    return Case("convolution", [Type(shape, dtype) for shape in arrays[:2]], attrs, Type(arrays[2], result))


@st.composite
def fft(draw):
    kind, shape = draw(st.sampled_from(["FFT", "IFFT", "RFFT", "IRFFT"])), (*draw(shapes), 4)
    whole, real, half = Type(shape, "complex64"), floats(*shape), Type((*shape[:-1], 3), "complex64")
    operand, result = {"RFFT": (real, half), "IRFFT": (half, real)}.get(kind, (whole, whole))
    attrs = {"fft_type": f"#stablehlo<fft_type {kind}>", "fft_length": array(shape[-draw(st.integers(1, 2)) :])}
    return Case("fft", [operand], attrs, result)


@st.composite
def triangular_solve(draw):
    attrs = {name: str(draw(flags)).lower() for name in ("left_side", "lower", "unit_diagonal")}
    attrs["transpose_a"] = f"#stablehlo<transpose {draw(st.sampled_from(['NO_TRANSPOSE', 'TRANSPOSE', 'ADJOINT']))}>"
    square = Type((3, 3), draw(st.sampled_from(["complex64", "float32"])))
    return Case("triangular_solve", [square, square], attrs, square)


def indexed(draw, names):
    """An operand, its indices, the shape of the slices, their sizes, and the dimension numbers under these names."""
    operand = each_of(draw, st.integers(2, 4), 3)
    roles = each_of(draw, st.sampled_from(["window", "collapsed", "batching"]), 2) + ["window"]
    having = {role: [axis for axis in range(3) if roles[axis] == role] for role in ("window", "collapsed", "batching")}
    slices = [draw(st.integers(1, size)) if role == "window" else 1 for size, role in zip(operand, roles)]
    starts = draw(st.lists(st.sampled_from(having["window"] + having["collapsed"]), min_size=1, unique=True))
    indices = [operand[axis] for axis in having["batching"]] + [3]
    vector_axis = draw(st.sampled_from([len(indices), len(indices), 0]))
    rank = len(indices) + len(having["window"])
    offsets, shape = sorted(draw(st.permutations(range(rank)))[: len(having["window"])]), list(indices)
    for axis, window in zip(offsets, having["window"]):
        shape.insert(axis, slices[window])
    batching = [k + (vector_axis == 0) for k in range(len(having["batching"]))]
    if len(starts) > 1 or vector_axis == 0 or draw(flags):
        indices.insert(vector_axis, len(starts))
    values = offsets, having["collapsed"], having["batching"], batching, starts, vector_axis
    numbers = ", ".join(f"{name} = {value}" for name, value in zip([*names.split(), "index_vector_dim"], values))
    return floats(*operand), Type(tuple(indices), "int32"), floats(*shape), slices, numbers


@st.composite
def gather(draw):
    names = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map"
    operand, indices, result, slices, numbers = indexed(draw, names)
    attrs = {"dimension_numbers": f"#stablehlo.gather<{numbers}>", "slice_sizes": array(slices)}
    return Case("gather", [operand, indices], attrs, result)


def combiner(draw, dtype):
    kind = draw(st.sampled_from(["add", "multiply", "maximum", "minimum", "subtract"]))
    return region(dtype, f"%r = stablehlo.{kind} {draw(st.sampled_from(['%p, %q', '%p, %q', '%q, %p']))} : T")


@st.composite
def scatter(draw):
    names = "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims "
    operand, indices, updates, _, numbers = indexed(draw, names + "scatter_dims_to_operand_dims")
    body = combiner(draw, "float32") if draw(flags) else region("float32", "", draw(st.sampled_from(["%q", "%p"])))
    attrs = {"scatter_dimension_numbers": f"#stablehlo.scatter<{numbers}>"}
    return Case("scatter", [operand, indices, updates], attrs, operand, body)


@st.composite
def dynamic_slices(draw):
    shape, scalar = draw(shapes), Type((), "int32")
    window = floats(*(draw(st.integers(1, size)) for size in shape))
    starts = each_of(draw, st.sampled_from([scalar, ("-1", scalar), ("1", scalar), ("7", scalar)]), len(shape))
    if draw(flags):
        return Case("dynamic_slice", [floats(*shape), *starts], {"slice_sizes": array(window.shape)}, window)
    return Case("dynamic_update_slice", [floats(*shape), window, *starts], {}, floats(*shape))


def monoid(draw):
    """A dtype, the initial value and the region."""
    dtype = draw(st.sampled_from(["float32", "int32", "int8"]))
    least = "0xFF800000" if dtype == "float32" else "-128"
    zero, one = ("0.0", "1.0") if dtype == "float32" else ("0", "1")
    kind, start = draw(st.sampled_from([("add", zero), ("multiply", one), ("maximum", least), ("maximum", one)]))
    return dtype, (start, Type((), dtype)), region(dtype, f"%r = stablehlo.{kind} %p, %q : T")


@st.composite
def reduce(draw):
    shape, (dtype, start, body) = draw(shapes), monoid(draw)
    axes = draw(st.lists(st.sampled_from(range(len(shape))), min_size=1, unique=True))
    result = Type(tuple(size for axis, size in enumerate(shape) if axis not in axes), dtype)
    return Case("reduce", [Type(shape, dtype), start], {"dimensions": array(axes)}, result, body)


@st.composite
def reduce_window(draw):
    shape, (dtype, start, body) = (4, 5), monoid(draw)
    window, strides, base, dilation = (each_of(draw, st.integers(1, 2), 2) for _ in range(4))
    padding = each_of(draw, st.tuples(st.integers(-1, 2), st.integers(0, 2)), 2)
    if draw(flags):  # a running total, or nearly one
        window, padding = (4, 1), [(3, 0), draw(st.sampled_from([(0, 0), (1, -1)]))]
        strides = base = dilation = (1, 1)
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    attrs = dict(zip(names, map(array, (window, strides, base, dilation)))) | {"padding": pairs(padding)}
    result = Type(tuple(map(windows, shape, window, padding, strides, base, dilation)), dtype)
    return Case("reduce_window", [Type(shape, dtype), start], attrs, result, body)


@st.composite
def sort(draw):
    operand = Type(draw(shapes), draw(numeric))
    order = f"{draw(st.sampled_from(['LT', 'GT']))}, {draw(st.sampled_from(['%p, %q', '%q, %p']))}"
    body = region(operand.dtype, f"%r = stablehlo.compare {order} : (T, T) -> tensor<i1>", result_dtype="bool")
    rank = len(operand.shape)
    attrs = {"dimension": draw(st.integers(-1, rank - 1)), "is_stable": str(draw(flags)).lower()}
    return Case("sort", [operand], attrs, operand, body)


@st.composite
def movements(draw):
    shape = draw(shapes)
    x, rank, axis = floats(*shape), len(shape), draw(st.sampled_from(range(len(shape))))
    spread, places = permuted(draw, [*shape, draw(sizes)])
    order = draw(st.permutations(range(rank)))
    starts, steps = [draw(st.integers(0, size - 1)) for size in shape], each_of(draw, st.integers(1, 2), rank)
    low, high, gaps = (each_of(draw, st.integers(least, 2), rank) for least in (-1, 1, 0))
    slicing = {"start_indices": array(starts), "limit_indices": array(shape), "strides": array(steps)}
    padding = {"edge_padding_low": array(low), "edge_padding_high": array(high), "interior_padding": array(gaps)}
    padded = (size + (size - 1) * gap + a + b for size, a, b, gap in zip(shape, low, high, gaps))
    cases = [
        Case("broadcast_in_dim", [x], {"broadcast_dimensions": array(places[:-1])}, floats(*spread)),
        Case("transpose", [x], {"permutation": array(order)}, floats(*(shape[k] for k in order))),
        Case("slice", [x], slicing, floats(*map(len, map(range, starts, shape, steps)))),
        Case("pad", [x, floats()], padding, floats(*padded)),
        Case("reverse", [x], {"dimensions": array(order[: axis + 1])}, x),
        Case("reshape", [x], {}, floats(math.prod(shape), 1)),
        Case("iota", [], {"iota_dimension": axis}, Type(shape, draw(numeric))),
        Case("concatenate", [x, x], {"dimension": axis}, floats(*shape[:axis], 2 * shape[axis], *shape[axis + 1 :])),
    ]
    return draw(st.sampled_from(cases))


@st.composite
def elements(draw):
    x, other = Type((6,), draw(numeric)), Type((6,), draw(numeric | st.sampled_from(["bool", "bfloat16"])))
    direction = draw(st.sampled_from(["EQ", "NE", "LT", "LE", "GT", "GE"]))
    comparing = {"comparison_direction": f"#stablehlo<comparison_direction {direction}>"}
    if x.kind == "float":
        comparing["compare_type"] = f"#stablehlo<comparison_type {draw(st.sampled_from(['FLOAT', 'TOTALORDER']))}>"
    bits = {"exponent_bits": f"{draw(st.integers(2, 8))} : i32", "mantissa_bits": f"{draw(st.integers(0, 9))} : i32"}
    cases = [
        Case(draw(st.sampled_from(["divide", "remainder", "subtract", "maximum", "power"])), [x, x], {}, x),
        Case("compare", [x, x], comparing, Type((6,), "bool")),
        Case("convert", [x], {}, other),
        Case("bitcast_convert", [floats(6)], {}, Type((6, 4), "uint8")),
        Case("clamp", [draw(st.sampled_from([x, x.shaped(())])), x, x], {}, x),
        Case("select", [Type(draw(st.sampled_from([(), (6,)])), "bool"), x, x], {}, x),
        Case("reduce_precision", [floats(6)], bits, floats(6)),
    ]
    return draw(st.sampled_from(cases))


def module_of(cases):
    params, lines = [], []
    for number, case in enumerate(cases):
        names, types = [f"%a{number}_{k}" for k in range(len(case.operands))], []
        for name, operand in zip(names, case.operands):
            types.append(spell_type(operand if isinstance(operand, Type) else operand[1]))
            if isinstance(operand, Type):
                params.append(f"{name}: {types[-1]}")
            else:
                lines.append(f"{name} = stablehlo.constant dense<{operand[0]}> : {types[-1]}")
        attrs = ", ".join(f"{name} = {value}" for name, value in case.attrs.items())
        signature = f"({', '.join(types)}) -> {spell_type(case.result)}"
        lines.append(f'%r{number} = "stablehlo.{case.op}"({", ".join(names)}) {case.region} {{{attrs}}} : {signature}')
    results, types = (f"%r{k}" for k in range(len(cases))), ", ".join(spell_type(case.result) for case in cases)
    body = "\n".join([*lines, f"return {', '.join(results)} : {types}"])
    return f"func.func @main({', '.join(params)}) -> ({types}) {{\n{body}\n}}"


def values_of(type, rng):
    """Integers that overflow int8 when multiplied, and that stray beyond an array when they index it."""
    if type.kind in ("float", "complex"):
        parts = rng.uniform(1, 3, (2, *type.shape))
        return (parts[0] + 1j * parts[1] if type.kind == "complex" else parts[0]).astype(type.numpy)
    return rng.integers(*{"int32": (-1, 5), "bool": (0, 2)}.get(type.dtype, (-90, 90)), type.shape).astype(type.numpy)


def lifted_and_compared(store, text):
    module, rng = load_module(text), np.random.default_rng(0)
    seeded = parse(module, store)
    if not seeded.outputs:
        return ""
    arrays = {each.var: values_of(each.var.type, rng) for each in seeded.inputs}
    script = load(store, Comparison(seeded, "none"))
    assert_same(script["slow"](*arrays.values()), evaluate(seeded, arrays))
    return script["source"]


KINDS = dot, dot_general, convolution, fft, triangular_solve, gather, scatter, dynamic_slices
KINDS += reduce, reduce_window, sort, movements, elements


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
@settings(max_examples=EXAMPLES)
@given(st.data())
def test_a_rule_gives_the_ops_own_values_whatever_its_attributes(store, kind, data):
    lifted_and_compared(store, module_of(each_of(data.draw, kind(), OPS_AN_EXAMPLE)))


@pytest.mark.parametrize(("name", "kept"), [("int8_product", "-> tensor<4x3xi32>"), ("kernel_layout", "x[1, 0, i, o]")])
def test_a_result_type_and_a_kernels_layout_are_kept_without_embedding(store, name, kept):
    program = parse(load_module((DATA / "inputs" / f"{name}.mlir").read_text()), store)
    script = load(store, Comparison(program, "none"))
    assert kept in script["slow"].lower(*script["make_inputs"]()).as_text() and "stablehlo(" not in script["source"]


def test_a_dot_keeps_its_precision(store):
    highest = {"precision_config": "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"}
    text = module_of([Case("dot", [floats(2, 3), floats(3)], highest, floats(2))])
    assert 'precision="highest"' in lifted_and_compared(store, text)


def test_an_attribute_that_no_rule_reads_embeds_the_op(store):
    assert "stablehlo(" in lifted_and_compared(store, module_of([Case("negate", [floats(2)], {"mode": 1}, floats(2))]))


@pytest.mark.parametrize("bits", [0xFFC00000, 0x7FC00000, 0xFFC00001, 0x80000000])
def test_a_constant_keeps_its_bits(store, bits):
    constant = np.uint32(bits).view(np.float32)

    def function(x):
        padded = jnp.pad(x, 1, constant_values=constant)
        return jax.lax.top_k(padded, 2)[1], jax.lax.bitcast_convert_type(padded, jnp.uint32)

    x = np.arange(3, dtype=np.float32)
    script = load(store, Comparison(program_of(store, function, x), "none"))
    assert_same(script["slow"](*script["make_inputs"]()), jax.jit(function)(x))
