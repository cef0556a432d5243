"""Under one jit, XLA takes longer to compile this than it does split into a few jits.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_compilation_cache", False)
SHAPE = (50000,)


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.integers(0, 300, (64, 300)), jnp.int32),
        jnp.asarray(rng.integers(0, 64, SHAPE), jnp.int32),
        jnp.asarray(np.full(SHAPE, 0), bool),
    )


@jax.jit
def part(kind, state, table):
    state_2 = jnp.stack([kind, jnp.where(state, kind + 300, kind)], axis=1)
    state_2 = lax.gather(table, state_2, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")
    state = jnp.stack([kind, jnp.where(state, state_2, state_2)], axis=1)
    return lax.gather(table, state, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")


@jax.jit
def part_2(state, kind, table, state_2):
    state = jnp.stack([kind, jnp.where(state < 0, state + 300, state)], axis=1)
    state = lax.gather(table, state, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")
    state = jnp.where(state < 0, state + 300, state)
    state_2 = jnp.stack([jnp.where(state_2, kind, kind), state], axis=1)
    state = lax.gather(table, state_2, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")
    return state, state < 0


@jax.jit
def part_3(state, state_2, kind, table, state_3):
    state = jnp.stack([kind, jnp.where(state_2, state + 300, state)], axis=1)
    state_2 = lax.gather(table, state, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")
    state = jnp.where(state_2 < 0, state_2 + 300, state_2)
    state_3 = jnp.stack([jnp.where(state_3, kind, kind), state], axis=1)
    state_2 = lax.gather(table, state_3, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
        mode="promise_in_bounds")
    return jnp.where(state_2 < 0, state_2 + 300, state_2)


def advance(table, kind, state):
    state_2, state_3 = part_2(part(kind, state, table), kind, table, state)
    return part_3(state_2, state_3, kind, table, state)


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
