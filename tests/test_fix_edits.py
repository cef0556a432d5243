"""Edits change what they name, and nothing else."""

import ast
import codecs
import json
import runpy
import subprocess
import textwrap

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, program_of

from xlamin.baselines import Barrier, Donated, Option, Respelled, Unrolled
from xlamin.baselines.base import Clues
from xlamin.capture.recording import Function, Replaced
from xlamin.errors import XlaminError
from xlamin.fix import places
from xlamin.fix.document import NoEdit, Sources
from xlamin.fix.edits import EDITS, barrier, hoisting
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Patch
from xlamin.program.graph import Frame, Program, Source

NO_PROGRAM = Program((), (), ())


def saved(folder, text, name="model.py"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
    return path


def frame_of(path, code, text=None):
    """Where Python says that the last expression or statement which reads `code` is."""
    tree = ast.parse(text or path.read_bytes())
    node = [each for each in ast.walk(tree) if hasattr(each, "col_offset") and ast.unparse(each) == code][-1]
    return Frame(str(path), "f", node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


def with_barriers(path, *codes):
    sources = Sources(path.parent)
    edits = [barrier.around(*sources.find(frame_of(path, code))) for code in codes]
    return Patch.of(edits, path.parent, "it is slow")


def patch_of(baseline, suspect):
    return Patch.of(EDITS[type(baseline)](baseline, suspect), suspect.sources.folder, "it is slow")


def jitted_at(path, *codes, replaced=()):
    source = Source(path.name, 1, "f", stack=tuple(frame_of(path, code) for code in codes))
    return Suspect(Function("f", source), NO_PROGRAM, Sources(path.parent), replaced)


def added(patch):
    return [line[1:] for line in patch.diff.decode().splitlines()[2:] if line.startswith("+")]


def git_apply(patch):
    subprocess.run(["git", "apply"], input=patch.diff, cwd=patch.folder, check=True, capture_output=True)


@settings(max_examples=40)
@given(
    newline=st.sampled_from(["\n", "\r\n"]),
    indent=st.sampled_from(["\t", "  ", "    "]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    ending=st.sampled_from([0, 1, 3]),
    name=st.sampled_from(["model.py", "modèle final.py", 'a"b.py']),
)
def test_a_file_changes_on_the_edited_lines_alone(tmp_path_factory, newline, indent, encoding, ending, name):
    def content(*body):
        coding = "# coding: latin-1" if encoding == "latin-1" else "# Café"
        lines = [coding, "import jax  ", "", "def f(é):", *(indent + line for line in body), f"{indent}return  y"]
        return (newline.join(lines) + newline * ending).encode(encoding)

    path = saved(tmp_path_factory.mktemp("é"), content("à = é; y = é*à  # naïve"), name)
    frame = frame_of(path, "é * à", path.read_bytes().decode(encoding))
    git_apply(Patch.of([barrier.around(*Sources(path.parent).find(frame))], path.parent, "it is slow"))
    wrapped = "à = é; y = jax.lax.optimization_barrier(é*à)  # naïve"
    assert path.read_bytes() == content("# Without the barrier, it is slow.", wrapped)


@pytest.mark.parametrize(
    ("header", "parameter", "expected"),
    [
        ("import jax", "x", ["jax.lax.optimization_barrier"]),
        ("import jax\nfrom jax import lax", "x", ["lax.optimization_barrier"]),
        ("import jax as J", "x", ["J.lax.optimization_barrier"]),
        ("import jax.numpy", "x", ["jax.lax.optimization_barrier"]),
        ("from jax.lax import optimization_barrier as ob", "x", ["ob"]),
        ("import jax\nfrom jax import lax", "x, lax", ["jax.lax.optimization_barrier"]),
        ("import jax.numpy as jnp", "x", ["import jax", "jax.lax.optimization_barrier"]),
    ],
)
def test_an_edit_uses_the_names_that_the_file_imports(tmp_path, header, parameter, expected):
    lines = added(with_barriers(saved(tmp_path, f"{header}\ndef f({parameter}):\n    return x + 1\n"), "x + 1"))
    assert lines == [*expected[:-1], "    # Without the barrier, it is slow.", f"    return {expected[-1]}(x + 1)"]


@pytest.mark.parametrize(
    ("body", "codes", "expected"),
    [
        ("x -= x + 1", ["x -= x + 1"], "x = ob(x - (x + 1))"),
        ("x = 2 * (x + 1)", ["x + 1"], "x = 2 * ob(x + 1)"),
        ("x = (  # why\n    x + 1\n)", ["x + 1"], "x = ob(  # why\n    x + 1\n)"),
        ("x = abs(x + 1)", ["x + 1", "abs(x + 1)"], "x = ob(abs(ob(x + 1)))"),
    ],
)
def test_a_barrier_keeps_the_meaning_of_its_statement(tmp_path, body, codes, expected):
    header = "from jax.lax import optimization_barrier as ob\n"
    (change,) = with_barriers(saved(tmp_path, f"{header}{body}\n"), *codes).changes
    assert change.after.decode() == f"{header}# Without the barrier, it is slow.\n{expected}\n"


OPTION = 'compiler_options={"a": False}'


@pytest.mark.parametrize(
    ("before", "code", "after"),
    [
        ("@jit\ndef f(): ...", "jit", f"@partial(jit, {OPTION})\ndef f(): ..."),
        ("@partial(jit, k=1)\ndef f(): ...", "partial(jit, k=1)", f"@partial(jit, k=1, {OPTION})\ndef f(): ..."),
        ("g = jit(f)", "jit(f)", f"g = jit(f, {OPTION})"),
        ("g = partial(jit, k=1)(f)", "partial(jit, k=1)(f)", f"g = partial(jit, k=1, {OPTION})(f)"),
        ("g = jit(\n  f,  # it\n  k=1,\n)", "jit(f, k=1)", f"g = jit(\n  f,  # it\n  k=1,\n  {OPTION},\n)"),
        ("g = jit(\n  f,\n  k=1,  # it\n)", "jit(f, k=1)", f"g = jit(\n  f,\n  k=1,  # it\n  {OPTION},\n)"),
        (
            "g = jit(f, compiler_options=mine)",
            "jit(f, compiler_options=mine)",
            'g = jit(f, compiler_options={**mine, "a": False})',
        ),
    ],
)
def test_an_option_goes_on_each_spelling_of_jit(tmp_path, before, code, after):
    header = "from functools import partial\nfrom jax import jit\n"
    (change,) = patch_of(Option("a=false"), jitted_at(saved(tmp_path, f"{header}{before}\n"), code)).changes
    assert change.after.decode() == f"{header}# Without the compiler option, it is slow.\n{after}\n"


def test_a_jit_in_a_library_has_no_edit(tmp_path):
    path = saved(tmp_path, "import trainer\ntrainer.fit(1)\n")
    with pytest.raises(NoEdit, match="not written in your files"):
        patch_of(Option("a=false"), jitted_at(path, "trainer.fit(1)"))
    (tmp_path / "site-packages").mkdir()
    with pytest.raises(NoEdit, match="library"):
        Sources(tmp_path).find(frame_of(saved(tmp_path / "site-packages", "x = 1 + 2"), "1 + 2"))


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        ("for i in R:\n  s, y = f(s, i)\nprint(s)", False),
        ("for i in R:\n  new = f(s, i)\n  log(s.shape, s=1)\n  s = new\nprint(s)", False),
        ("for s in R:\n  y = f(s, i)", False),
        ("for i in R:\n  new = f(s, i)\n  if rare:\n    print(s['a'])\n  s = new", True),
        ("for i in R:\n  new = f(s, i)\n  if better:\n    s = new", True),
        ("s = f(s, i)\nif rare:\n  g(f(s, 0), s)", True),
        ("s = f(s, i)\nif rare:\n  other = f(s, 0)\n  print(s)", True),
    ],
)
def test_only_what_is_never_read_again_is_donated(tmp_path, body, is_read):
    path = saved(tmp_path, f"import jax\nf = jax.jit(g, donate_argnums=2)\n{body}\n")
    suspect = jitted_at(path, "jax.jit(g, donate_argnums=2)", "f(s, i)", replaced=[Replaced(7, 0, "state")])
    if is_read:
        with pytest.raises(NoEdit, match=r"state may be read after the call, at model\.py:\d"):
            patch_of(Donated(at=(7,)), suspect)
    else:
        assert added(patch_of(Donated(at=(7,)), suspect))[-1] == "f = jax.jit(g, donate_argnums=(2, 0))"


COMMENT = "# Without making the jit once, it is slow."


@pytest.mark.parametrize(
    ("before", "code", "after"),
    [
        (
            "for i in R:\n  for j in R:\n    f = jit(lambda x: x * K)\n    y = f(j)",
            "jit(lambda x: x * K)",
            f"{COMMENT}\nf = jit(lambda x: x * K)\nfor i in R:\n  for j in R:\n    y = f(j)",
        ),
        (
            "for i in R:\n  for j in R:\n    y = jit(lambda x: x * i)(j)",
            "jit(lambda x: x * i)",
            f"for i in R:\n  {COMMENT}\n  jitted = jit(lambda x: x * i)\n  for j in R:\n    y = jitted(j)",
        ),
        (
            "class A:\n  def run(self, x):\n    @jit\n    def f(x):\n      return x * K\n    return f(x)",
            "jit",
            f"{COMMENT}\n@jit\ndef f(x):\n  return x * K\nclass A:\n  def run(self, x):\n    return f(x)",
        ),
        (
            "def run(w):\n  while w:\n    def g(x): return w\n    f = jit(g)\n    f(1)",
            "jit(g)",
            f"def run(w):\n  {COMMENT}\n  def g(x): return w\n  f = jit(g)\n  while w:\n    f(1)",
        ),
        ("for i in R:\n  f = jit(lambda x: x * i)", "jit(lambda x: x * i)", None),
        ("for i in R:\n  f = jit(lambda x: x * K)\n  K = 3", "jit(lambda x: x * K)", None),
        ("for i in R:\n  f = jit(lambda x: x * K)\n  K[0] = 3", "jit(lambda x: x * K)", None),
        ("def run():\n  return jit(lambda x: x * K)(1)\nfor K in R:\n  run()", "jit(lambda x: x * K)", None),
        ("f = 1\ndef run():\n  f = jit(lambda x: x)\n  f(1)", "jit(lambda x: x)", None),
    ],
)
def test_a_jit_is_hoisted_only_past_what_cannot_change_it(tmp_path, before, code, after):
    header = "from jax import jit\nK = [2]\n"
    suspect = jitted_at(saved(tmp_path, f"{header}{before}\n"), code)
    if after is None:
        with pytest.raises(NoEdit, match="may change|another use"):
            hoisting.edits(suspect.function, suspect.sources)
    else:
        (change,) = Patch.of(hoisting.edits(suspect.function, suspect.sources), tmp_path, "it is slow").changes
        assert change.after.decode() == f"{header}{after}\n"


MODEL = """
    import jax
    from jax import lax


    def smooth(u):
        return u * u[::-1]


    def f(x, w):
        for _ in range(3):
            x = smooth(x)
        x = lax.fori_loop(0, 3, lambda _, y: jax.numpy.sin(y), x)
        y = (x.reshape(1, 2, -1)
             .cumsum(2))
        return lax.conv_general_dilated(y, w, (1,), "SAME", feature_group_count=2)
"""
ARGUMENTS = jnp.linspace(0.5, 1.5, 16), jnp.linspace(1, 2, 6).reshape(2, 1, 3)


def traced(store, path):
    program = program_of(store, runpy.run_path(str(path))["f"], *ARGUMENTS)
    return Suspect(Function("f", None), program, Sources(path.parent))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(Barrier, "lax.optimization_barrier("), (Unrolled, "x, unroll=True)"), (Respelled, "return conv_by_shifts(y, w")],
)
def test_a_baseline_written_into_the_source_gives_the_same_values(store, tmp_path, kind, expected):
    path = saved(tmp_path, MODEL)
    before, suspect = jax.jit(runpy.run_path(str(path))["f"])(*ARGUMENTS), traced(store, path)
    patch_of(next(kind().candidates(suspect.program, Clues())), suspect).write()
    assert expected in path.read_text()
    assert_same(jax.jit(runpy.run_path(str(path))["f"])(*ARGUMENTS), before)


