"""Under one jit, XLA takes longer to compile this than it does with its captured arrays passed as arguments.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_compilation_cache", False)

rng = np.random.default_rng(1)
TABLE = jnp.asarray(rng.uniform(1, 2, (2500, 100)), jnp.float32)
TABLE_2 = jnp.asarray(rng.uniform(1, 2, (50, 100)), jnp.float32)


def make_inputs():
    return ()


def sensitivities(table, table_2):
    return lax.dot_general(table, table_2, (((1,), (1,)), ((), ())))


slow = jax.jit(partial(sensitivities, TABLE, TABLE_2))
fast = partial(jax.jit(sensitivities), TABLE, TABLE_2)  # with its captured arrays passed as arguments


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
