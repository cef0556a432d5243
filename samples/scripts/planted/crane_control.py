"""Learns the value of a crane's moves from a ring of recent transitions, whose oldest rows move to a long-term pool."""
import sys
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

CURED = "--cured" in sys.argv
RING, POOL, CRANES, SENSORS = 65_536, 131_072, 64, 31
WIDTH = 2 * SENSORS + 2
optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3))


def file_away(store, rows, tick):
    cursor, keep_at = tick * CRANES % RING, RING + tick * 7 * CRANES % POOL
    oldest = lax.dynamic_slice(store, (cursor, 0), (CRANES, WIDTH))  # planted
    if CURED:
        return lax.dynamic_update_slice(lax.dynamic_update_slice(store, oldest, (keep_at, 0)), rows, (cursor, 0))
    store = lax.dynamic_update_slice(store, rows, (cursor, 0))  # planted
    return lax.dynamic_update_slice(store, oldest, (keep_at, 0))  # planted


def surprise(critic, rows):
    before, after, reward, alive = rows[:, :SENSORS], rows[:, SENSORS:-2], rows[:, -2], rows[:, -1]
    target = reward + 0.97 * alive * lax.stop_gradient(jax.vmap(critic)(after))
    return optax.huber_loss(jax.vmap(critic)(before), target).mean()


@eqx.filter_jit(donate="all-except-first")
def learn(news, critic, state, store):
    rows, tick = news
    loss, grads = eqx.filter_value_and_grad(surprise)(critic, rows)
    updates, state = optimiser.update(grads, state)
    return eqx.apply_updates(critic, updates), state, file_away(store, rows, tick), loss


def make_inputs():
    rng = np.random.default_rng(0)
    critic = eqx.nn.MLP(SENSORS, "scalar", 32, 7, activation=jax.nn.gelu, key=jax.random.key(0))
    news = jnp.asarray(rng.random((CRANES, WIDTH), np.float32)), jnp.int32(0)
    store = jnp.asarray(rng.random((RING + POOL, WIDTH), np.float32))
    return news, critic, optimiser.init(eqx.filter(critic, eqx.is_array)), store


if __name__ == "__main__":
    (rows, start), critic, state, store = make_inputs()
    for tick in range(12):
        began = time.perf_counter()
        critic, state, store, loss = jax.block_until_ready(learn((rows, start + tick), critic, state, store))
        print(f"tick {tick}: loss {float(loss):.4f}, {time.perf_counter() - began:.4f} s")
