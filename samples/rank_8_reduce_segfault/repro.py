"""Under one jit, this crashes or hangs. It works without the outer jit.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(0.0, 1.0, (1, 1, 3, 2, 2, 9, 9, 9)), jnp.float32),
        jnp.asarray(rng.uniform(0.0001, 0.94, (1, 1, 3, 1, 1, 1, 1, 1)), jnp.float32),
    )


def posterior_marginals(table, likelihood):
    return jnp.sum(likelihood * table, axis=2)


slow = jax.jit(posterior_marginals)
fast = posterior_marginals  # without the outer jit


def main(inputs):
    import multiprocessing

    for side in ("fast", "slow"):  # each in a child, so that this process lives to tell
        child = multiprocessing.get_context("spawn").Process(target=run_side, args=(side,), daemon=True)
        child.start()
        child.join(120)
        print(f"{side}:", "hangs" if child.exitcode is None else f"exit status {child.exitcode}")
    print("NOT REPRODUCED" if child.exitcode == 0 else "REPRODUCED")


def run_side(side):
    jax.block_until_ready(globals()[side](*make_inputs()))


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
