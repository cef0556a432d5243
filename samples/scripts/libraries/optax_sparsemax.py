"""Takes projected gradient steps on many portfolios at once, with optax."""
import jax
import jax.numpy as jnp
import optax

optimizer = optax.sgd(0.1)


@jax.jit
def rebalance(weights, state, returns):
    gradient = jax.grad(lambda weights: jnp.sum(weights**2) - jnp.sum(weights * returns))(weights)
    updates, state = optimizer.update(gradient, state)
    return jax.vmap(optax.projections.projection_simplex)(optax.apply_updates(weights, updates)), state


if __name__ == "__main__":
    weights, returns = jnp.full((256, 2000), 1 / 2000), jax.random.normal(jax.random.key(0), (256, 2000))
    state = optimizer.init(weights)
    for _ in range(4):
        weights, state = rebalance(weights, state, returns)
    print((weights > 0).sum())
