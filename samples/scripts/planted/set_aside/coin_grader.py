"""Trains a network to grade the wear of coins, on photographs that are blurred and turned at random."""
import sys
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.ndimage import map_coordinates

CURED = "--cured" in sys.argv
BATCH, SIZE, RADIUS, GRADES = 8, 128, 3, 7
optimiser = optax.adam(1e-3, eps=1e-5)


def blur(photo, sigma):
    taps = jax.nn.softmax(-0.5 * (jnp.arange(-RADIUS, RADIUS + 1) / sigma) ** 2)
    tall = jnp.pad(photo, ((RADIUS, RADIUS), (0, 0), (0, 0)), "edge")
    photo = sum(taps[i] * tall[i : i + SIZE] for i in range(2 * RADIUS + 1))
    wide = jnp.pad(photo, ((0, 0), (RADIUS, RADIUS), (0, 0)), "edge")
    return sum(taps[i] * wide[:, i : i + SIZE] for i in range(2 * RADIUS + 1))  # planted


def augment(photo, draw):
    photo = jnp.clip((blur(photo, 1.2 + 0.8 * draw[0]) - 0.5) * (1 + 0.3 * draw[1]) + 0.5, 0.0, 1.0)  # planted
    if CURED:
        photo = jax.lax.optimization_barrier(photo)
    rows, cols, channels = jnp.meshgrid(*(jnp.arange(n, dtype=jnp.float32) for n in photo.shape), indexing="ij")
    centre, cos, sin = (SIZE - 1) / 2, jnp.cos(3 * draw[2]), jnp.sin(3 * draw[2])
    y, x = rows - centre, cols - centre
    sources = [centre + cos * y + sin * x, centre - sin * y + cos * x, channels]
    return map_coordinates(photo, sources, order=1, mode="nearest")  # planted


@eqx.filter_jit
def train_step(network, state, photos, grades, key):
    seen = jax.vmap(augment)(photos, jax.random.uniform(key, (BATCH, 3), minval=-1, maxval=1))
    features = seen.reshape(BATCH, SIZE, -1) @ jnp.hanning(3 * SIZE) / SIZE

    def loss_of(network):
        return optax.softmax_cross_entropy_with_integer_labels(jax.vmap(network)(features), grades).mean()

    loss, grads = eqx.filter_value_and_grad(loss_of)(network)
    updates, state = optimiser.update(grads, state)
    return eqx.apply_updates(network, updates), state, loss


def make_inputs():
    rng = np.random.default_rng(0)
    network = eqx.nn.MLP(SIZE, GRADES, 32, 4, activation=jax.nn.gelu, key=jax.random.key(0))
    photos, grades = jnp.asarray(rng.random((BATCH, SIZE, SIZE, 3)), jnp.float32), jnp.asarray(rng.integers(0, GRADES, BATCH))
    return network, optimiser.init(eqx.filter(network, eqx.is_array)), photos, grades, jax.random.key(1)


if __name__ == "__main__":
    network, state, photos, grades, key = make_inputs()
    for step, key in enumerate(jax.random.split(key, 8)):
        began = time.perf_counter()
        network, state, loss = train_step(network, state, photos, grades, key)
        print(f"step {step}: loss {float(loss):.4f}, {time.perf_counter() - began:.3f} s")
