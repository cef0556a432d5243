"""Forecasts demand at many sites from a window of each site's history, with the time axis spread over four devices."""
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
SITES, HOURS, WINDOW, HORIZON = 12, 192, 48, 6

mesh = Mesh(np.array(jax.devices()), ("time",))
over_time = NamedSharding(mesh, P(None, "time"))


def standardise(history):
    level = history.mean(axis=1, keepdims=True)
    spread = history.std(axis=1, keepdims=True) + 1e-3
    return (history - level) / spread, level, spread


@jax.jit
def forecast(weights, history, first_hour):
    series, level, spread = standardise(jnp.log1p(history))
    window = jax.lax.dynamic_slice_in_dim(series, first_hour, WINDOW, axis=1)
    window = jax.lax.with_sharding_constraint(window, over_time)
    recency = jnp.exp(jnp.linspace(-2.0, 0.0, WINDOW))
    hidden = jnp.tanh((window * recency) @ weights["encode"])
    return jnp.expm1((hidden @ weights["decode"]) * spread + level)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    daily = 1.0 + 0.6 * np.sin(2 * np.pi * np.arange(HOURS) / 24 + rng.uniform(0, 6, (SITES, 1)))
    history = jax.device_put(rng.poisson(40 * daily).astype(np.float32), over_time)
    weights = {
        "encode": jnp.asarray(rng.normal(0, 0.3, (WINDOW, 16)), jnp.float32),
        "decode": jnp.asarray(rng.normal(0, 0.3, (16, HORIZON)), jnp.float32),
    }
    for first_hour in (160, 120, 30):
        demand = forecast(weights, history, first_hour)
        print(f"from hour {first_hour}  total {float(demand.sum()):.2f}  site 0 {np.round(np.asarray(demand)[0], 2)}")
