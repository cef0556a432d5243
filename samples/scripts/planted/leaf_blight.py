"""Trains a small vision transformer on a frozen convolutional stem to grade blight on photographs of leaves."""
import sys
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

CURED = "--cured" in sys.argv
BATCH, SIDE, STEM, WIDTH, LAYERS, GRADES = 4, 64, 128, 32, 7, 5


def local_mix(x, taps):
    if CURED:
        padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        return lax.optimization_barrier(sum(padded[:, i : i + SIDE, j : j + SIDE] * taps[i, j, 0] for i in range(3) for j in range(3)))
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, taps, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=STEM)  # planted


class Grader(nn.Module):
    @nn.compact
    def __call__(self, photos):
        x = nn.Dense(STEM)(photos)
        x = nn.relu(local_mix(x, self.param("taps", nn.initializers.normal(0.3), (3, 3, 1, STEM))))
        patches = lax.stop_gradient(x.reshape(BATCH, 16, -1, STEM).mean(axis=2))
        x = nn.Dense(WIDTH)(patches)
        for _ in range(LAYERS):
            x += nn.MultiHeadDotProductAttention(2, use_bias=False)(nn.LayerNorm()(x))
            x += nn.Dense(WIDTH)(nn.gelu(nn.Dense(2 * WIDTH)(nn.LayerNorm()(x))))
        return nn.Dense(GRADES)(x.mean(axis=1))


model, optimiser = Grader(), optax.adamw(1e-3, eps=1e-5)


@jax.jit
def train_step(params, state, photos, grades):
    def loss_of(params):
        return optax.softmax_cross_entropy_with_integer_labels(model.apply(params, photos), grades).mean()

    loss, grads = jax.value_and_grad(loss_of)(params)
    updates, state = optimiser.update(grads, state, params)
    return optax.apply_updates(params, updates), state, loss


def make_inputs():
    rng = np.random.default_rng(0)
    photos = jnp.asarray(rng.random((BATCH, SIDE, SIDE, 3)), jnp.float32)
    shapes = jax.eval_shape(model.init, jax.random.key(0), photos)
    params = jax.tree.map(lambda each: jnp.asarray(rng.normal(0, 0.2, each.shape), jnp.float32), shapes)
    return params, optimiser.init(params), photos, jnp.asarray(rng.integers(0, GRADES, BATCH))


if __name__ == "__main__":
    params, state, photos, grades = make_inputs()
    for step in range(8):
        began = time.perf_counter()
        params, state, loss = train_step(params, state, photos, grades)
        print(f"step {step}: loss {float(loss):.4f}, {time.perf_counter() - began:.3f} s")
