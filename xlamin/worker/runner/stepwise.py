"""Runs a Program one op at a time: to see its values, and to tell rounding from a wrong result."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.worker.runner import script
from xlamin.worker.runner.compare import differs, widened

_NUDGED_RUNS, _NUDGE_ULPS = 3, 4
_BEYOND_ROUNDING = 10  # how many times its own sensitivity to rounding an element must be off


def prepare(program: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    scope: dict[str, Any] = {}
    exec(f"import jax.numpy as jnp, numpy as np\nfrom jax import lax\n{program['preamble']}", scope)
    return scope, [*scope["CAPTURED"], *scope["make_inputs"]()]


def _run(program: dict[str, Any], visit: Callable[[int, Any], Any], arguments: list[Any] | None = None) -> Any:
    """Each value is replaced by what `visit(id, value)` gives."""
    scope, own = prepare(program)
    for name, value in zip(program["parameters"], own if arguments is None else arguments):
        scope[name] = visit(int(name.strip("_v")), value)
    for step in program["steps"]:
        exec(step["code"], scope)
        for id in step["makes"]:
            scope[f"_v{id}_"] = visit(id, scope[f"_v{id}_"])
        for name in step["frees"]:
            scope.pop(name, None)
    return eval(program["result"], scope)


def ranges(program: dict[str, Any]) -> list[tuple[int, Any, Any]]:
    """The id and the least and greatest finite element of every value that has one."""
    found = []

    def visit(id: int, value: Any) -> Any:
        x = widened(value)[0].real
        if x.dtype.kind == "f" and not np.isfinite([x.min(initial=0), x.max(initial=0)]).all():
            x = x[np.isfinite(x)]
        if x.size:
            convert = float if x.dtype.kind == "f" else int
            found.append((id, convert(x.min()), convert(x.max())))
        return value

    _run(program, visit)
    return found


def save_values(program: dict[str, Any], ids: list[int], folder: str) -> None:
    def visit(id: int, value: Any) -> Any:
        if id in ids:
            np.asarray(value).tofile(f"{folder}/{id}")
        return value

    _run(program, visit)


def arbitrate(program: dict[str, Any], precise: dict[str, Any] | None) -> dict[str, Any]:
    """Counts the elements of the loaded script's `slow` whose difference from `fast` rounding cannot explain.

    An element is explained if nudging every intermediate by a few units in the last place moves it about as far,
    or if the float64 program `precise` is no nearer to `fast` than to `slow`.
    """
    got, expected = widened(script.outputs("slow")), widened(script.outputs("fast"))
    rng = np.random.default_rng(0)

    def nudged(run: int) -> list[np.ndarray]:
        def visit(_: int, value: Any) -> Any:
            if not jnp.issubdtype(value.dtype, jnp.inexact):
                return value
            signs = rng.choice([-1.0, 1.0], value.shape) if run > 1 else (-1.0) ** run
            factor = 1 + signs * _NUDGE_ULPS * float(jnp.finfo(value.dtype).eps)
            return jnp.asarray(np.asarray(value) * factor, value.dtype)

        return widened(_run(program, visit))

    runs = [nudged(run) for run in range(2 + _NUDGED_RUNS)]
    reference = _in_float64(program, precise) if precise else expected
    wrong, slow_error, fast_error = 0, 0.0, 0.0
    for k, (a, b, exact) in enumerate(zip(got, expected, reference)):
        off = differs(a, b)
        sensitivity = np.max([_distance(run[k][off], b[off]) for run in runs], axis=0)
        errors = _distance(a[off], exact[off]), _distance(b[off], exact[off])
        guilty = (_distance(a[off], b[off]) > _BEYOND_ROUNDING * sensitivity) & (
            errors[0] > _BEYOND_ROUNDING * errors[1]
        )
        unstable = max(int(differs(run[k], b).sum()) for run in runs)
        if guilty.sum() > unstable:  # where results are chaotic, some elements look guilty by chance
            wrong += int(guilty.sum())
            slow_error = max(slow_error, float(errors[0][guilty].max()))
            fast_error = max(fast_error, float(errors[1][guilty].max()))
    total = sum(x.size for x in got)
    return {"wrong": wrong, "total": total, "slow_error": slow_error, "fast_error": fast_error}


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distance = np.abs(a.astype(complex) - b.astype(complex))
    return np.where((a == b) | ((a != a) & (b != b)), 0.0, np.nan_to_num(distance, nan=np.inf, posinf=np.inf))


def _in_float64(program: dict[str, Any], precise: dict[str, Any]) -> list[np.ndarray]:
    _, arguments = prepare(program)
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        inexact = lambda x: jnp.issubdtype(x.dtype, jnp.inexact)  # noqa: E731
        wide = [x.astype(complex if x.dtype.kind == "c" else float) if inexact(x) else x for x in arguments]
        return widened(_run(precise, lambda _, value: value, wide))
    finally:
        jax.config.update("jax_enable_x64", before)
