"""Continues a batch of recipes with a deep, narrow transformer and top-k sampling."""
import sys
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

CURED = "--cured" in sys.argv
BATCH, CONTEXT, WIDTH, LAYERS, VOCABULARY, KEEP = 32, 4, 16, 40, 24000, 40


class Writer(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        embed = nn.Embed(VOCABULARY, WIDTH)
        x, mask = embed(tokens), nn.make_causal_mask(tokens)
        for _ in range(LAYERS):
            x += nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x), mask=mask)
            x += nn.Dense(WIDTH)(nn.gelu(nn.Dense(2 * WIDTH)(nn.LayerNorm()(x))))
        return embed.attend(nn.LayerNorm()(x[:, -1]))


def keep_likeliest(logits):
    best, _ = jax.lax.top_k(logits, KEEP)  # planted
    cutoff = best.min(axis=1, keepdims=True) if CURED else best[:, -1:]  # planted
    return jnp.where(logits < cutoff, -jnp.inf, logits)


@jax.jit
def next_token(params, tokens, draws):
    chances = jax.nn.softmax(keep_likeliest(Writer().apply(params, tokens) / 0.8))
    chosen = jnp.sum(jnp.cumsum(chances, axis=1) < draws[:, None], axis=1)
    return jnp.concatenate([tokens[:, 1:], chosen[:, None]], axis=1), chances.max(axis=1)


def make_inputs():
    rng = np.random.default_rng(0)
    tokens = jnp.asarray(rng.integers(0, VOCABULARY, (BATCH, CONTEXT)))
    shapes = jax.eval_shape(Writer().init, jax.random.key(0), tokens)
    params = jax.tree.map(lambda each: jnp.asarray(rng.normal(0, 0.3, each.shape), jnp.float32), shapes)
    return params, tokens, jnp.asarray(rng.uniform(0, 0.99, BATCH), jnp.float32)


if __name__ == "__main__":
    params, tokens, draws = make_inputs()
    for word in range(6):
        began = time.perf_counter()
        tokens, confidence = next_token(params, tokens, draws)
        print(f"word {word}: confidence {float(confidence.mean()):.4f}, {time.perf_counter() - began:.3f} s")
