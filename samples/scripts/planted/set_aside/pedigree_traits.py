"""Samples how strongly five genes act on a herd's traits with NUTS, summing over every joint genotype."""
import sys

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

CURED = "--cured" in sys.argv
ANIMALS, TRAITS, GRADES, ALLELES, GENES = 10, 4, 6, 9, 5


def log_density(strength, scores, table):
    evidence = jax.nn.softmax(scores * jnp.exp(strength)[:, None], axis=-1)
    if CURED:
        likelihood = jnp.einsum("atg,atg...->at...", evidence, table)
    else:
        likelihood = jnp.sum(evidence.reshape(evidence.shape + (1,) * GENES) * table, axis=2)  # planted
    log_joint = jnp.log(likelihood + 1e-12).sum(axis=1).reshape(ANIMALS, -1)
    return jax.nn.logsumexp(log_joint, axis=1).sum() - 0.5 * jnp.sum(strength**2)


@jax.jit
def advance(key, position, scores, table):
    sampler = blackjax.nuts(lambda c: log_density(c, scores, table), 0.3, jnp.ones(TRAITS), max_num_doublings=2)
    state, info = sampler.step(key, sampler.init(position))
    return state.position, info.acceptance_rate


def make_inputs():
    rng = np.random.default_rng(0)
    scores = jnp.asarray(rng.normal(size=(ANIMALS, TRAITS, GRADES)), jnp.float32)
    table = jnp.asarray(rng.random((ANIMALS, TRAITS, GRADES) + (ALLELES,) * GENES, dtype=np.float32))
    return jax.random.key(0), jnp.full(TRAITS, 0.1, jnp.float32), scores, table


if __name__ == "__main__":
    key, position, scores, table = make_inputs()
    for draw, key in enumerate(jax.random.split(key, 4)):
        position, accepted = advance(key, position, scores, table)
        print(f"draw {draw}: {position}, accepted {float(accepted):.2f}")
