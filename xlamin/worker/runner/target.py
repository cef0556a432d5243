"""Compiles a loaded script for a GPU that is not there. Its inputs are shapes on that GPU, and hold no values."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin import compat
from xlamin.worker.runner import compare, script

_warm = False


class NeedsDevice(Exception):
    """Reports a failure that only the lack of a GPU causes, and so is never the user's crash."""


def gpu() -> Any:
    return min(script.inputs[0].sharding.device_set, key=lambda device: device.id)


def _add_one(sharding: Any) -> None:
    jax.jit(lambda x: x + 1).lower(jax.ShapeDtypeStruct((), jnp.float32, sharding=sharding)).compile()


def try_compiler(config: str) -> None:
    from jax.experimental import topologies

    jax.devices()  # loads the plugin
    (device,) = topologies.get_topology_desc(platform="cuda", target_config=config, topology="1x1x1").devices
    _add_one(jax.sharding.SingleDeviceSharding(device))


def require_compilable() -> None:
    lowered = script.sides["slow"].lower(*script.inputs)
    if not compat.main_arguments(lowered, script.inputs, {}):
        raise NeedsDevice("it uses no argument, and only its arguments can tell JAX to compile for the target")
    if "__cudnn" in lowered.as_text():
        raise NeedsDevice("it calls cuDNN's attention, which is compiled on the device")


def warm_compiler() -> None:
    global _warm
    if not _warm:
        _add_one(jax.sharding.SingleDeviceSharding(gpu()))
    _warm = True


def first_call(side: str) -> float:
    """Gives the seconds that XLA spent compiling, by the clock, since ptxas is a process of its own."""
    lowered = script.sides[side].lower(*script.inputs)
    start = time.perf_counter()
    lowered.compile()
    return time.perf_counter() - start


def on_cpu(request: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Answers a request of `compare`: the same jitted sides, on seeded arrays, which the CPU then compiles for."""
    shapes, rng = list(script.inputs), np.random.default_rng(0)
    script.inputs[:] = [
        jax.device_put(_seeded(rng, each).astype(each.dtype), _on_cpus(each.sharding)) for each in shapes
    ]
    try:
        return getattr(compare, request)(*args, **kwargs)
    finally:
        script.inputs[:] = shapes


def _on_cpus(sharding: Any) -> Any:
    if not isinstance(sharding, jax.NamedSharding):
        return None
    mesh = sharding.mesh
    cpus = np.reshape(jax.devices()[: mesh.size], mesh.devices.shape)
    return jax.NamedSharding(jax.sharding.Mesh(cpus, mesh.axis_names), sharding.spec)


def _seeded(rng: np.random.Generator, shape: Any) -> np.ndarray:
    """Returns small random values, none negative, which suit most functions, indices and counts of steps."""
    if jnp.issubdtype(shape.dtype, jnp.complexfloating):
        return np.asarray(rng.uniform(0.1, 0.9, shape.shape) + 1j * rng.uniform(0.1, 0.9, shape.shape))
    if jnp.issubdtype(shape.dtype, jnp.floating):
        return rng.uniform(0.1, 0.9, shape.shape)
    return rng.integers(0, 2 if shape.dtype == bool else 4, shape.shape)
