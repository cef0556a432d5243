"""Trains an attention model to predict the heat flowing between four buoys on a ring, with one buoy to a device."""
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 4)
CURED = "--cured" in sys.argv
BUOYS, HOURS, SENSORS = 4, 24, 16
optimiser = optax.adam(1e-3)


def exchange(heat):
    return jnp.roll(heat, 1) + jnp.roll(heat, -1) - 2.0 * heat  # planted


def inflow(heat):
    if CURED:
        return exchange(heat)  # The exchange is symmetric, so it is its own transpose.
    return jax.linear_transpose(exchange, heat)(heat)[0]  # planted


class Block(eqx.Module):
    norm: eqx.nn.LayerNorm
    attention: eqx.nn.MultiheadAttention
    mlp: eqx.nn.MLP

    def __init__(self, key):
        first, second = jax.random.split(key)
        self.norm = eqx.nn.LayerNorm(SENSORS)
        self.attention = eqx.nn.MultiheadAttention(2, SENSORS, key=first)
        self.mlp = eqx.nn.MLP(SENSORS, SENSORS, SENSORS, 1, activation=jax.nn.gelu, key=second)

    def __call__(self, x):
        normed = jax.vmap(self.norm)(x)
        x = x + self.attention(normed, normed, normed)
        return x + jax.vmap(self.mlp)(x)


def heat_of(blocks, readings):
    for block in blocks:
        readings = block(readings)
    return readings.mean()


@eqx.filter_jit
def train_step(blocks, state, readings, measured):
    def loss_of(blocks):
        heat = jax.vmap(lambda each: heat_of(blocks, each))(readings)
        return jnp.sum((jnp.tanh(inflow(heat)) - measured) ** 2)

    loss, grads = eqx.filter_value_and_grad(loss_of)(blocks)
    updates, state = optimiser.update(grads, state)
    return eqx.apply_updates(blocks, updates), state, loss


def make_inputs():
    rng = np.random.default_rng(0)
    ring = NamedSharding(Mesh(np.array(jax.devices()), ("buoy",)), PartitionSpec("buoy"))
    blocks = [Block(key) for key in jax.random.split(jax.random.key(0), 3)]
    data = [jax.device_put(rng.normal(0, 0.5, shape).astype(np.float32), ring) for shape in ((BUOYS, HOURS, SENSORS), BUOYS)]
    return blocks, optimiser.init(eqx.filter(blocks, eqx.is_array)), *data


if __name__ == "__main__":
    blocks, state, readings, measured = make_inputs()
    for step in range(5):
        blocks, state, loss = train_step(blocks, state, readings, measured)
        print(f"step {step}: loss {float(loss):.4f}")
