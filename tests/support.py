"""Helpers that several test files share."""

import os
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from jax._src.lib import xla_client
from jax.extend.backend import get_backend, get_compile_options

from xlamin import compat
from xlamin.lift.script import lift
from xlamin.privacy.cleaning import cleaned
from xlamin.privacy.public import Public
from xlamin.program.comparison import Setup
from xlamin.program.parse import parse
from xlamin.program.text import to_stablehlo

# Each example compiles, and shrinking would do so for minutes. `make robustness` raises the count.
few = settings(max_examples=int(os.environ.get("XLAMIN_EXAMPLES", 3)), phases=[Phase.explicit, Phase.generate])
ROOT = Path(__file__).parents[1]
SCRIPTS, DATA = ROOT / "samples" / "scripts", Path(__file__).parent / "data"


def program_of(store, function, *args):
    traced = jax.jit(function).trace(*args)
    compat.mark_stages(traced)
    lowered = traced.lower()
    return parse(lowered.compiler_ir(), store, compat.main_arguments(lowered, args, {}))


def cleaned_program_of(store, function, *args):
    """As the search gets it."""
    program = program_of(store, function, *args)
    return cleaned(program, Public([program]))


def load(store, comparison):
    """The lifted script's globals, and its text under "source"."""
    source = lift(comparison, Setup(x64=jax.config.jax_enable_x64), store, None, in_place=True).source
    scope = {"__name__": "repro", "source": source}
    exec(source, scope)
    jax.config.update("jax_enable_x64", False)  # the script's setting must not outlast the test's own context
    return scope


def evaluate(program, arrays):
    """The Program's values from its StableHLO, with no lifting involved. `arrays` are by input variable."""
    devices = xla_client.DeviceList((jax.devices()[0],))
    executable = get_backend().compile_and_load(to_stablehlo(program), devices, get_compile_options(1, 1))
    return executable.execute([jax.device_put(arrays[each.var]) for each in program.inputs])


def assert_same(got, expected, tolerance=1e-4):
    got, expected = jax.tree.leaves(got), jax.tree.leaves(expected)
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in expected]
    for a, b in zip(got, expected):
        limit = 5e-2 if a.dtype.itemsize < 4 else tolerance
        limit *= jax.numpy.issubdtype(a.dtype, np.inexact)
        kind = complex if a.dtype.kind == "c" else float
        np.testing.assert_allclose(np.asarray(a).astype(kind), np.asarray(b).astype(kind), limit, limit)


def xlamin(*arguments, **options):
    command = [sys.executable, "-P", "-m", "xlamin", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def stand_in(device, memory=16 << 30):
    """Returns the variables that give a process and its children an accelerator which only one may hold.

    `device` is the path of a file, which gets a line for each process that was refused.
    """
    folders = filter(None, [str(Path(__file__).with_name("stand_in")), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(folders), "STAND_IN_DEVICE": str(device), "STAND_IN_BYTES": str(memory)}


def judge(bundle, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / "check_bundle.py", bundle, *map(str, arguments)]
    verdict = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr


def posted_bytes(bundle):
    """All of a bundle that is meant for posting."""
    with zipfile.ZipFile(bundle / "attachments.zip") as archive:
        parts = [*map(archive.read, archive.namelist()), " ".join(archive.namelist()).encode()]
    return b"\n".join([*parts, *((bundle / name).read_bytes() for name in ("issue.md", "new-issue-link.txt"))])


def library(name):
    """Skips the test if an optional library is missing, or cannot be imported beside this jax."""
    pytest.importorskip(name, exc_type=ImportError)


def write_script(path, body):
    header = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n"
    path.write_text(header + textwrap.dedent(body), encoding="utf-8")
    return path


@st.composite
def damaged(draw, text):
    """The text with a stretch cut out, repeated or overwritten."""
    start = draw(st.integers(0, len(text)))
    end = min(len(text), start + draw(st.sampled_from([0, 1, 2, 5, 40, len(text)])))
    middle = draw(st.sampled_from(["", text[start:end] * 2, "0", "-1", "null", "?"]) | st.text(max_size=4))
    return text[:start] + middle + text[end:]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
