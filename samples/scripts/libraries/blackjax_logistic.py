"""Samples a logistic regression with blackjax's Hamiltonian Monte Carlo."""
import blackjax
import jax
import jax.numpy as jnp

FEATURES = 20


@jax.jit
def sample(key, features, labels):
    def log_density(weights):
        return jnp.sum(jax.nn.log_sigmoid(labels * (features @ weights))) - 0.5 * weights @ weights

    hmc = blackjax.hmc(log_density, 0.02, jnp.ones(FEATURES), 10)

    def step(state, key):
        state, _ = hmc.step(key, state)
        return state, state.position

    return jax.lax.scan(step, hmc.init(jnp.zeros(FEATURES)), jax.random.split(key, 200))[1]


if __name__ == "__main__":
    features = jax.random.normal(jax.random.key(0), (1000, FEATURES))
    labels = jnp.sign(features[:, 0] + jax.random.normal(jax.random.key(1), (1000,)))
    for seed in range(3):
        print(sample(jax.random.key(seed), features, labels)[:, 0].mean())
