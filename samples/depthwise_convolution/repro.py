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
        jnp.asarray(rng.uniform(0, 1, (3, 3, 1, 144)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (1, 14, 14, 144)), jnp.float32),
    )


def classify(weights, x):
    return lax.conv_general_dilated(x, weights, (1, 1), [(1, 1), (1, 1)],
        dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=144)


def conv_by_shifts(lhs, rhs, *args, **kwargs):
    """`lax.conv_general_dilated`, as a sum of shifted multiplies where it is depthwise and small."""
    usual = lambda lhs, rhs: lax.conv_general_dilated(lhs, rhs, *args, **kwargs)
    *others, conv = jax.make_jaxpr(usual)(lhs, rhs).eqns
    given, out = conv.params, conv.outvars[0].aval
    spec, (o, i, *axes), out_spec = given["dimension_numbers"]
    order, window = np.argsort(spec), np.take(rhs.shape, axes)
    is_plain = not others and given["batch_group_count"] == 1 and lhs.size * rhs.size * out.size > 0
    is_float = lhs.dtype == rhs.dtype == out.dtype and jnp.issubdtype(out.dtype, jnp.inexact) and not out.weak_type
    if not (is_plain and is_float and rhs.shape[i] == 1 and window.prod() <= 256):
        return usual(lhs, rhs)
    by_axis = window, given["window_strides"], given["lhs_dilation"], given["rhs_dilation"]
    taps, strides, holes, gaps = (np.array([1, 1, *each])[order] for each in by_axis)
    pads, reach = np.column_stack([np.array([(0, 0), (0, 0), *given["padding"]])[order], holes - 1]), (taps - 1) * gaps
    x = lax.pad(jnp.repeat(lhs, rhs.shape[o] // lhs.shape[spec[1]], spec[1]), lhs.dtype.type(0), [*map(tuple, pads)])
    w = jnp.transpose(rhs, np.array([i, o, *axes])[order]).astype(jnp.promote_types(rhs.dtype, "float32"))
    shifted = {tap: lax.slice(x, tap * gaps, x.shape - reach + tap * gaps, strides) for tap in np.ndindex(*taps)}
    total = sum(part.astype(w.dtype) * lax.slice(w, tap, w.shape - taps + tap + 1) for tap, part in shifted.items())
    return jnp.transpose(total, np.take(spec, np.argsort(out_spec))).astype(lhs.dtype)


def classify_other_way(weights, x):
    return conv_by_shifts(x, weights, window_strides=(1, 1), padding=((1, 1), (1, 1)),
        dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=144)


slow = jax.jit(classify)
fast = jax.jit(classify_other_way)  # with the convolution written as a sum of shifted multiplies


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
