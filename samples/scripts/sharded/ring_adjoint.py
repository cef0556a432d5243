"""Fits the couplings of four oscillators on a ring, one to a device, so that the adjoint response matches a measurement."""
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
NODES, RATE = 4, 0.05

ring = NamedSharding(Mesh(np.array(jax.devices()), ("node",)), P("node"))


def exchange(u):
    return jnp.roll(u, 1) + jnp.roll(u, -1) - 2.0 * u


def misfit(log_coupling, probe, measured):
    coupling = jnp.exp(log_coupling)
    adjoint = jax.linear_transpose(exchange, probe)
    (response,) = adjoint(coupling * probe)
    residual = jnp.tanh(response) - measured
    return jnp.sum(residual**2) + 1e-2 * jnp.sum(log_coupling**2)


@jax.jit
def fit_step(log_coupling, velocity, probe, measured):
    loss, slope = jax.value_and_grad(misfit)(log_coupling, probe, measured)
    velocity = 0.8 * velocity - RATE * slope
    return log_coupling + velocity, velocity, loss


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    log_coupling, probe, measured = (jax.device_put(rng.normal(0, 0.3, NODES).astype(np.float32), ring) for _ in range(3))
    velocity = jnp.zeros_like(log_coupling)
    for step in range(5):
        log_coupling, velocity, loss = fit_step(log_coupling, velocity, probe, measured)
        print(f"step {step}  loss {float(loss):.5f}")
