"""Edits change what they name, and nothing else."""

import ast
import codecs
import json
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, program_of

from xlamin.baselines.barrier import Barrier
from xlamin.baselines.base import Clues
from xlamin.baselines.boundaries import hot_statements
from xlamin.baselines.option import Option
from xlamin.baselines.respelled import Respelled
from xlamin.baselines.unrolled import Unrolled
from xlamin.capture.recording import Function
from xlamin.errors import XlaminError
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import EDITS, barrier, option
from xlamin.fix.edits.base import Suspect
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.patch import Patch
from xlamin.fix.sources import Sources
from xlamin.program.graph import Frame, Program, Source

NO_PROGRAM = Program((), (), ())
COMMENT = f"# {barrier._WHY} it is slow"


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
    return Patch.of(EDITS[baseline.name](baseline, suspect), suspect.sources.folder, "it is slow")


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

    path = saved(tmp_path_factory.mktemp("é"), content("à = é; y = jax.numpy.add(é,à)  # naïve"), name)
    frame = frame_of(path, "jax.numpy.add(é, à)", path.read_bytes().decode(encoding))
    git_apply(Patch.of([barrier.around(*Sources(path.parent).find(frame))], path.parent, "it is slow"))
    wrapped = "à = é; y = jax.lax.optimization_barrier(jax.numpy.add(é,à))  # naïve"
    assert path.read_bytes() == content(COMMENT, wrapped)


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
    text = f"{header}\nfrom jax.numpy import sin\ndef f({parameter}):\n    return sin(x)\n"
    lines = added(with_barriers(saved(tmp_path, text), "sin(x)"))
    assert lines == [*expected[:-1], f"    {COMMENT}", f"    return {expected[-1]}(sin(x))"]


@pytest.mark.parametrize(
    ("body", "codes", "expected"),
    [
        ("x -= x + 1", ["x -= x + 1"], "x -= x + 1; x = barrier(x)"),
        ("x = 2 * (x + 1)", ["x + 1"], "x = 2 * barrier(x + 1)"),
        ("x = (  # why\n    x + 1\n)", ["x + 1"], "x = barrier(  # why\n    x + 1\n)"),
        ("x = abs(x + 1)", ["x + 1", "abs(x + 1)"], "x = barrier(abs(barrier(x + 1)))"),
        ("barrier = x + 1", ["x + 1"], "barrier = barrier_(x + 1)"),
    ],
)
def test_a_barrier_keeps_the_meaning_of_its_statement(tmp_path, body, codes, expected):
    (change,) = with_barriers(saved(tmp_path, f"import jax\n{body}\n"), *codes).changes
    assert change.after.decode().endswith(f"else value\n\n\n{expected}\n")
    assert change.after.count(b"# The barrier") == change.after.count(b"def ") == 1


def test_a_barrier_leaves_numpy_values_alone_and_keeps_derivatives(tmp_path):
    path = saved(tmp_path, "def gap(a, b):\n    a -= b\n    return abs(a)\n")
    with_barriers(path, "a -= b", "abs(a)").write()
    gap, total = runpy.run_path(str(path))["gap"], np.array([1_234_567_890.125])
    assert (gap(total, 1e9).dtype, total[0], gap(3, 5)) == (np.float64, 234_567_890.125, 2)
    assert jax.jit(gap).lower(1.0, 3.0).as_text().count("optimization_barrier") == 2
    assert jax.vmap(jax.grad(gap))(jnp.array([1.0, 5.0]), jnp.full(2, 3.0)).tolist() == [-1, 1]
    assert jax.jvp(gap, (1.0, 3.0), (1.0, 0.0))[1] == -1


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
    assert change.after.decode() == f"{header}# {option._WHY} it is slow\n{after}\n"


def test_a_jit_in_a_library_has_no_edit(tmp_path):
    path = saved(tmp_path, "import trainer\ntrainer.fit(1)\n")
    with pytest.raises(NoEdit, match="not written in your files"):
        patch_of(Option("a=false"), jitted_at(path, "trainer.fit(1)"))
    with pytest.raises(NoEdit, match="library"):
        Sources(Path(sys.prefix)).find(Frame(jax.__file__, "f", 1, 0, 1, 1))


def test_a_script_is_the_users_whatever_its_folder_is_called(tmp_path):
    (folder := tmp_path / "ml-packages" / "site-packages").mkdir(parents=True)
    assert Sources(tmp_path).find(frame_of(saved(folder, "x = 1 + 2"), "1 + 2"))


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
    [(Barrier, "lax.optimization_barrier("), (Unrolled, "x, unroll=3)"), (Respelled, "return conv_by_shifts(y, w")],
)
def test_a_baseline_written_into_the_source_gives_the_same_values(store, tmp_path, kind, expected):
    path = saved(tmp_path, MODEL)
    before, suspect = jax.jit(runpy.run_path(str(path))["f"])(*ARGUMENTS), traced(store, path)
    patch_of(next(kind().candidates(suspect.program, Clues())), suspect).write()
    assert expected in path.read_text()
    assert_same(jax.jit(runpy.run_path(str(path))["f"])(*ARGUMENTS), before)


