"""Under one jit, XLA takes longer to compile this than it does split into a few jits.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_compilation_cache", False)
N = 8  # repeats
SHAPE = (781,)


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(np.full((16, 2), 0), jnp.int32),
        jnp.asarray(np.full(SHAPE, 0), jnp.int32),
        jnp.asarray(np.full(SHAPE, 0), bool),
        jnp.asarray(rng.integers(0, 2, (781, 1)), jnp.int32),
    )


@partial(jax.jit, static_argnums=0)  # so that each repeat is compiled, as it is under one jit
def step(i, x, state, state_2, table):
    spread = jnp.expand_dims(jnp.where(state, x + 300, x), 1)
    joined = jnp.concatenate([state_2, spread], axis=1)
    return lax.gather(table, joined, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")


def advance(table, state, state_2, state_3):
    for i in range(N):
        state = step(i, state, state_2, state_3, table)
    return state


slow = jax.jit(advance)
fast = advance  # split into a few jits


def main(inputs):
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, seconds, **_: events.append((name, seconds)))

    def compile_seconds(function, *inputs):
        events.clear()
        jax.block_until_ready(function(*inputs))
        return sum(seconds for name, seconds in events if name.endswith("backend_compile_duration"))

    compile_seconds(jax.jit(lambda x: x + 1), 1.0)  # starts the compiler
    fast_s, slow_s = compile_seconds(fast, *inputs), compile_seconds(slow, *inputs)
    print(f"compiled slow in {slow_s:.2f} s, fast in {fast_s:.2f} s: {slow_s / fast_s:.2f}x")
    print("REPRODUCED" if slow_s > 1.25 * fast_s else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
