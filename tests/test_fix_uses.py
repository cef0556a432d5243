"""An option goes only on a jit that is never nested. An unsafe edit to a jit is right for the run that was seen."""

from dataclasses import replace

import pytest
from support import write_script
from test_fix_edits import added, jitted_at, patch_of, saved

from xlamin.baselines.donated import Donated
from xlamin.baselines.option import Option
from xlamin.capture.recording import CaptureFolder, Holder, Replaced
from xlamin.capture.run import Script
from xlamin.capture.target import Target
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import hoisting
from xlamin.fix.patch import Patch

HEADER = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nf = jax.jit(g, donate_argnums=2)\n"


def jit_in(folder, body, **others):
    for name, text in others.items():
        saved(folder, text, f"{name}.py")
    return jitted_at(saved(folder, HEADER + body), "jax.jit(g, donate_argnums=2)", replaced=[Replaced(7, 0, "state")])


DONATING = {
    "rebound": "for i in range(3):\n    s = F(s, i)",
    "rebound_in_a_tuple": "for i in range(3):\n    (s,\n     y) = jax.block_until_ready((F(s, i), 0))",
    "kept_for_rollback": "for i in range(3):\n    old = s\n    s = F(s, i)",
    "read_in_the_next_line": "for i in range(3):\n    new = F(s, i)\n    print(new - s)\n    s = new",
    "kept_at_one_late_call": "for i in range(60):\n    s = F(s, i)\n    if i == 50:\n        best = s",
    "passed_twice": "s = F(s, s)\ns = F(s, 1)",
}
CLOSURES = """
    for name, late in (("steady", 1), ("drifting", 2)):
        for i in range(25):
            weights = np.arange(3.0) * (late if i == 24 else 1)
            (jax.jit(lambda x: x * weights) if name == "steady" else jax.jit(lambda x: x + weights))(1.0)
"""


def watched(folder, body):
    target = Target("script", str(write_script(folder / "s.py", body)))
    with Script(target, CaptureFolder(folder / "capture"), purpose="unsafe edits") as script:
        return script.recording().functions


def test_an_argument_can_be_donated_only_if_each_call_lets_it_go_at_once(tmp_path):
    define = "@jax.jit\ndef F(s, i):\n    return s + i\ns = jnp.zeros(3)\n"
    body = "\n".join((define + calls).replace("F", name) for name, calls in DONATING.items())
    free = [each.name for each in watched(tmp_path, body) if Holder(0, "s") not in each.outliving]
    assert free == ["rebound", "rebound_in_a_tuple"]


def test_an_argument_that_the_script_still_held_is_not_donated(tmp_path):
    suspect = jit_in(tmp_path, "")
    assert added(patch_of(Donated(at=(7,)), suspect))[-1] == "f = jax.jit(g, donate_argnums=(2, 0))"
    suspect.function.outliving = [Holder(0, "state")]
    with pytest.raises(NoEdit, match="still held state"):
        patch_of(Donated(at=(7,)), suspect)


def test_a_captured_array_that_changes_late_in_the_run_is_noticed(tmp_path):
    assert [each.has_steady_constants for each in watched(tmp_path, CLOSURES)] == [True, False]


@pytest.mark.parametrize(
    ("body", "other", "may_be_nested"),
    [
        ("def main():\n  run()\ndef run():\n  return f(1)\nmain()", "import model\nmodel.f(2)", False),
        ("if rare:\n  jax.grad(f)(1.0)", "", True),
        ("@jax.jit\ndef outer(x):\n  return f(x)", "", True),
        ("def loss(x):\n  return f(x)\ndef total(x):\n  return loss(x)\njax.vmap(total)", "", True),
        ("jax.jit(lambda x: f(x))", "", True),
        ("class A:\n  def __call__(self, x):\n    return f(x)", "", True),
        ("f(1)", "import jax, model\njax.grad(model.f)", True),
        ("f(1)", "import jax\nfrom model import *\njax.grad(f)", True),
    ],
)
def test_an_option_goes_only_on_a_jit_that_is_never_nested(tmp_path, body, other, may_be_nested):
    suspect = jit_in(tmp_path, body, other=other)
    if may_be_nested:
        with pytest.raises(NoEdit, match="under another jit"):
            patch_of(Option("a=false"), suspect)
    else:
        assert "compiler_options" in added(patch_of(Option("a=false"), suspect))[-1]


def test_a_wrong_result_gets_no_option_on_its_jit(tmp_path):
    suspect = replace(jit_in(tmp_path, "f(1)"), gives_wrong_results=True)
    with pytest.raises(NoEdit, match="nested later"):
        patch_of(Option("a=false"), suspect)


COMMENT = f"# {hoisting._WHY} it is slow"
JITS = "from jax import jit\nK = [2]\n"


def hoisted(folder, body, code):
    suspect = jitted_at(saved(folder, f"{JITS}{body}\n"), code)
    (change,) = Patch.of(hoisting.edits(suspect.function, suspect.sources), folder, "it is slow").changes
    return change.after.decode().removeprefix(JITS)


@pytest.mark.parametrize(
    ("before", "code", "after"),
    [
        (
            "for i in R:\n  for j in R:\n    f = jit(lambda x: x * K)\n    y = f(j)",
            "jit(lambda x: x * K)",
            f"{COMMENT}\nf = jit(lambda x: x * K)\nfor i in R:\n  for j in R:\n    y = f(j)",
        ),
        (
            "def g(x): return x * K\nfor i in R:\n  y = jit(lambda x: g(x))(i)",
            "jit(lambda x: g(x))",
            f"def g(x): return x * K\n{COMMENT}\njitted = jit(lambda x: g(x))\nfor i in R:\n  y = jitted(i)",
        ),
        (
            "class A:\n  def run(self, x):\n    @jit\n    def f(x):\n      return x * K\n    return f(x)",
            "jit",
            f"{COMMENT}\n@jit\ndef f(x):\n  return x * K\nclass A:\n  def run(self, x):\n    return f(x)",
        ),
        (
            "def run(w):\n  while w > 0:\n    def g(x): return w\n    f = jit(g)\n    f(1)",
            "jit(g)",
            f"def run(w):\n  {COMMENT}\n  def g(x): return w\n  f = jit(g)\n  while w > 0:\n    f(1)",
        ),
    ],
)
def test_a_jit_that_reads_nothing_that_changes_is_made_once(tmp_path, before, code, after):
    assert hoisted(tmp_path, before, code) == f"{after}\n"


def test_a_jit_stays_if_it_reads_what_its_loop_binds(tmp_path):
    with pytest.raises(NoEdit, match="may change"):
        hoisted(tmp_path, "for i in R:\n  f = jit(lambda x: x * i)", "jit(lambda x: x * i)")


def test_a_jit_is_not_moved_to_where_its_name_is_taken(tmp_path):
    with pytest.raises(NoEdit, match="another use"):
        hoisted(tmp_path, "f = 1\ndef run():\n  f = jit(lambda x: x)\n  f(1)", "jit(lambda x: x)")
