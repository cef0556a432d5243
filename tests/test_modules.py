"""StableHLO and HLO files as input."""

import os
import shutil
import textwrap

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from programs import EVERYTHING, arguments, build, function_of
from support import DATA, assert_same, damaged, evaluate, load

from xlamin import limits
from xlamin.capture.modules import record_modules
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.program.comparison import Comparison
from xlamin.program.graph import stages
from xlamin.program.parse import load_module
from xlamin.program.size import fingerprint
from xlamin.program.text import to_stablehlo

RECIPE = [EVERYTHING[k] for k in (1, 5, 9, 14, 17)]
LOWERED = jax.jit(function_of(RECIPE)).lower(*arguments())


def read(folder, name, text, **saved_as):
    (folder / name).write_text(text, **saved_as)
    capture, recording = CaptureFolder(folder / "work"), Recording()
    record_modules(folder if "before_opt" in name else folder / name, capture, recording)
    variant = recording.functions[0].variants[0]
    return variant, variant.file and capture.program(variant)


@pytest.mark.parametrize(
    ("name", "dialect"),
    [("a.mlir", "stablehlo"), ("é b.hlo", "hlo"), ("module_1.jit_f.before_optimizations.txt", "hlo")],
)
def test_a_module_gives_the_functions_values_however_it_is_saved(tmp_path, name, dialect):
    _, program = read(tmp_path, name, "\n\n" + LOWERED.as_text(dialect), encoding="utf-8-sig", newline="\r\n")
    arrays = dict(zip((each.var for each in program.inputs), arguments()))
    assert_same(evaluate(program, arrays), function_of(RECIPE)(*arguments()))


def test_original_mlir_keeps_stages_and_lines(tmp_path, store):
    program = build(store, RECIPE)
    _, again = read(tmp_path, "original.mlir", to_stablehlo(program, store, locations=True))
    assert fingerprint(again, structure_only=True) == fingerprint(program, structure_only=True)
    assert [*map(len, stages(again.ops))] == [*map(len, stages(program.ops))]
    assert [str(op.source) for op in again.ops] == [str(op.source) for op in program.ops]


def test_elided_constants_get_a_warning(tmp_path):
    text = "HloModule m\nENTRY e {\n  c = f32[99]{0} constant({...})\n  ROOT n = f32[99]{0} negate(c)\n}"
    assert "elided" in read(tmp_path, "a.hlo", text)[0].notes[0]


@pytest.mark.parametrize(
    ("limit", "words"), [("OPS", "3 ops"), ("INPUT_BYTES", "3 bytes of input"), ("MODULE_BYTES", "3 bytes in a module")]
)
def test_input_past_a_limit_is_refused_by_name(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(XlaminError, match=f"limit of {words}"):
        read(tmp_path, "a.mlir", LOWERED.as_text())


def test_endless_recursion_meets_the_nesting_limit(tmp_path):
    text = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
    text += "%y = call @main(%x) : (tensor<f32>) -> tensor<f32>\nreturn %y : tensor<f32>\n}"
    with pytest.raises(XlaminError, match="nested"):
        read(tmp_path, "a.mlir", text)


@settings(max_examples=150)
@given(
    damaged(
        jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda i, c: jnp.sin(c) * 2, x).sum()).lower(jnp.ones(4)).as_text()
    )
)
def test_damaged_stablehlo_gives_a_clear_error_or_a_valid_program(tmp_path_factory, text):
    try:
        _, program = read(tmp_path_factory.mktemp("m"), "a.mlir", text)
    except XlaminError as error:
        assert "a.mlir" in str(error) and len(str(error)) < 700 and "xlamin failed" not in str(error)
    else:
        assert "func.func public @main" in to_stablehlo(program)


LAYER = (DATA / "inputs" / "layer.mlir").read_text()
LAYER_LOWERED = jax.jit(lambda x, w: jnp.tanh(x @ w)).lower(jnp.ones((4, 8)), jnp.ones((8, 3)))
TEXTS = {"mlir": LAYER, "located": LAYER_LOWERED.as_text(debug_info=True), "hlo": LAYER_LOWERED.as_text("hlo")}
WRAPPINGS = {
    "fenced": lambda text: f"This module {{is}} slow:\n\n```mlir\n{text}```\n\nIt runs on {{the CPU}}\n",
    "titled": lambda text: f"module load gcc\nThe layer's module:\n{text}\nThanks!\n",
    "indented": lambda text: textwrap.indent(text, "    "),
    "quoted": lambda text: textwrap.indent(text, "> ", lambda line: True),
    "printed": lambda text: f"INFO: lowered to {text}",
    "pasted from a page": lambda text: text.replace("  ", "\N{NO-BREAK SPACE} "),
}


def kinds_in(path):
    capture, recording = CaptureFolder(path.parent / "work"), Recording()
    assert Target.of_path(path).kind == "ir"
    record_modules(path, capture, recording)
    programs = (capture.program(each.variants[0]) for each in recording.functions)
    return [[op.kind.removesuffix("_general") for op in program.ops] for program in programs]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("dialect", TEXTS)
