"""Fits how much to value returned books, by replaying a day of pushing them onto shelves, with quasi-Newton solvers."""
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx
from jax import lax

CURED = "--cured" in sys.argv
SHELVES, DEPTH, BOOKS, FEATURES = 100, 400, 500, 8


def push(shelves, book):
    value, shelf, slot = book
    behind = lax.dynamic_slice(shelves, (shelf, slot), (1, DEPTH))  # planted
    if CURED:
        return lax.dynamic_update_slice(shelves, jnp.concatenate([value[None, None], behind], axis=1), (shelf, slot)), None
    shelves = lax.dynamic_update_slice(shelves, behind, (shelf, slot + 1))  # planted
    return shelves.at[shelf, slot].set(value), None  # planted


def cost(weights, args):
    shelves, features, shelf, slot = args
    shelves, _ = lax.scan(push, shelves, (jax.nn.softplus(features @ weights), shelf, slot))
    reach = jnp.exp(-jnp.arange(shelves.shape[1]) / 100.0)
    return jnp.mean((shelves @ reach - 55.0) ** 2) + 0.1 * jnp.sum(weights**2)


@jax.jit
def fit(weights, *day):
    for solver in optx.NonlinearCG(1e-5, 1e-5), optx.LBFGS(1e-5, 1e-5, history_length=3), optx.BFGS(1e-5, 1e-5):
        solution = optx.minimise(cost, solver, weights, day, max_steps=3, throw=False)
        weights = solution.value
    return weights, solution.state.f_info.f


def make_inputs():
    rng = np.random.default_rng(0)
    shelves, features = rng.random((SHELVES, 2 * DEPTH + 2)), rng.normal(size=(BOOKS, FEATURES))
    places = rng.integers(0, SHELVES, BOOKS), rng.integers(0, DEPTH, BOOKS)
    return tuple(map(jnp.asarray, (rng.normal(0, 0.3, FEATURES), shelves, features, *places)))


if __name__ == "__main__":
    weights, *day = make_inputs()
    for attempt in range(5):
        began = time.perf_counter()
        weights, loss = fit(weights, *day)
        print(f"round {attempt}: cost {float(loss):.3f}, {time.perf_counter() - began:.3f} s")
