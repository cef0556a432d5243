"""An edit to a jit is made only where the source shows it to be right for every use, in any of the user's files."""

from dataclasses import replace

import pytest
from test_fix_edits import added, jitted_at, patch_of, saved

from xlamin.baselines.donated import Donated
from xlamin.baselines.option import Option
from xlamin.capture.recording import Replaced
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import hoisting
from xlamin.fix.patch import Patch

HEADER = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nf = jax.jit(g, donate_argnums=2)\n"
LOOP = "for i in R:\n  s, y = f(s, i)\n"


def jit_in(folder, body, **others):
    for name, text in others.items():
        saved(folder, text, f"{name}.py")
    return jitted_at(saved(folder, HEADER + body), "jax.jit(g, donate_argnums=2)", replaced=[Replaced(7, 0, "state")])


@pytest.mark.parametrize(
    "body",
    [
        f"s = jnp.zeros(3)\n{LOOP}kept = s",
        f"s = {{'a': jnp.ones(3), 'b': [jnp.zeros(2) + 1]}}\n{LOOP}  print(float(jnp.abs(s['a']).sum()))",
        "def new(): return jnp.asarray(np.ones(3))\n"
        "def main():\n  s = new()\n  s = jax.block_until_ready(f(s, 0))\n  return s",
    ],
)
def test_an_argument_that_nothing_else_can_reach_is_donated(tmp_path, body):
    assert added(patch_of(Donated(at=(7,)), jit_in(tmp_path, body)))[-1] == "f = jax.jit(g, donate_argnums=(2, 0))"


@pytest.mark.parametrize(
    "body",
    [
        "s = jnp.zeros(3)\nfor i in R:\n  old = s\n  s, y = f(s, i)\n  if rare:\n    s = old",
        "s = jnp.zeros(3)\nfor i in R:\n  new = f(s, i)\n  if better:\n    s = new",
        f"s = jnp.zeros(3)\n{LOOP}  history.append(s)",
        f"s = jnp.zeros(3)\n{LOOP}  if y:\n    best = s['a']",
        f"first = s = jnp.zeros(3)\n{LOOP}",
        f"first = jnp.zeros(3)\ns = jnp.asarray(first)\n{LOOP}",
        f"z = jnp.zeros(3)\ns = (z, z)\n{LOOP}",
        f"s = jnp.zeros(3)\ndef keep(): return s\n{LOOP}",
        "s = jnp.zeros(3)\ns = f(s, s)",
        "def train(s):\n  s = f(s, 0)\n  return s",
        "self.s = f(self.s, 0)",
        f"s = jnp.zeros(3)\n{LOOP}benchmark(f)",
        "s = jnp.zeros(3)\ntry:\n  s = f(s, 0)\nfinally:\n  np.save('s', s)",
    ],
)
def test_an_argument_that_another_name_may_reach_is_not_donated(tmp_path, body):
    with pytest.raises(NoEdit, match=r"model\.py:\d"):
        patch_of(Donated(at=(7,)), jit_in(tmp_path, body))


def test_a_call_in_another_file_counts_only_if_that_file_imports_the_function(tmp_path):
    body, reading = f"s = jnp.zeros(3)\n{LOOP}", "t = step(s, 0)\nprint(s)\n"
    assert patch_of(Donated(at=(7,)), jit_in(tmp_path, body, unrelated=f"step = f = abs\n{reading}"))
    with pytest.raises(NoEdit, match=r"evaluate\.py:2"):
        patch_of(Donated(at=(7,)), jit_in(tmp_path, body, evaluate=f"from model import f as step\n{reading}"))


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


COMMENT = "# Without making the jit once, it is slow."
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


@pytest.mark.parametrize(
    ("reads", "before", "within"),
    [
        ("i", "", ""),
        ("K", "", "K = 3"),
        ("K", "", "K[0] = 3"),
        ("K", "", "K.append(3)"),
        ("K", "alias = K", "alias[0] = 3"),
        ("K", "", "update(K)"),
        ("loss()", "p = 5\ndef loss(): return p", "if i == 25: p /= 10"),
        ("gradient()", "p = 5\ndef loss(): return p\ngradient = grad(loss)", "p = 1"),
        ("p", "p = 5\ndef anneal():\n  global p\n  p /= 10", "anneal()"),
        ("rng.normal()", "import numpy as np\nrng = np.random.default_rng()", ""),
        ("time.time()", "import time", ""),
        ("settings.penalty", "import settings", "settings.penalty = 1"),
        ("settings.loss()", "import settings", "settings.anneal()"),
    ],
)
def test_a_jit_stays_if_anything_that_it_reads_may_change(tmp_path, reads, before, within):
    saved(
        tmp_path,
        "penalty = 5\ndef loss(): return penalty\ndef anneal():\n  global penalty\n  penalty = 1",
        "settings.py",
    )
    code = f"jit(lambda x: x * {reads})"
    with pytest.raises(NoEdit, match="may change"):
        hoisted(tmp_path, f"{before}\nfor i in R:\n  f = {code}\n  {within or 'f(1)'}", code)


def test_a_jit_is_not_moved_to_where_its_name_is_taken(tmp_path):
    with pytest.raises(NoEdit, match="another use"):
        hoisted(tmp_path, "f = 1\ndef run():\n  f = jit(lambda x: x)\n  f(1)", "jit(lambda x: x)")
