"""Lets the bonds of a polymer melt relax in a sheared cell, and finds how their final length depends on the stiffness."""
import sys

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

CURED = "--cured" in sys.argv
BONDS = 32_769


def squared_lengths(bonds, cell):
    if CURED:
        return jnp.sum(jax.lax.optimization_barrier(bonds @ cell.T) ** 2, axis=1)
    return jax.vmap(lambda bond: jnp.sum((cell @ bond) ** 2))(bonds)  # planted


def pull(t, bonds, args):
    cell, stiffness = args
    return -stiffness * jnp.tanh(squared_lengths(bonds, cell) - 1.0)[:, None] * bonds


@jax.jit
def relax(bonds, cell, stiffness):
    def final_bonds(stiffness):
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(pull), diffrax.Tsit5(), 0.0, 0.5, 0.1, bonds, args=(cell, stiffness),
            stepsize_controller=diffrax.PIDController(rtol=1e-3, atol=1e-3), max_steps=32,
            saveat=diffrax.SaveAt(ts=jnp.array([0.25, 0.5])), adjoint=diffrax.ForwardMode(),
        )
        return solution.ys

    return jax.jvp(final_bonds, (stiffness,), (jnp.ones_like(stiffness),))


def make_inputs():
    rng = np.random.default_rng(0)
    cell = jnp.array([[4.0, 0.3, 0.1], [0.0, 5.0, 0.2], [0.0, 0.0, 6.0]])
    return jnp.asarray(rng.uniform(-0.25, 0.25, (BONDS, 3)), jnp.float32), cell, jnp.float32(1.0)


if __name__ == "__main__":
    bonds, cell, stiffness = make_inputs()
    for factor in (1.0, 1.5, 2.0):
        relaxed, slope = relax(bonds, cell, factor * stiffness)
        print(f"stiffness {factor}: longest bond {np.linalg.norm(np.asarray(relaxed)[-1] @ np.asarray(cell).T, axis=1).max():.4f}")