def test_a_module_is_found_within_other_text(tmp_path, dialect, wrapping):
    (tmp_path / "a.md").write_text(WRAPPINGS[wrapping](TEXTS[dialect]), newline="\r\n")
    assert kinds_in(tmp_path / "a.md") == [["dot", "tanh"]]


def test_each_module_of_a_page_is_a_function_and_an_error_names_the_pages_line(tmp_path):
    (tmp_path / "a.md").write_text("".join(map(WRAPPINGS["fenced"], TEXTS.values())))
    assert kinds_in(tmp_path / "a.md") == [["dot", "tanh"]] * 3
    with pytest.raises(XlaminError, match=":7:"):
        read(tmp_path, "b.md", WRAPPINGS["fenced"](LAYER.replace("tanh %0", "tanh %9")))


def test_bytecode_and_a_serialized_export(tmp_path):
    with (tmp_path / "a.mlirbc").open("wb") as file:
        load_module(LAYER).operation.write_bytecode(file)
    export = shutil.copy(DATA / "inputs" / "layer.jaxexport", tmp_path / "model.bin")
    assert kinds_in(tmp_path / "a.mlirbc") == kinds_in(export) == [["dot", "tanh"]]
    export.write_bytes(export.read_bytes()[:500])
    with pytest.raises(XlaminError, match="damaged"):
        kinds_in(export)


def test_a_custom_call_that_gives_a_tuple(tmp_path, store):
    _, program = read(tmp_path, "a.hlo", (DATA / "inputs" / "cholesky.hlo").read_text())
    script = load(store, Comparison(program, "eager"))
    (x,) = script["make_inputs"]()
    assert_same(script["slow"](x), jnp.linalg.cholesky(x.T @ x + jnp.eye(4)))


@pytest.mark.parametrize("is_within", [True, False])
def test_a_reduction_whose_region_uses_an_array_constant(tmp_path, store, is_within):
    table = "%t = stablehlo.constant dense<[2.0, 3.0]> : tensor<2xf32>"
    within, before = (table, "") if is_within else ("", table)
    text = f"""func.func @largest(%x: tensor<3xf32>, %start: tensor<f32>) -> tensor<f32> {{
      {before}
      %r = "stablehlo.reduce"(%x, %start) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        {within}
        %row = stablehlo.slice %t [1:2] : (tensor<2xf32>) -> tensor<1xf32>
        %floor = stablehlo.reshape %row : (tensor<1xf32>) -> tensor<f32>
        %m = stablehlo.maximum %a, %b : tensor<f32>
        %n = stablehlo.maximum %m, %floor : tensor<f32>
        stablehlo.return %n : tensor<f32>
      }}) {{dimensions = array<i64: 0>}} : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }}"""
    script = load(store, Comparison(read(tmp_path, "a.mlir", text)[1], "eager"))
    assert script["slow"](*script["make_inputs"]()) == 3


@pytest.mark.parametrize("declaration", ["", "func.func private @other(tensor<f32>) -> tensor<f32>"])
@pytest.mark.parametrize("call", ["call @other(%x)", "stablehlo.custom_call @a(%x) {called_computations = [@other]}"])
def test_an_undefined_function_is_named(tmp_path, declaration, call):
    main = f"%y = {call} : (tensor<f32>) -> tensor<f32>\nreturn %y : tensor<f32>"
    with pytest.raises(XlaminError, match="other"):
        read(tmp_path, "a.mlir", f"{declaration}\nfunc.func @main(%x: tensor<f32>) -> tensor<f32> {{\n{main}\n}}")


def test_odd_files_get_a_message(tmp_path):
    (tmp_path / "wide.mlir").write_text(LAYER, encoding="utf-16")
    (tmp_path / "\udce9.mlir").write_text(LAYER)
    os.mkfifo(tmp_path / "pipe")
    for name, words in {"wide.mlir": "UTF-16", "\udce9.mlir": "Rename", "pipe": "pipe", "x" * 300: "too long"}.items():
        with pytest.raises(XlaminError, match=words):
            Target.of_path(tmp_path / name)


def test_only_a_file_that_is_python_throughout_is_run(tmp_path):
    for text, kind in {f'import jax\nIR = """\n{LAYER}"""': "script", "My job ran:\nimport jax\n": "log"}.items():
        (tmp_path / "job").write_text(text)
        assert Target.of_path(tmp_path / "job").kind == kind


def test_a_dumped_module_that_cannot_be_read_is_missed_but_not_one_that_computes_nothing(tmp_path):
    modules = TEXTS["hlo"], jax.jit(lambda x: x).lower(1.0).as_text("hlo"), TEXTS["hlo"][:-40]
    for number, text in enumerate(modules):
        (tmp_path / f"module_{number}.before_optimizations.txt").write_text(text)
    record_modules(tmp_path, CaptureFolder(tmp_path / "work"), recording := Recording())
    assert len(recording.functions) == len(recording.missed) == 1 and "module_2" in recording.missed[0]


def test_seeded_indices_are_not_promised_to_be_unique(tmp_path):
    lowered = jax.jit(lambda x, at: x.at[at].add(x, unique_indices=True)).lower(jnp.ones(4), jnp.arange(4))
    scatter = read(tmp_path, "a.mlir", lowered.as_text())[1].ops[-1]
    assert scatter.kind == "scatter" and not scatter.flag("unique_indices")
