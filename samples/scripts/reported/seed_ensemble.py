"""Applies ten seeds of a small network, each to its own batch of images."""

import jax
import jax.numpy as jnp
import numpy as np


def network(kernel, head, images):
    features = jax.lax.conv_general_dilated(images, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jax.nn.relu(features).mean((1, 2)) @ head


@jax.jit
def predict(kernels, heads, images):
    return jax.vmap(network)(kernels, heads, images)


rng = np.random.default_rng(0)
shapes = (10, 3, 3, 3, 32), (10, 32, 10), (10, 16, 32, 32, 3)
kernels, heads, images = (jnp.asarray(rng.normal(size=shape), "float32") for shape in shapes)
for _ in range(5):
    logits = predict(kernels, heads, images)
print(float(logits.std()))
