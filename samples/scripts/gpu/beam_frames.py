"""Steps a beam of particles through a magnetic field, and logs how each one's own axes lie along the pipe."""
import jax
import jax.numpy as jnp
import numpy as np

BEAMS, PARTICLES, DT = 1, 100, 0.01


def frames(velocity, field):
    forward = velocity / jnp.sqrt(jnp.sum(velocity * velocity, axis=-1, keepdims=True))
    side = jnp.cross(forward, field)
    return jnp.stack([side, forward, field], axis=-1)


@jax.jit
def advance(position, velocity, field):
    velocity = velocity + DT * jnp.cross(velocity, field)
    return position + DT * velocity, velocity


@jax.jit
def log_rows(position, velocity, field):
    along = jnp.sum(velocity * field, axis=-1)
    rows = jnp.concatenate([frames(velocity, field)[..., 0, :], along[..., None]], axis=-1)
    return rows, jnp.sqrt(jnp.mean(jnp.square(position - position.mean(axis=1, keepdims=True))))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    position, velocity, field = (jnp.asarray(rng.normal(size=(BEAMS, PARTICLES, 3)), jnp.float32) for _ in range(3))
    for _ in range(3):
        position, velocity = advance(position, velocity, field)
        rows, spread = log_rows(position, velocity, field)
        print(f"spread {float(spread):.3f}, first particle {rows[0, 0]}")