def test_a_place_stands_for_its_value_in_each_trip_of_a_python_loop(store, tmp_path):
    found = places.barriers(traced(store, saved(tmp_path, MODEL)), [])
    counts = {edit.document.name_of(edit.node): len(baseline.at) for baseline, edit in found}
    assert counts["model.py:11"] == 3
    assert counts["model.py:13"] == 1  # a chain of methods over two lines
    assert "model.py:15" not in counts  # the result


@pytest.mark.parametrize("indent", [1, None])
@pytest.mark.parametrize("as_lines", [True, False])
def test_a_notebook_changes_in_the_edited_cells_alone(tmp_path, indent, as_lines):
    def content(*cells):
        stored = [
            {"cell_type": kind, "source": text.splitlines(keepends=True) if as_lines else text, "outputs": []}
            for kind, text in cells
        ]
        return codecs.BOM_UTF8 + json.dumps({"cells": stored}, indent=indent, ensure_ascii=False).encode()

    first, code = "%matplotlib inline\nimport jax.numpy as jnp", "%%time\ndef f(x):  # é\n    return x + 1"
    path = saved(tmp_path, content(("code", first), ("markdown", code), ("code", code)), "study.ipynb")
    edit = barrier.around(*Sources(tmp_path, path).find(Frame(f"{path} cell 3", "f", 3, 11, 3, 16)))
    git_apply(Patch.of([edit], tmp_path, "it is slow"))
    wrapped = "# Without the barrier, it is slow.\n    return jax.lax.optimization_barrier(x + 1)"
    edited = ("code", f"{first}\nimport jax"), ("markdown", code), ("code", code.replace("return x + 1", wrapped))
    assert path.read_bytes() == content(*edited)
    assert edit.document.name_of(edit.node) == "study.ipynb cell 3:3"


def test_writing_keeps_the_mode_and_refuses_a_file_that_changed_meanwhile(tmp_path):
    path = saved(tmp_path, "import jax\nx = 1 + 2\n")
    path.chmod(0o750)
    patch = with_barriers(path, "1 + 2")
    patch.write()
    assert path.stat().st_mode & 0o777 == 0o750
    with pytest.raises(XlaminError, match="changed while"):
        patch.write()
    assert path.read_bytes() == patch.changes[0].after
