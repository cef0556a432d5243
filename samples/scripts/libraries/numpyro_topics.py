"""Fits a mixture of normals by stochastic variational inference, with numpyro."""
import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO, autoguide

COMPONENTS = 8


def model(points):
    weights = numpyro.sample("weights", dist.Dirichlet(jnp.ones(COMPONENTS)))
    centres = numpyro.sample("centres", dist.Normal(0, 3).expand((COMPONENTS, 2)).to_event(2))
    mixture = dist.MixtureSameFamily(dist.Categorical(weights), dist.Normal(centres, 1).to_event(1))
    with numpyro.plate("points", len(points)):
        numpyro.sample("observed", mixture, obs=points)


if __name__ == "__main__":
    points = 2 * jax.random.normal(jax.random.key(0), (50_000, 2))
    svi = SVI(model, autoguide.AutoNormal(model), numpyro.optim.Adam(0.05), Trace_ELBO())
    state, update = svi.init(jax.random.key(1), points), jax.jit(svi.update)
    for _ in range(10):
        state, loss = update(state, points)
    print(loss)
