"""StableHLO and HLO files as input."""

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from programs import EVERYTHING, arguments, build, function_of
from support import assert_same, damaged, evaluate

from xlamin import limits
from xlamin.capture.modules import record_modules
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.errors import XlaminError
from xlamin.program.graph import stages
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
        assert "a.mlir" in str(error) and len(str(error)) < 700
    else:
        assert "func.func public @main" in to_stablehlo(program)
