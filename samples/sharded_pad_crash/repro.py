"""Under one jit, this ends in an internal error while compiling. It works on one device.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)  # simulated: they share this machine's cores


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jax.device_put(jnp.asarray(rng.uniform(0, 1, (4,)), jnp.float32),
            jax.NamedSharding(MESH, jax.P("x"))),
        jnp.asarray(rng.uniform(0, 1, (1,)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (3,)), jnp.float32),
    )


def fit_step(log_coupling, x, x_2):
    joined = jnp.concatenate([x, lax.pad(log_coupling, np.float32(0.0), [(0, -1, 0)])])
    joined_2 = jnp.concatenate([x_2, lax.pad(log_coupling, np.float32(0.0), [(0, -3, 0)])])
    return joined, joined_2


MESH = jax.sharding.Mesh(np.reshape(jax.devices()[:4], (4,)), ("x",))


slow = jax.jit(fit_step)
without_sharding = jax.jit(fit_step)


def fast(*inputs):  # on one device
    return without_sharding(*jax.device_put(inputs, jax.devices()[0]))


def run_side(side):
    inputs = make_inputs()
    print("starting", flush=True)
    jax.block_until_ready(side(*inputs))


def main(inputs):
    run_side(fast)
    print("fast: works", flush=True)
    try:
        run_side(slow)
    except Exception as error:
        print("slow:", error)
        print("REPRODUCED" if 'INTERNAL: during context [hlo verifier]: Expected instruction to have shape equal to' in str(error) else "NOT TESTED: this is another error")
    else:
        print("NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    print("on 4 simulated devices", flush=True)
    main(make_inputs())
