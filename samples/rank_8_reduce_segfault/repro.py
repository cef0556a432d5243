"""Under one jit, this ends in SIGSEGV while running. It works without the outer jit.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import signal
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(0, 1, (1, 3, 2, 2, 9, 9, 9)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (1, 3)), jnp.float32),
    )


@jax.jit
def mul(x, table):
    return lax.broadcast_in_dim(x, (1, 3, 2, 2, 9, 9, 9), (0, 1)) * table


def posterior_marginals(table, x):
    return jnp.sum(mul(x, table), axis=1)


slow = jax.jit(posterior_marginals)
fast = posterior_marginals  # without the outer jit


def run_side(side):
    inputs = make_inputs()
    print("starting", flush=True)
    jax.block_until_ready(side(*inputs))


def run_in_child(side):
    """Its exit status, which is None after two minutes, and what it printed."""
    code = f"import runpy; script = runpy.run_path({__file__!r}); script['run_side'](script[{side!r}])"
    try:
        child = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    except subprocess.TimeoutExpired as timeout:
        return None, (timeout.stdout or b"").decode(errors="replace")
    return child.returncode, (child.stdout + child.stderr).decode(errors="replace")


def main(inputs):
    run_side(fast)
    print("fast: works", flush=True)
    if not Path(globals().get("__file__", "")).is_file():  # as in a notebook: a child could not load this
        print("slow runs in this process. If it gets no further, that is the fault.", flush=True)
        run_side(slow)
        print("NOT REPRODUCED")
        return
    status, output = run_in_child("slow")
    print(output[:2000], "slow:", "hangs" if status is None else f"exit status {status}")
    if "starting" in output and status == -signal.SIGSEGV:
        print("REPRODUCED")
    else:
        print("NOT REPRODUCED" if status == 0 else "NOT TESTED: it ends in another way")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
