"""Holds the programs that `mutation.py` edits. Each takes a matrix x of 48 by 16, and weights w of 16 by 16."""

import jax
import jax.numpy as jnp
from jax import lax


def layer_norm(x, w):
    centred = x - jnp.mean(x, axis=1, keepdims=True)
    return centred / jnp.sqrt(jnp.mean(centred**2, axis=1, keepdims=True) + 1e-5) * w[0] + w[1]


def attention(x, w):
    scores = (x @ w) @ x.T / 4.0
    weights = jnp.exp(scores - jnp.max(scores, axis=1, keepdims=True))
    return x + weights @ x / jnp.sum(weights, axis=1, keepdims=True)


def descent_step(x, w):
    slope = jax.grad(lambda w: jnp.mean((jnp.tanh(x @ w) - x) ** 2))(w)
    return w - 0.01 * (slope + 1e-3 * w)


def adam_step(x, w):
    slope = x.T @ (x @ w - x) / 48.0
    mean, square = 0.9 * w + 0.1 * slope, 0.999 * w**2 + 0.001 * slope**2
    return w - 1e-3 * mean / (jnp.sqrt(square) + 1e-8), mean, square


def recurrent(x, w):
    def step(state, row):
        state = 0.8 * state + jnp.tanh(row + state @ w / 3.0)
        return state, jnp.sum(state**2)

    return lax.scan(step, w[0], x)


def diffusion(x, w):
    def step(_, u):
        around = jnp.roll(u, 1, axis=0) + jnp.roll(u, -1, axis=0) + jnp.roll(u, 1, axis=1) - 3.0 * u
        return u + around / 7.0 - 0.01 * u**2

    return lax.fori_loop(0, 20, step, x * w[0])


def gravity(x, w):
    apart = x[:, None, :3] - x[None, :, :3]
    return jnp.sum(apart / (jnp.sum(apart**2, axis=2, keepdims=True) + 0.1) ** 1.5, axis=1) - w[0, :3]


def cluster_centres(x, w):
    squares = jnp.sum((x[:, None] - w[None]) ** 2, axis=2)
    members = jax.nn.one_hot(jnp.argmin(squares, axis=1), 16)
    return (members.T @ x + w) / (jnp.sum(members, axis=0)[:, None] + 1.0)


def gaussian_process(x, w):
    kernel = jnp.exp(-jnp.sum((x[:, None] - x[None]) ** 2, axis=2) / 30.0) + 0.1 * jnp.eye(48)
    factor = jnp.linalg.cholesky(kernel)
    whitened = jax.scipy.linalg.solve_triangular(factor, x @ w[0], lower=True)
    return 0.5 * jnp.sum(whitened**2) + jnp.sum(jnp.log(jnp.diag(factor)))


def ridge(x, w):
    return jnp.linalg.solve(x.T @ x + 0.5 * jnp.eye(16), x.T @ (x @ w - jnp.mean(x, axis=0)))


def cross_entropy(x, w):
    logits = x @ w / 0.7
    logits = logits - jnp.log(jnp.sum(jnp.exp(logits), axis=1, keepdims=True))
    return -jnp.mean(0.9 * logits[:, 0] + 0.1 * jnp.mean(logits, axis=1))


def spectrum(x, w):
    power = jnp.abs(jnp.fft.rfft((x - jnp.mean(x, axis=0)) @ w, axis=0)[1:]) ** 2
    return jnp.log(power / 48.0 + 0.01)


def shortfall(x, w):
    losses = jnp.exp(-(x @ w) / 10.0) - 1.0
    return jnp.mean(jnp.sort(losses, axis=0)[-8:], axis=0) + 0.05 * jnp.sum(w**2, axis=0)


def returns(x, w):
    def back(later, reward):
        value = reward + 0.97 * later
        return value, value

    values = lax.scan(back, w[0], x, reverse=True)[1]
    return (values - jnp.mean(values, axis=0)) / 2.5


def convolution(x, w):
    image = lax.conv(x[None, None], w[None, None, :3, :3], (1, 1), "SAME")[0, 0]
    return jnp.mean(jax.nn.relu(image - 0.1) ** 2, axis=0) + jnp.max(x, axis=0)


def oscillators(x, w):
    def step(state, _):
        place, speed = state
        speed = speed - 0.05 * (jnp.sin(place) + place @ w / 9.0 + 0.02 * speed)
        return (place + 0.05 * speed, speed), None

    return lax.scan(step, (x, x**2), length=30)[0]


def binned(x, w):
    bins = jnp.clip(jnp.floor(x[:, 0] * 3.0 + 4.0).astype(int), 0, 7)
    return jax.ops.segment_sum(jnp.exp(x / 3.0) - w[0], bins, 8) / 6.0


def divergence(x, w):
    mean, log_variance = x @ w, jnp.tanh(x @ w.T)
    return 0.5 * jnp.mean(jnp.sum(jnp.exp(log_variance) + mean**2 - 1.0 - log_variance, axis=1))


def moving_average(x, w):
    totals = jnp.cumsum(x * w[0] + w[1], axis=0)
    return (totals[5:] - totals[:-5]) / 5.0


def noisy_layer(x, w):
    is_kept = jax.random.bernoulli(jax.random.key(0), jnp.float32(0.8), x.shape)
    hidden = jnp.tanh(jnp.where(is_kept, x / 0.8, 0.0) @ w)
    return hidden - jnp.mean(hidden, axis=0) + x
