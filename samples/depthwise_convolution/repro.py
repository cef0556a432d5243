"""Under one jit, this runs slower than it does with the convolution written as a sum of shifted multiplies.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(0, 1, (32, 62, 62, 32)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (3, 3, 1, 32)), jnp.float32),
    )


def predict_step(x, x_2):
    return lax.conv_general_dilated(x, x_2, (1, 1), [(0, 0), (0, 0)],
        dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=32)


def conv_by_shifts(lhs, rhs, window_strides, padding, *, dimension_numbers=None, **more):
    """A depthwise convolution as a sum of shifted multiplies."""
    spec, (o, i, *axes), out_spec = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    order, ones = np.argsort(spec), [1] * len(axes)
    given = np.take(rhs.shape, axes), window_strides, more.get("lhs_dilation") or ones, more.get("rhs_dilation") or ones
    taps, strides, holes, gaps = (np.array([1, 1, *each])[order] for each in given)
    reach = (taps - 1) * gaps
    pads = lax.padtype_to_pads(lhs.shape, reach + 1, strides, padding) if isinstance(padding, str) else None
    pads = np.column_stack([pads or np.array([(0, 0), (0, 0), *padding])[order], holes - 1])
    x = lax.pad(jnp.repeat(lhs, rhs.shape[o] // lhs.shape[spec[1]], spec[1]), lhs.dtype.type(0), [*map(tuple, pads)])
    w = rhs.transpose(np.array([i, o, *axes])[order]).astype(jnp.promote_types(rhs.dtype, "float32"))
    shifted = {tap: lax.slice(x, tap * gaps, x.shape - reach + tap * gaps, strides) for tap in np.ndindex(*taps)}
    total = sum(part * lax.slice(w, tap, w.shape - taps + tap + 1) for tap, part in shifted.items())
    return jnp.transpose(total, np.take(spec, np.argsort(out_spec))).astype(lhs.dtype)


def predict_step_other_way(x, x_2):
    return conv_by_shifts(x, x_2, window_strides=(1, 1), padding=((0, 0), (0, 0)),
        dimension_numbers=("NHWC", "HWIO", "NHWC"))


slow = jax.jit(predict_step)
fast = jax.jit(predict_step_other_way)  # with the convolution written as a sum of shifted multiplies


def milliseconds(function, inputs):
    times = []
    for _ in range(6):
        start = time.perf_counter()
        outputs = jax.block_until_ready(function(*inputs))
        times.append(time.perf_counter() - start)
        del outputs
    return 1e3 * statistics.median(times[1:])  # the first call compiles, or pays for the other side's heap


def main(inputs):
    rounds = [(milliseconds(slow, inputs), milliseconds(fast, inputs)) for _ in range(5)]
    slow_ms, fast_ms = (statistics.median(side) for side in zip(*rounds))
    print(f"slow {slow_ms:.3f} ms, fast {fast_ms:.3f} ms: {slow_ms / fast_ms:.2f}x")
    print("REPRODUCED" if slow_ms > 1.25 * fast_ms else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
