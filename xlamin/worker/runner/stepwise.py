"""Runs a Program one op at a time, to see its values."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from xlamin.worker.runner import numpy_ops
from xlamin.worker.runner.compare import widened


def prepare(program: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    scope: dict[str, Any] = {}
    exec(f"import jax.numpy as jnp, numpy as np\nfrom jax import lax\n{program['preamble']}", scope)
    return scope, [*scope["CAPTURED"], *scope["make_inputs"]()]


def _run(program: dict[str, Any], visit: Callable[[int, Any], Any], *, by_numpy: bool = False) -> Any:
    """Runs the program step by step, and returns its result. Each value is replaced by `visit(id, value)`."""
    scope, arguments = prepare(program)
    for name, value in zip(program["parameters"], arguments):
        scope[name] = visit(int(name.strip("_v")), value)
    for step in program["steps"]:
        with numpy_ops.op_by_op() if by_numpy and not step.get("has_regions") else nullcontext():
            exec(step["code"], scope)
        for id in step["makes"]:
            scope[f"_v{id}_"] = visit(id, scope[f"_v{id}_"])
        for name in step["frees"]:
            scope.pop(name, None)
    return eval(program["result"], scope)


def ranges(program: dict[str, Any]) -> list[tuple[int, Any, Any]]:
    """Returns the id and the least and greatest finite element of every value that has one."""
    found = []

    def visit(id: int, value: Any) -> Any:
        x = widened(value)[0].real
        if x.dtype.kind == "f" and not np.isfinite([x.min(initial=0), x.max(initial=0)]).all():
            x = x[np.isfinite(x)]
        if x.size:
            convert = float if x.dtype.kind == "f" else int
            found.append((id, convert(x.min()), convert(x.max())))
        return value

    _run(program, visit, by_numpy=True)
    return found


def save_values(program: dict[str, Any], ids: list[int], folder: str) -> None:
    def visit(id: int, value: Any) -> Any:
        if id in ids:
            np.asarray(value).tofile(f"{folder}/{id}")
        return value

    steps = program["steps"]
    last = max((k for k, step in enumerate(steps) if set(ids).intersection(step["makes"])), default=-1)
    _run(program | {"steps": steps[: last + 1], "result": "None"}, visit)
