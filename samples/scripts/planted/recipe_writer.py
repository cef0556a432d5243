"""Scores padded recipes with a transformer whose last layer is a mixture of experts, some closed to each word."""
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

CURED = "--cured" in sys.argv
BATCH, CONTEXT, WIDTH, LAYERS, VOCABULARY, EXPERTS = 8, 12, 16, 40, 500, 64


def gates_of(scores, allowed):
    logits = (scores - 1e9 * (1.0 - allowed)) / 0.07  # planted
    if CURED:
        logits = jnp.where(allowed, scores / 0.07, -1e9)
    return jnp.exp(logits - jax.nn.logsumexp(logits, axis=-1, keepdims=True))  # planted


class Writer(nn.Module):
    @nn.compact
    def __call__(self, tokens, is_open):
        x, mask = nn.Embed(VOCABULARY, WIDTH)(tokens), nn.make_causal_mask(tokens)
        for _ in range(LAYERS):
            x += nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x), mask=mask)
            x += nn.Dense(WIDTH)(nn.gelu(nn.Dense(2 * WIDTH)(nn.LayerNorm()(x))))
        x, is_word = nn.LayerNorm()(x), (tokens > 0)[..., None]
        gates = gates_of(nn.Dense(EXPERTS)(x), is_open & is_word) * is_word
        return jnp.einsum("bte,bted->bd", gates, nn.DenseGeneral((EXPERTS, WIDTH))(x))


@jax.jit
def score(params, tokens, is_open):
    return Writer().apply(params, tokens, is_open)


def make_inputs():
    rng = np.random.default_rng(0)
    lengths = rng.integers(6, CONTEXT, (BATCH, 1))
    tokens = jnp.asarray(rng.integers(1, VOCABULARY, (BATCH, CONTEXT)) * (np.arange(CONTEXT) < lengths))
    is_open = jnp.asarray(rng.random((BATCH, CONTEXT, EXPERTS)) < 0.8)
    shapes = jax.eval_shape(Writer().init, jax.random.key(0), tokens, is_open)
    params = jax.tree.map(lambda each: jnp.asarray(rng.normal(0, 0.2, each.shape), jnp.float32), shapes)
    return params, tokens, is_open


if __name__ == "__main__":
    params, tokens, is_open = make_inputs()
    for shift in range(4):
        print(f"shift {shift}: mean score {float(score(params, tokens, jnp.roll(is_open, shift, -1)).mean()):.4f}")
