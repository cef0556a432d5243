"""The ops of the sweep, over ordinary shapes and dtypes, with rivals beside the rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
import scipy.special
from jax import lax

Function = Callable[..., Any]
Operand = tuple[tuple[int, ...], str] | tuple[tuple[int, ...], str, int]  # shape, dtype, and a bound for indices


@dataclass(frozen=True)
class Case:
    name: str
    op: Function
    operands: Sequence[Operand]
    in_jax: Mapping[str, Function] = field(default_factory=dict)
    in_numpy: Function | None = None

    def arrays(self) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(0)
        for shape, dtype, *bound in self.operands:
            if jnp.issubdtype(jnp.dtype(dtype), jnp.inexact):
                yield (rng.random(shape, np.float32) + 0.5).astype(jnp.dtype(dtype))
            else:
                yield rng.integers(0, bound[0] if bound else 100, shape).astype(dtype)


def in_float32(op: Function) -> Function:
    return lambda *arrays: op(*(x.astype("float32") for x in arrays)).astype(arrays[0].dtype)


def convolutions() -> Iterator[Case]:
    def conv(rank: int, stride: int = 1, padding: Any = "SAME", first: bool = False, **more: Any) -> Function:
        axes = "DHW"[3 - rank :]
        numbers = None if first else (f"N{axes}C", f"{axes}IO", f"N{axes}C")
        strides = (stride,) * rank
        return partial(
            lax.conv_general_dilated, window_strides=strides, padding=padding, dimension_numbers=numbers, **more
        )

    def by_dots(x: Any, w: Any) -> Any:
        window, size = w.shape[:-2], x.shape[1:-1]
        x = jnp.pad(x, [(0, 0), *((k // 2, k // 2) for k in window), (0, 0)])
        return sum(x[:, *map(slice, tap, np.add(tap, size))] @ w[tap] for tap in np.ndindex(window))

    def kernel_gradient(op: Function, shape: tuple[int, ...]) -> Function:
        return lambda x, y: jax.linear_transpose(partial(op, x), jax.ShapeDtypeStruct(shape, x.dtype))(y)[0]

    def case(
        name: str, op: Function, x: tuple[int, ...], w: tuple[int, ...], dtype: str = "float32", **rivals: Any
    ) -> Case:
        return Case(f"conv {name} {dtype}", op, [(x, dtype), (w, dtype)], rivals)

    image, depthwise = (4, 28, 28, 96), conv(2, feature_group_count=96)
    for dtype in ("float32", "float64", "bfloat16"):
        yield case("depthwise 3x3", depthwise, image, (3, 3, 1, 96), dtype)
    yield case("depthwise 7x7", depthwise, image, (7, 7, 1, 96))
    yield case("depthwise strided", conv(2, 2, feature_group_count=96), image, (3, 3, 1, 96))
    yield case("depthwise NCHW", conv(2, first=True, feature_group_count=96), (4, 96, 28, 28), (96, 1, 3, 3))
    yield case("depthwise 1D", conv(1, feature_group_count=128), (4, 512, 128), (4, 1, 128))
    yield case("depthwise kernel gradient", kernel_gradient(depthwise, (3, 3, 1, 96)), image, image)
    yield case("one channel 31", conv(1), (1, 200_000, 1), (31, 1, 1))
    yield case("one channel 1001", conv(1), (1, 20_000, 1), (1001, 1, 1))
    yield case("one channel 15x15", conv(2), (1, 200, 200, 1), (15, 15, 1, 1))
    yield case("one channel 5x5", conv(2), (1, 512, 512, 1), (5, 5, 1, 1))
    yield case("4 groups", conv(2, feature_group_count=4), image, (3, 3, 24, 96))
    for dtype in ("float32", "float64", "complex64"):
        yield case("3x3", conv(2), (4, 28, 28, 32), (3, 3, 32, 32), dtype, dots=by_dots)
    yield case("3x3", conv(2), (4, 28, 28, 32), (3, 3, 32, 32), "int32")
    for dtype in ("float16", "bfloat16"):
        yield case("3x3", conv(2), (4, 28, 28, 32), (3, 3, 32, 32), dtype, float32=in_float32(conv(2)))
    yield case("3x3 NCHW", conv(2, first=True), (4, 32, 28, 28), (32, 32, 3, 3))
    yield case("3x3 few channels", conv(2), (4, 128, 128, 3), (3, 3, 3, 3), dots=by_dots)
    yield case("1D", conv(1), (4, 512, 64), (5, 64, 64), dots=by_dots)
    yield case("3D", conv(3), (1, 24, 24, 24, 8), (3, 3, 3, 8, 8), dots=by_dots)
    yield case("kernel gradient", kernel_gradient(conv(2), (3, 3, 96, 96)), image, image)
    for rank, side in ((1, 1024), (2, 32), (3, 10)):
        op = conv(rank, padding=[(2, 1)] * rank, lhs_dilation=(2,) * rank)
        yield case(f"transposed {rank}D", op, (1, *[side] * rank, 16), (*[3] * rank, 16, 8))


def windows() -> Iterator[Case]:
    def pool(combine: Function, start: float, window: Any, strides: Any, x: Any) -> Any:
        return lax.reduce_window(x, start, combine, window, strides, "VALID")

    def gradient(op: Function, x: Any, y: Any) -> Any:
        return jax.vjp(op, x)[1](y)[0]

    for name, combine, start in (("max", lax.max, -np.inf), ("sum", lax.add, 0.0)):
        for shape, window, strides in (
            ((8, 56, 56, 32), (1, 2, 2, 1), (1, 2, 2, 1)),
            ((8, 56, 56, 32), (1, 3, 3, 1), (1, 1, 1, 1)),
            ((512, 512), (11, 11), (1, 1)),
            ((200_000,), (64,), (1,)),
            ((50_000,), (1000,), (1,)),
        ):
            yield Case(f"window {name} {window}", partial(pool, combine, start, window, strides), [(shape, "float32")])
    for side in (2, 3):
        op = partial(gradient, partial(pool, lax.max, -np.inf, (1, side, side, 1), (1, 2, 2, 1)))
        operands = [((8, 54 + side, 54 + side, 32), "float32"), ((8, 28, 28, 32), "float32")]
        yield Case(f"window max gradient {side}x{side}", op, operands)


def scans() -> Iterator[Case]:
    for op, ufunc, dtype in (
        (lax.cumsum, np.add, "float32"),
        (lax.cumsum, np.add, "int32"),
        (lax.cummax, np.maximum, "float32"),
    ):
        for shape, axis in (((1_000_000,), 0), ((1000, 1000), 0), ((1000, 1000), 1)):
            rivals = {"tree": partial(lax.associative_scan, getattr(jnp, ufunc.__name__))} if len(shape) == 1 else {}
            name, in_numpy = (
                f"scan {op.__name__} {shape} axis {axis} {dtype}",
                partial(ufunc.accumulate, axis=axis, dtype=dtype),
            )
            yield Case(name, partial(op, axis=axis), [(shape, dtype)], rivals, in_numpy)


def sorts() -> Iterator[Case]:
    shapes = (100_000,), (100, 1000), (20_000, 8)
    for shape, dtype in (*((shape, "float32") for shape in shapes), (shapes[0], "int32"), (shapes[0], "float64")):
        yield Case(f"sort {shape} {dtype}", jnp.sort, [(shape, dtype, 10**9)])
        yield Case(f"sort argsort {shape} {dtype}", jnp.argsort, [(shape, dtype, 10**9)])
    yield Case("sort by key float32", lax.sort_key_val, [(shapes[0], "float32")] * 2)
    for dtype in ("float32", "bfloat16", "int32", "float64"):
        yield Case(f"sort top 10 {dtype}", partial(lax.top_k, k=10), [((16, 10_000), dtype, 10**9)])


def reductions() -> Iterator[Case]:
    for shape, axis in (((2000, 1000), 0), ((2000, 1000), 1), ((500_000, 4), 0), ((500_000, 4), 1)):
        for name, dtype in (("sum", "float32"), ("max", "float32"), ("sum", "int32"), ("argmax", "float32")):
            op, in_numpy = (partial(getattr(library, name), axis=axis) for library in (jnp, np))
            yield Case(f"reduce {name} {shape} axis {axis} {dtype}", op, [(shape, dtype)], {}, in_numpy)


def indexing() -> Iterator[Case]:
    def scattered(ufunc: np.ufunc, x: Any, at: Any, updates: Any) -> Any:
        ufunc.at(x := x.copy(), at, updates)
        return x

    def assigned(x: Any, at: Any, updates: Any) -> Any:
        (x := x.copy())[at] = updates
        return x

    for name, shape, count in (("elements", (10_000,), 500_000), ("rows", (1000, 64), 20_000)):
        x, at, updates = (shape, "float32"), ((count,), "int32", shape[0]), ((count, *shape[1:]), "float32")
        yield Case(f"gather {name}", lambda x, at: x[at], [x, at], {}, partial(np.take, axis=0))
        yield Case(
            f"scatter add {name}", lambda x, at, y: x.at[at].add(y), [x, at, updates], {}, partial(scattered, np.add)
        )
        yield Case(
            f"scatter max {name}",
            lambda x, at, y: x.at[at].max(y),
            [x, at, updates],
            {},
            partial(scattered, np.maximum),
        )
        yield Case(f"scatter set {name}", lambda x, at, y: x.at[at].set(y), [x, at, updates], {}, assigned)
    operands = [((1000, 1000), "float32"), ((1000, 1000), "int32", 1000)]
    yield Case(
        "gather along rows", partial(jnp.take_along_axis, axis=1), operands, {}, partial(np.take_along_axis, axis=1)
    )
    yield Case(
        "gather columns", lambda x, at: x[:, at], [operands[0], ((1000,), "int32", 1000)], {}, partial(np.take, axis=1)
    )


def dots() -> Iterator[Case]:
    def by_sums(x: Any, y: Any) -> Any:
        return sum(x[..., k, None] * y[..., None, k, :] for k in range(x.shape[-1]))

    for dtype in ("float32", "float64", "complex64", "bfloat16", "float16", "int32", "int16", "int8"):
        rivals = {"float32": in_float32(jnp.matmul)} if "float16" in dtype else {}
        in_numpy = None if "float16" in dtype or "complex" in dtype else np.matmul
        yield Case(f"dot 384 {dtype}", jnp.matmul, [((384, 384), dtype)] * 2, rivals, in_numpy)
        yield Case(
            f"dot with a vector {dtype}", jnp.matmul, [((1500, 1500), dtype), ((1500,), dtype)], rivals, in_numpy
        )
    for side, count in ((2, 100_000), (3, 50_000), (8, 10_000)):
        yield Case(
            f"dot batch of {side}x{side}",
            jnp.matmul,
            [((count, side, side), "float32")] * 2,
            {"sums": by_sums},
            np.matmul,
        )


def transforms() -> Iterator[Case]:
    for name, shape, dtype in (
        ("fft", (256, 1024), "complex64"),
        ("rfft", (1 << 19,), "float32"),
        ("fft2", (512, 512), "complex64"),
    ):
        yield Case(f"transform {name} {shape}", getattr(jnp.fft, name), [(shape, dtype)], {}, getattr(scipy.fft, name))


def elementwise() -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        x = ((500_000,), dtype)
        for name in ("sin", "cos", "tan", "exp", "expm1", "log", "log1p", "tanh", "arcsin", "cbrt"):
            yield Case(f"elementwise {name} {dtype}", getattr(jnp, name), [x], {}, getattr(np, name))
        for name in ("power", "arctan2", "fmod"):
            yield Case(f"elementwise {name} {dtype}", getattr(jnp, name), [x, x], {}, getattr(np, name))
        yield Case(f"elementwise erf {dtype}", lax.erf, [x], {}, scipy.special.erf)


def cases() -> Iterator[Case]:
    for family in (convolutions, windows, scans, sorts, reductions, indexing, dots, transforms, elementwise):
        yield from family()
