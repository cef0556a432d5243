"""Runs a script of `lift_watched` without jit, with something done to each watched op."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np

from xlamin import compat
from xlamin.worker.runner import interpreter, script
from xlamin.worker.runner.compare import widened

# From the run's dial, the op's position and note, the op as a function, and its operands by id, to its result.
Treatment = Callable[[Any, int, Any, Callable[..., Any], dict[int, Any]], Any]

_MOST_REMEMBERED = 2  # a program and its reference
_interpreted: dict[str, tuple[Callable[..., list[np.ndarray]], Sequence[Any]]] = {}  # by their sources


def untreated(dial: Any, position: int, note: Any, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
    return compute(*operands.values())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the function jitted even where loops run on the host.

    A treatment would otherwise cost a dispatch for each of its ops.
    """
    return jax.disable_jit(False)(jax.jit(function))


@contextmanager
def x64(is_on: bool) -> Iterator[None]:
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", is_on)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)


def scope_of(program: dict[str, Any], **hooks: Any) -> dict[str, Any]:
    exec(f"import jax.numpy as jnp, numpy as np\nfrom jax import lax\n{program['source']}", hooks)
    return hooks


def _on_numpy(program: dict[str, Any]) -> tuple[Callable[..., list[np.ndarray]], Sequence[Any]]:
    """Returns a function from inputs to outputs, and the inputs. It takes the further arguments of an `Interpreted`."""
    source = program["source"]
    if source not in _interpreted:
        if len(_interpreted) == _MOST_REMEMBERED:
            del _interpreted[next(iter(_interpreted))]
        scope = scope_of(program, watch=interpreter.mark)
        captured, inputs = scope["CAPTURED"], scope["make_inputs"]()
        with x64(program["x64"]):
            traced = interpreter.Interpreted(scope[program["function"]], [*captured, *inputs])

        def run(given: Sequence[Any], watcher: Any = None, most_steps: float = math.inf) -> list[np.ndarray]:
            with x64(program["x64"]):
                return traced([*captured, *given], watcher, most_steps)

        _interpreted[source] = run, inputs
    return _interpreted[source]


def exceeds(program: dict[str, Any], steps: int) -> bool:
    """Returns whether the program's while loops take more than so many steps."""
    run, inputs = _on_numpy(program)
    try:
        run(inputs, most_steps=steps)
    except interpreter.TooManySteps:
        return True
    return False


def use_numpy_for(side: str, program: dict[str, Any]) -> None:
    """Has NumPy compute this side of the loaded script. On the script's own inputs it does so only once."""
    run, inputs = _on_numpy(program)[0], list(script.inputs)
    outputs = run(inputs)
    script.sides[side] = lambda *given: outputs if all(map(operator.is_, given, inputs)) else run(given)


def runner(
    program: dict[str, Any],
    treat: Treatment = untreated,
    *,
    on_host: bool = False,
    drive: Any = None,
    by_numpy: bool = False,
) -> Callable[..., list[np.ndarray]]:
    """Returns a function from the numbers of a dial to the outputs. Unless `on_host`, each loop is compiled, once."""

    def watch(dial: Any, position: int, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
        return treat(dial, position, program["notes"][position], compute, operands)

    on_host |= not program["has_loops"]
    if by_numpy and on_host and jax.default_backend() == "cpu":
        on_numpy, made = _on_numpy(program)
        inputs = script.changed(made)
        return lambda *numbers: widened(on_numpy(inputs, partial(watch, np.array(numbers, np.int32))))
    scope = scope_of(program, drive=drive)
    arguments = [*scope["CAPTURED"], *script.changed(scope["make_inputs"]())]

    def function(dial: Any, *arrays: Any) -> Any:
        scope["watch"] = partial(watch, dial)
        return scope[program["function"]](*arrays)

    traced: list[Callable[..., Any]] = []

    def run(*numbers: int) -> list[np.ndarray]:
        dial = np.array(numbers, np.int32)
        with x64(program["x64"]):
            if on_host:
                with jax.disable_jit(program["has_loops"]):
                    return widened(function(dial, *arguments))
            if not traced:
                traced.append(compat.jaxpr_function(jax.make_jaxpr(function)(dial, *arguments)))
            return widened(traced[0](dial, *arguments))

    return run
