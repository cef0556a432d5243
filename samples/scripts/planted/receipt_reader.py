"""Trains an attention model to tell a receipt's shop from its scan, leaving out the printer's header."""
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

CURED = "--cured" in sys.argv
BATCH, ROWS, COLUMNS, HEADER, SHOPS = 4, 40, 32, 8, 6
optimiser = optax.adam(1e-3)


def shrink(ink, scale):
    window = (scale, scale)
    if CURED:
        return lax.reduce_window(ink[HEADER:], 0.0, lax.add, window, window, "VALID") / scale**2
    return lax.reduce_window(ink, 0.0, lax.add, window, window, ((-HEADER, 0), (0, 0))) / scale**2  # planted


class Block(eqx.Module):
    norm: eqx.nn.LayerNorm
    attention: eqx.nn.MultiheadAttention
    mlp: eqx.nn.MLP

    def __init__(self, key):
        first, second = jax.random.split(key)
        self.norm = eqx.nn.LayerNorm(COLUMNS)
        self.attention = eqx.nn.MultiheadAttention(2, COLUMNS, key=first)
        self.mlp = eqx.nn.MLP(COLUMNS, COLUMNS, COLUMNS, 1, activation=jax.nn.gelu, key=second)

    def __call__(self, x):
        normed = jax.vmap(self.norm)(x)
        x = x + self.attention(normed, normed, normed)
        return x + jax.vmap(self.mlp)(x)


def shop_scores(blocks, scan):
    ink = -jnp.log(jnp.clip(scan, 0.02, 1.0))
    x = jnp.concatenate([shrink(ink, scale).reshape(-1, COLUMNS) for scale in (1, 2, 4)])
    for block in blocks:
        x = block(x)
    return x.mean(axis=0)[:SHOPS]


@eqx.filter_jit
def train_step(blocks, state, scans, shops):
    def loss_of(blocks):
        scores = jax.vmap(lambda scan: shop_scores(blocks, scan))(scans)
        return optax.softmax_cross_entropy_with_integer_labels(scores, shops).mean()

    loss, grads = eqx.filter_value_and_grad(loss_of)(blocks)
    updates, state = optimiser.update(grads, state)
    return eqx.apply_updates(blocks, updates), state, loss


def make_inputs():
    rng = np.random.default_rng(0)
    blocks = [Block(key) for key in jax.random.split(jax.random.key(0), 3)]
    scans = jnp.asarray(rng.beta(8, 2, (BATCH, ROWS, COLUMNS)), jnp.float32)
    return blocks, optimiser.init(eqx.filter(blocks, eqx.is_array)), scans, jnp.asarray(rng.integers(0, SHOPS, BATCH))


if __name__ == "__main__":
    blocks, state, scans, shops = make_inputs()
    for step in range(5):
        blocks, state, loss = train_step(blocks, state, scans, shops)
        print(f"step {step}: loss {float(loss):.4f}")
