"""Integrates the Gray-Scott reaction and diffusion equations with diffrax."""
import diffrax
import jax
import jax.numpy as jnp


def laplacian(field):
    return sum(jnp.roll(field, shift, axis) for shift in (-1, 1) for axis in (0, 1)) - 4 * field


def rates(time, fields, args):
    u, v = fields
    return 0.16 * laplacian(u) - u * v * v + 0.035 * (1 - u), 0.08 * laplacian(v) + u * v * v - 0.1 * v


@jax.jit
def evolve(fields):
    return diffrax.diffeqsolve(diffrax.ODETerm(rates), diffrax.Heun(), 0, 50, 1.0, fields).ys


if __name__ == "__main__":
    v = 0.25 * jax.random.uniform(jax.random.key(0), (256, 256))
    fields = 1 - 2 * v, v
    for _ in range(3):
        fields = tuple(field[0] for field in evolve(fields))
    print(fields[1].mean())
