"""A call of each public function of jax.lax that computes on one device, by its name there."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

rng = np.random.default_rng(0)
X, Y = (rng.uniform(0.1, 0.9, (6, 8)).astype(np.float32) for _ in range(2))
N, M = (rng.integers(1, 6, (6, 8)).astype(np.int32) for _ in range(2))
Z = (X + 1j * Y).astype(np.complex64)
IMAGE, FILTER = rng.normal(size=(2, 4, 6, 6)).astype(np.float32), rng.normal(size=(4, 4, 3, 3)).astype(np.float32)
SQUARE = (X[:, :6] @ X[:, :6].T + np.eye(6)).astype(np.float32)
ROWS, AT = np.array([[0], [3], [5]], np.int32), np.int32(2)
GATHER, SCATTER = lax.GatherDimensionNumbers((1,), (0,), (0,)), lax.ScatterDimensionNumbers((1,), (0,), (0,))
RAGGED = lax.RaggedDotDimensionNumbers((((1,), (1,)), ((), ())), (0,), (0,))


def each(names, make):
    return {name: make(getattr(lax, name)) for name in names.split() if hasattr(lax, name)}


def loop_with_index(x):
    return lax.fori_loop(2, 5, lambda i, c: (c[0] * i + c[1][i], c[1] + 1), (x[0], x))


CALLS = {
    **each(
        "abs acos asin asinh atan atanh bessel_i0e bessel_i1e cbrt ceil cos cosh digamma erf erf_inv erfc exp exp2 "
        "expm1 floor is_finite lgamma log log1p log2 logistic neg reciprocal round rsqrt sign sin sinh sqrt square tan "
        "tanh cumsum cumprod cummax cummin cumlogsumexp one_minus_square",
        lambda f: (f, X),
    ),
    **each(
        "add atan2 complex div eq ge gt igamma igamma_grad_a igammac le lt max min mul ne nextafter pow rem sub "
        "random_gamma_grad",
        lambda f: (f, X, Y),
    ),
    **each("bitwise_not clz population_count", lambda f: (f, N)),
    **each(
        "bitwise_and bitwise_or bitwise_xor shift_left shift_right_arithmetic shift_right_logical mulhi",
        lambda f: (f, N, M),
    ),
    **each("conj imag real", lambda f: (f, Z)),
    **each("reduce_sum reduce_prod reduce_max reduce_min", lambda f: (lambda x: f(x, (1,)), X)),
    **each("reduce_and reduce_or reduce_xor", lambda f: (lambda x: (f(x, (0,)), f(x > 2, (1,))), N)),
    **each("argmax argmin", lambda f: (lambda x: f(x, 1, jnp.int32), X)),
    **each("approx_max_k approx_min_k top_k", lambda f: (lambda x: f(x, 3), X)),
    **each(
        "scatter scatter_add scatter_sub scatter_mul scatter_min scatter_max",
        lambda f: (lambda x, i, y: f(x, i, y[:3], SCATTER), X, ROWS, Y),
    ),
    **each("stop_gradient optimization_barrier", lambda f: (lambda x, y: jnp.add(*f((x, y * 2))), X, Y)),
    **each("dynamic_index_in_dim", lambda f: (f, X, AT)),
    **each("index_in_dim", lambda f: (lambda x: f(x, 2), X)),
    **each("tile", lambda f: (lambda x: f(x, (2, 1)), X)),
    **each("stack", lambda f: (lambda x, y: f([x, y], 1), X, Y)),
    **each("unstack", lambda f: (f, X)),
    **each("broadcast_like", lambda f: (lambda x: f(x[0], x), X)),
    "ragged_dot_general": (
        lambda x, y: lax.ragged_dot_general(x, jnp.stack([y.T, y.T]), jnp.array([2, 4]), RAGGED),
        X,
        Y,
    ),
    **each("scaled_dot", lambda f: (lambda x, y: f(x, y.T), X, Y)),
    **each("acospi asinpi atanpi cospi exp2m1 log2p1 sinpi tanpi", lambda f: (f, X)),
    **each("atan2pi", lambda f: (f, X, Y)),
    **each("fma fmuladd", lambda f: (f, X, Y, X)),
    **each("polynomial", lambda f: (lambda x: f(x, [1.0, 0.5, 2.0]), X)),
    "acosh": (lax.acosh, X + 1),
    "associative_scan": (lambda x: lax.associative_scan(jnp.add, x), X),
    "batch_matmul": (lax.batch_matmul, IMAGE, IMAGE),
    "betainc": (lax.betainc, X, Y, X),
    "bitcast_convert_type": (lambda x: lax.bitcast_convert_type(x, jnp.uint8), X),
    "broadcast": (lambda x: lax.broadcast(x, (2,)), X),
    "broadcast_in_dim": (lambda x: lax.broadcast_in_dim(x, (6, 3, 8), (0, 2)), X),
    "broadcast_to_rank": (lambda x: lax.broadcast_to_rank(x, 4), X),
    "broadcasted_iota": (lambda: lax.broadcasted_iota(jnp.int32, (3, 4), 1),),
    "clamp": (lambda x, y: (lax.clamp(0.3, x, 0.6), lax.clamp(y, x, y + 0.1)), X, Y),
    "collapse": (lambda x: lax.collapse(x, 0, 2), X),
    "composite": (lax.composite(lambda x: jnp.sin(x) * 2, "my.op"), X),
    "concatenate": (lambda x, y: lax.concatenate([x, y] * 9, 1), X, Y),
    "cond": (lambda x: lax.cond(x[0, 0] > 0.5, lambda: (x * 2, 1), lambda: (x, 2)), X),
    "conv": (lambda x, w: lax.conv(x, w, (1, 2), "SAME"), IMAGE, FILTER),
    "conv_general_dilated": (
        lambda x, w: lax.conv_general_dilated(x, w[:, :2], (1, 1), "VALID", rhs_dilation=(2, 1), feature_group_count=2),
        IMAGE,
        FILTER,
    ),
    "conv_general_dilated_local": (
        lambda x: lax.conv_general_dilated_local(x, jnp.ones((2, 16, 5, 5)), (1, 1), "VALID", (2, 2)),
        IMAGE,
    ),
    "conv_general_dilated_patches": (lambda x: lax.conv_general_dilated_patches(x, (2, 2), (1, 1), "VALID"), IMAGE),
    "conv_transpose": (
        lambda x, w: lax.conv_transpose(x.T, w.T, (2, 2), "SAME"),
        IMAGE.transpose(1, 0, 2, 3).T.reshape(4, 6, 6, 2),
        FILTER,
    ),
    "conv_with_general_padding": (
        lambda x, w: lax.conv_with_general_padding(x, w, (1, 1), [(1, 0), (2, 1)], (2, 1), (1, 1)),
        IMAGE,
        FILTER,
    ),
    "convert_element_type": (
        lambda x: [(x * 9).astype(t) for t in (jnp.bfloat16, jnp.int8, bool, jnp.float8_e4m3fn)],
        X,
    ),
    "custom_linear_solve": (lambda a, b: lax.custom_linear_solve(lambda v: a @ v, b, lambda f, v: f(v)), SQUARE, X),
    "custom_root": (lambda x: lax.custom_root(lambda v: v - x, x, lambda f, v: v - f(v) + 1, lambda g, v: v), X),
    "dot": (lambda x, y: (lax.dot(x, y.T), lax.dot(x, y[0], precision="highest")), X, Y),
    "dot_general": (lambda x, y: jnp.einsum("abcd,abed->aec", x, y), IMAGE, IMAGE + 1),
    "dynamic_slice": (lambda x, i: lax.dynamic_slice(x, (i, 1), (2, 3)), X, AT),
    "dynamic_slice_in_dim": (lambda x, i: lax.dynamic_slice_in_dim(x, -i, 2), X, AT),
    "dynamic_update_index_in_dim": (lambda x, i: lax.dynamic_update_index_in_dim(x, x[0], i, 0), X, AT),
    "dynamic_update_slice": (lambda x, y, i: lax.dynamic_update_slice(x, y[:2, :2], (i, i)), X, Y, AT),
    "dynamic_update_slice_in_dim": (lambda x, i: lax.dynamic_update_slice_in_dim(x, x[:2], i, 0), X, AT),
    "empty": (lambda x: lax.empty((6, 8), jnp.float32).at[:].set(x + 1), X),
    "expand_dims": (lambda x: lax.expand_dims(x, (0, 2)), X),
    "fft": (lambda x, z: (jnp.fft.rfft(x), jnp.fft.ifft2(z), jnp.fft.irfft(z)), X, Z),
    "fori_loop": (loop_with_index, X),
    "full": (lambda: lax.full((3,), -jnp.inf),),
    "full_like": (lambda x: lax.full_like(x, 4_000_000_000, jnp.uint32) >> x.astype(jnp.uint32), N),
    "gather": (lambda x, i: (lax.gather(x, i, GATHER, (1, 8)), jax.vmap(lambda r, k: r[k])(x, N)), X, ROWS),
    "index_take": (lambda x, i: lax.index_take(x, (i[:, 0],), (0,)), X, ROWS),
    "integer_pow": (lambda x: (lax.integer_pow(x, 5), lax.integer_pow(x, -2)), X),
    "iota": (lambda: lax.iota(jnp.float32, 5),),
    "map": (lambda x: lax.map(lambda row: row.sum() * row, x), X),
    "pad": (lambda x: lax.pad(x, 0.5, [(1, -1, 0), (0, 2, 1)]), X),
    "platform_dependent": (lambda x: lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos), X),
    "polygamma": (lambda x: lax.polygamma(jnp.ones_like(x), x), X),
    "ragged_dot": (lambda x, y: lax.ragged_dot(x, jnp.stack([y.T, y.T + 1]), jnp.array([2, 4])), X, Y),
    "reduce": (lambda x, y: lax.reduce((x, y), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (0,)), X, Y),
    "reduce_precision": (lambda x: lax.reduce_precision(x, 5, 3), X),
    "reduce_window": (lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 3), (2, 1), "SAME"), X),
    "reshape": (lambda x: lax.reshape(x, (48,), (1, 0)), X),
    "rev": (lambda x: lax.rev(x, (1,)), X),
    "rng_bit_generator": (lambda k: lax.rng_bit_generator(k, (4, 3)), np.arange(4, dtype=np.uint32)),
    "rng_uniform": (lambda x: lax.rng_uniform(x[0, 0], x[0, 0] + 1e-6, (3,)), X),
    "scan": (lambda x, y: lax.scan(lambda c, r: (c + r[0] @ r[1], (c, r[0] * c)), 1.0, (x, y)), X, Y),
    "scatter_apply": (lambda x: x.at[jnp.array([0, 2])].apply(jnp.sin), X),
    "select": (lambda x, y: (lax.select(x > y, x, y), lax.select(x[0, 0] > 0, x, y)), X, Y),
    "select_n": (lambda n, x, y: lax.select_n(n % 3, x, y, x + y), N, X, Y),
    "slice": (lambda x: (lax.slice(x, (1, 2), (5, 8), (2, 3)), x[1:, :-1]), X),
    "slice_in_dim": (lambda x: lax.slice_in_dim(x, 1, 4, axis=1), X),
    "sort": (lambda x, n: (lax.sort(x), lax.sort((n, x), 0, num_keys=2)), X, N),
    "sort_key_val": (lax.sort_key_val, X, N),
    "split": (lambda x: lax.split(x, (2, 6), 1), X),
    "squeeze": (lambda x: lax.squeeze(x[:1], (0,)), X),
    "switch": (lambda i, x: lax.switch(i, [jnp.sin, jnp.cos, jnp.tanh], x), AT, X),
    "transpose": (lambda x: lax.transpose(x, (2, 0, 3, 1)), IMAGE),
    "while_loop": (lambda x: lax.while_loop(lambda c: c[0].sum() < 200, lambda c: (c[0] * 2, c[1] + 1), (x, 0)), X),
    "zeta": (lambda x, y: lax.zeta(x + 2, y), X, Y),
    **{
        f"linalg.{name}": (getattr(lax.linalg, name), SQUARE)
        for name in ("cholesky", "eigh", "lu", "qr", "svd", "hessenberg")
    },
    "linalg.eig": (lambda a: jnp.sort(jnp.linalg.eigvals(a).real), SQUARE),
    "linalg.triangular_solve": (lambda a, b: lax.linalg.triangular_solve(a, b, left_side=True, lower=True), SQUARE, X),
    "linalg.tridiagonal_solve": (lambda x, y: lax.linalg.tridiagonal_solve(x[:, 0], x[:, 1] + 3, x[:, 2], y), X, Y),
    # What transformations and jax.numpy make of them.
    "grad of max pooling": (
        jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 2), "VALID").sum()),
        X,
    ),
    "grad of conv": (jax.grad(lambda x, w: (lax.conv(x, w, (2, 1), "SAME") ** 2).sum(), (0, 1)), IMAGE, FILTER),
    "grad of scan": (jax.grad(lambda x: lax.scan(lambda c, r: (jnp.tanh(c * r), c), x[0], x)[1].sum()), X),
    "integer division": (lambda n, m: (n // m, n % m, lax.div(-n, m), n**m), N, M),
    "booleans": (lambda x: (~(x > 0.5) ^ (x < 0.7), jnp.any(x > 0.8, 0), jnp.sum(x > 0.5)), X),
    "bfloat16": (
        lambda x: (jax.nn.softmax(x * 0.1), jnp.dot(x, x.T, preferred_element_type=jnp.float32)),
        X.astype(jnp.bfloat16),
    ),
    "complex numbers": (lambda z: (jnp.abs(z * (1 + 2j)), jnp.exp(z).sum(), jnp.sort(z)), Z),
    "random": (lambda key: jax.random.normal(jax.random.split(key)[1], (5,)), jax.random.key(0)),
    "roll": (lambda x: (jnp.roll(x, 1, 0), jnp.roll(x, -3, 1)), X),
    "constants": (lambda x: (x * Y + np.arange(8), Z[0] * x, jnp.where(np.tri(40, dtype=bool), x[0, 0], 0)), X),
    **each("block_slice", lambda f: (lambda x, at: f(x, (2, 4), (at, at)), X, AT)),
    **each("block_update", lambda f: (lambda x, at: f(x, x[:2, :4] * 2, (at, at)), X, AT)),
    **each("nd_loop", lambda f: (lambda x: f((2, 3), lambda i, j, c: c * 0.5 + x[i, j], x), X)),
    "empty arrays": (lambda x: (x[:0] + 1, x[:, :0].sum(1)), X),
}

# The rest of jax.lax's functions emit no op of their own on one device, or need an accelerator.
WITHOUT_OPS = """
    all_gather all_gather_invariant all_to_all axis_index axis_size pbroadcast pcast pmax pmean pmin ppermute precv
    psend pshuffle psum psum_scatter psum_scatter_start pswapaxes pvary ragged_all_to_all with_sharding_constraint
    after_all create_token dce_sink stage dot_general_ext
    broadcast_shapes conv_dimension_numbers conv_general_permutations conv_general_shape_tuple conv_shape_tuple
    conv_transpose_shape_tuple dtype padtype_to_pads reduce_window_shape_tuple shape_as_value
""".split()  # noqa: SIM905
