"""Samples the traffic entering a roundabout from counts at its four arms with NUTS, with one arm to a device."""
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 4)  # Importing BlackJAX starts the backend, which fixes the devices.
import blackjax  # noqa: E402

CURED = "--cured" in sys.argv
ARMS = 4


def gather_from_neighbours(flow):
    return 0.6 * jnp.roll(flow, 1) + 0.4 * jnp.roll(flow, -1)  # planted


def log_density(log_entering, share, counted):
    entering = share * jnp.exp(log_entering)
    if CURED:
        leaving = 0.6 * jnp.roll(entering, -1) + 0.4 * jnp.roll(entering, 1)
    else:
        (leaving,) = jax.linear_transpose(gather_from_neighbours, entering)(entering)  # planted
    return -8 * jnp.sum((leaving - counted) ** 2) - 0.5 * jnp.sum(log_entering**2)


@jax.jit
def advance(key, position, share, counted):
    sampler = blackjax.nuts(lambda each: log_density(each, share, counted), 0.1, jnp.ones(ARMS), max_num_doublings=2)
    state, info = sampler.step(key, sampler.init(position))
    return state.position, info.acceptance_rate


def make_inputs():
    rng = np.random.default_rng(0)
    ring = NamedSharding(Mesh(np.array(jax.devices()), ("arm",)), PartitionSpec("arm"))
    return jax.random.key(0), *(jax.device_put(rng.uniform(0.3, 0.9, ARMS).astype(np.float32), ring) for _ in range(3))


if __name__ == "__main__":
    key, position, share, counted = make_inputs()
    for draw, key in enumerate(jax.random.split(key, 4)):
        position, accepted = advance(key, position, share, counted)
        print(f"draw {draw}: {position}, accepted {float(accepted):.2f}")
