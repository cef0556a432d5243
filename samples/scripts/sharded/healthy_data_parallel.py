"""Trains a small network with the batch spread over four devices, once by jit alone and once with shard_map."""
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
BATCH, WIDTHS = 512, (64, 256, 256, 10)

mesh = Mesh(np.array(jax.devices()), ("batch",))


def loss(params, x, labels):
    for w, b in params[:-1]:
        x = jax.nn.relu(x @ w + b)
    logits = x @ params[-1][0] + params[-1][1]
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, WIDTHS[-1]), axis=1))


def descend(params, grads):
    return jax.tree.map(lambda p, g: p - 0.1 * g, params, grads)


@jax.jit
def train_step(params, x, labels):
    value, grads = jax.value_and_grad(loss)(params, x, labels)
    return descend(params, grads), value


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=(P(), P("batch"), P("batch")), out_specs=P())
def manual_step(params, x, labels):
    value, grads = jax.value_and_grad(lambda p: jax.lax.pmean(loss(p, x, labels), "batch"))(params)
    return descend(params, grads), value


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    params = [(rng.normal(0, n**-0.5, (n, m)).astype(np.float32), np.zeros(m, np.float32)) for n, m in zip(WIDTHS, WIDTHS[1:])]
    params = jax.device_put(params, NamedSharding(mesh, P()))
    for step in (train_step, manual_step) * 3:
        batch = rng.normal(size=(BATCH, WIDTHS[0])).astype(np.float32), rng.integers(0, WIDTHS[-1], BATCH, np.int32)
        params, value = step(params, *jax.device_put(batch, NamedSharding(mesh, P("batch"))))
        print(f"loss {float(value):.4f}")
