"""Filters a series of returns with a hidden Markov model of 16 regimes, using dynamax."""
import jax
import jax.numpy as jnp
from dynamax.hidden_markov_model import hmm_filter

STATES, STEPS = 16, 10_000


@jax.jit
def regimes(transitions, means, returns):
    log_likelihoods = jax.scipy.stats.norm.logpdf(returns[:, None], means, 1.0)
    return hmm_filter(jnp.ones(STATES) / STATES, transitions, log_likelihoods)


if __name__ == "__main__":
    transitions = 0.9 * jnp.eye(STATES) + 0.1 / STATES
    returns = jax.random.normal(jax.random.key(0), (STEPS,))
    for spread in (1.0, 2.0, 3.0):
        posterior = regimes(transitions, jnp.linspace(-spread, spread, STATES), returns)
        print(posterior.marginal_loglik, posterior.filtered_probs[-1].argmax())
