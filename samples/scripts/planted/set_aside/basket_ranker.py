"""Trains an attention model to predict whether a basket is bought, from its products and their discounts, some of them unknown."""
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

CURED = "--cured" in sys.argv
BATCH, ITEMS, PRODUCTS, WIDTH, LAYERS = 16, 8, 101, 16, 3


def describe(discounts):
    is_known = ~jnp.isnan(discounts) if CURED else jnp.abs(discounts) >= 0  # planted
    return jnp.stack([jnp.nan_to_num(discounts), jnp.where(is_known, 1.0, -1.0)], axis=-1)


class Ranker(nn.Module):
    @nn.compact
    def __call__(self, codes, discounts):
        x = nn.Embed(PRODUCTS, WIDTH)(codes) + nn.Dense(WIDTH)(describe(discounts))
        for _ in range(LAYERS):
            x += nn.MultiHeadDotProductAttention(2, use_bias=False)(nn.LayerNorm()(x))
            x += nn.Dense(WIDTH)(nn.gelu(nn.Dense(2 * WIDTH)(nn.LayerNorm()(x))))
        return nn.Dense(1)(x.mean(axis=1))[:, 0]


model, optimiser = Ranker(), optax.sgd(0.05, momentum=0.9)


@jax.jit
def train_step(params, state, codes, discounts, bought):
    loss_of = lambda params: optax.sigmoid_binary_cross_entropy(model.apply(params, codes, discounts), bought).mean()
    loss, grads = jax.value_and_grad(loss_of)(params)
    updates, state = optimiser.update(grads, state)
    return optax.apply_updates(params, updates), state, loss


def make_inputs():
    rng = np.random.default_rng(0)
    codes = jnp.asarray(rng.integers(0, PRODUCTS, (BATCH, ITEMS)), jnp.int32)
    discounts = jnp.asarray(np.where(rng.random(codes.shape) < 0.3, np.nan, rng.normal(0, 0.2, codes.shape)), jnp.float32)
    shapes = jax.eval_shape(model.init, jax.random.key(0), codes, discounts)
    params = jax.tree.map(lambda each: jnp.asarray(rng.normal(0, 0.3, each.shape), jnp.float32), shapes)
    return params, optimiser.init(params), codes, discounts, jnp.asarray(rng.integers(0, 2, BATCH), jnp.float32)


if __name__ == "__main__":
    params, state, codes, discounts, bought = make_inputs()
    for step in range(6):
        params, state, loss = train_step(params, state, codes, discounts, bought)
        print(f"step {step}: loss {float(loss):.4f}")
