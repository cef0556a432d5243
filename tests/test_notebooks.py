import json
import sys

import pytest

from xlamin.capture.notebook import run_notebook, to_python


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the notebook's variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def run(*cells):
        path = tmp_path / "a.ipynb"
        path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}))
        run_notebook(path)
        return vars(sys.modules["__main__"])

    return run


def test_cells_await_on_one_loop(run):
    first = (
        "import asyncio\nasync def start():\n    return asyncio.create_task(asyncio.sleep(0, 7))\ntask = await start()"
    )
    assert run(first, "x = await task")["x"] == 7


def test_get_ipython_runs_timed_statements_and_no_shell_command(run, tmp_path):
    variables = run(
        "from IPython import get_ipython\nget_ipython().run_line_magic('load_ext', 'autoreload')",
        "colab = 'google.colab' in str(get_ipython())\nget_ipython().system('touch ran')",
        "get_ipython().run_line_magic('time', 'x = 3')\nget_ipython().run_cell_magic('time', '', 'y = x + 1')",
    )
    assert (variables["colab"], variables["y"], (tmp_path / "ran").exists()) == (False, 4, False)


def test_cd_and_run_act_as_in_jupyter(run, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "setup.py").write_text("import sys\nsize = int(sys.argv[1])")
    assert run("%cd code", "%run -i setup.py 5", "x = size")["x"] == 5


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("pip install -U 'jax[cpu]'", "pass"),
        ("# set up\nconda install jax\nx = 1", "# set up\npass\nx = 1"),
        ("ls -la", "pass"),
        ("pwd", "pass"),
        ("time f(x)", "f(x)"),
        ("    x = 1\n    if x:\n        %time y = 2", "x = 1\nif x:\n    y = 2"),
        ("pip = 3\ntime = pip - 1", "pip = 3\ntime = pip - 1"),
        ("time = f(", "time = f("),
    ],
)
def test_bare_commands_and_indented_cells(cell, python):
    assert to_python(cell) == python


def test_an_error_after_a_skipped_command_says_so(run):
    with pytest.raises(FileNotFoundError, match="did not run the shell commands of cell 1;"):
        run("!echo 1 > data.txt", "open('data.txt')")