def test_an_unrolled_loop_still_takes_a_traced_bound_and_keeps_its_derivatives(store, tmp_path):
    text = "import jax\ndef f(x, w, n=3):\n    return jax.lax.fori_loop(0, n, lambda _, y: y * y, x) + w.sum()\n"
    path = saved(tmp_path, text)
    before, suspect = runpy.run_path(str(path))["f"], traced(store, path)
    patch_of(next(Unrolled().candidates(suspect.program, Clues())), suspect).write()
    after = runpy.run_path(str(path))["f"]
    assert "while" not in jax.jit(after).lower(*ARGUMENTS).as_text()
    assert_same(jax.jit(after)(*ARGUMENTS, 2), before(*ARGUMENTS, 2))
    for derivative in (jax.jacfwd, jax.jacrev):
        assert_same(derivative(after)(*ARGUMENTS), derivative(before)(*ARGUMENTS))


def test_a_helper_is_not_added_where_the_file_redefines_a_builtin_that_it_needs(store, tmp_path):
    suspect = traced(store, saved(tmp_path, f"{MODEL}\n    sum = 0\n"))
    document, node = suspect.sources.find(suspect.program.ops[-1].source.stack[0])
    with pytest.raises(NoEdit, match="gives sum another meaning"):
        helper_for(document, node, "def total(x):\n    return sum(x)\n")


def test_a_place_stands_for_its_value_in_each_trip_of_a_python_loop(store, tmp_path):
    counts = {
        site.frame.line: len(site.values) for site in hot_statements(traced(store, saved(tmp_path, MODEL)).program, [])
    }
    assert counts[11] == 3
    assert counts[13] == 1  # a chain of methods over two lines
    assert 15 not in counts  # the result


@pytest.mark.parametrize("indent", [1, None])
@pytest.mark.parametrize("as_lines", [True, False])
def test_a_notebook_changes_in_the_edited_cells_alone(tmp_path, indent, as_lines):
    def content(*cells):
        stored = [
            {"cell_type": kind, "source": text.splitlines(keepends=True) if as_lines else text, "outputs": []}
            for kind, text in cells
        ]
        return codecs.BOM_UTF8 + json.dumps({"cells": stored}, indent=indent, ensure_ascii=False).encode()

    first, code = "%matplotlib inline\nimport jax.numpy as jnp", "%%time\ndef f(x):  # é\n    return jnp.sin(x)"
    path = saved(tmp_path, content(("code", first), ("markdown", code), ("code", code)), "study.ipynb")
    edit = barrier.around(*Sources(tmp_path, path).find(Frame(f"{path} cell 3", "f", 3, 11, 3, 21)))
    git_apply(Patch.of([edit], tmp_path, "it is slow"))
    wrapped = f"{COMMENT}\n    return jax.lax.optimization_barrier(jnp.sin(x))"
    edited = ("code", f"{first}\nimport jax"), ("markdown", code), ("code", code.replace("return jnp.sin(x)", wrapped))
    assert path.read_bytes() == content(*edited)
    assert edit.document.name_of(edit.node) == "study.ipynb cell 3:3"


def test_writing_keeps_the_mode_the_links_and_the_neighbours(tmp_path):
    path, neighbour = saved(tmp_path, "import jax\nx = 1 + 2\n"), saved(tmp_path, "mine", "model.py.partial")
    path.chmod(0o750)
    (tmp_path / "linked.py").hardlink_to(path)
    patch, inode = with_barriers(path, "1 + 2"), path.stat().st_ino
    patch.write()
    assert (path.stat().st_mode & 0o777, path.stat().st_ino, neighbour.read_text()) == (0o750, inode, "mine")
    with pytest.raises(XlaminError, match="changed while"):
        patch.write()
    assert path.read_bytes() == (tmp_path / "linked.py").read_bytes() == patch.changes[0].after


def test_nothing_is_written_if_any_file_is_read_only(tmp_path):
    paths = [saved(tmp_path, "import jax\nx = 1 + 2\n", name) for name in ("first.py", "second.py")]
    paths[1].chmod(0o444)
    patch = Patch(tmp_path, tuple(with_barriers(path, "1 + 2").changes[0] for path in paths))
    with pytest.raises(XlaminError, match=r"second\.py is read-only"):
        patch.write()
    assert [path.read_text() for path in paths] == ["import jax\nx = 1 + 2\n"] * 2
