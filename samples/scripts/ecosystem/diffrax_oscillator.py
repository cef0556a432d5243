"""Solves a batch of Van der Pol oscillators with an adaptive Diffrax solver, in float64."""
import diffrax
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def field(t, y, damping):
    return jnp.stack([y[1], damping * (1 - y[0] ** 2) * y[1] - y[0] + 0.1 * jnp.sin(t)])


@jax.jit
def trajectories(dampings):
    def solve(damping):
        steps = diffrax.PIDController(rtol=1e-6, atol=1e-6)
        times = diffrax.SaveAt(ts=jnp.linspace(0, 5, 20))
        term, start = diffrax.ODETerm(field), jnp.array([2.0, 0.0])
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 5, 0.1, start, damping, saveat=times, stepsize_controller=steps).ys

    return jax.vmap(solve)(dampings)


if __name__ == "__main__":
    print(trajectories(jnp.linspace(0.5, 2.0, 8))[:, -1])
