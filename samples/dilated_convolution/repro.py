"""Under one jit, this runs slower than it does with the input-dilated convolution written as plain ones over its phases.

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
        jnp.asarray(rng.uniform(0, 1, (3, 3, 3, 8, 1)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (1, 16, 16, 16, 8)), jnp.float32),
    )


def upsample(kernel, x):
    return lax.conv_general_dilated(x, kernel, (1, 1, 1), [(2, 1), (2, 1), (2, 1)],
        dimension_numbers=("NDHWC", "DHWIO", "NDHWC"), lhs_dilation=(2, 2, 2))


def conv_by_phases(lhs, rhs, *, padding, lhs_dilation, dimension_numbers, feature_group_count=1):
    """An input-dilated convolution as one plain convolution for each phase of its output, interleaved."""
    specs = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    x, w = lhs.transpose(specs.lhs_spec), rhs.transpose(specs.rhs_spec)
    step, (low, high), size, window = np.array(lhs_dilation), np.transpose(padding), x.shape[2:], w.shape[2:]
    length = np.subtract(size, 1) * step + low + high + 2 - window
    count, phases = -(-length // step), []
    for phase in np.ndindex(*step):
        first = (low - phase) % step  # the first tap that meets an element of the input
        taps = w[(..., *(slice(start, None, stride) for start, stride in zip(first, step)))]
        before = (low - phase - first) // step
        pads = np.column_stack([before, count + taps.shape[2:] - 1 - before - size]).tolist()
        if taps.size:
            padded = lax.pad(x, x.dtype.type(0), [(0, 0, 0), (0, 0, 0), *((a, b, 0) for a, b in pads)])
            ones = (1,) * len(step)
            phases.append(
                lax.conv_general_dilated(padded, taps, ones, "VALID", feature_group_count=feature_group_count)
            )
        else:
            phases.append(jnp.zeros((len(x), len(w), *count), x.dtype))
    axes = np.arange(len(step))
    y = jnp.moveaxis(jnp.stack(phases).reshape(*step, len(x), len(w), *count), axes, 3 + 2 * axes)
    y = y.reshape(len(x), len(w), *(count * step))[(..., *map(slice, length))]
    return y.transpose(np.argsort(specs.out_spec))


def upsample_other_way(kernel, x):
    return conv_by_phases(x, kernel, padding=((2, 1), (2, 1), (2, 1)), lhs_dilation=(2, 2, 2),
        dimension_numbers=("NDHWC", "DHWIO", "NDHWC"))


slow = jax.jit(upsample)
fast = jax.jit(upsample_other_way)  # with the input-dilated convolution written as plain ones over its phases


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
