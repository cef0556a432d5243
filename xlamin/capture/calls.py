"""Describes one call of a jitted function, as the hooks hand it to the recorder."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from xlamin.capture.repeats import Repeats
from xlamin.capture.stacks import Place
from xlamin.program.comparison import Options


@dataclass
class Jit:
    """Says where a jitted function came from."""

    maker: str  # "jit" if code outside JAX called it; else "pmap", "shard_map", a primitive's name, or "jax"
    stack: tuple[Place, ...]
    made_at: float = field(default_factory=time.monotonic)
    repeats: Repeats | None = None  # counts its calls, once JAX's fast path has it


@dataclass(frozen=True)
class Arguments:
    """Holds the arguments of a call as it was written."""

    args: Sequence[Any]
    kwargs: dict[str, Any]
    static_argnums: tuple[int, ...] = ()
    static_argnames: tuple[str, ...] = ()
    jit_info: Any = None  # JAX's record of the jit's options

    @classmethod
    def of(cls, jit_info: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> "Arguments":
        return cls(args, kwargs, jit_info.static_argnums, jit_info.static_argnames, jit_info)

    def split(self) -> tuple[dict[int | str, Any], dict[int | str, Any]]:
        """Returns the static arguments and the others, by position or name, in the order in which jit takes them."""
        count = len(self.args)
        is_static = {*(k % count for k in self.static_argnums if -count <= k < count), *self.static_argnames}
        given: dict[int | str, Any] = dict([*enumerate(self.args), *sorted(self.kwargs.items())])
        static = {key: given.pop(key) for key in list(given) if key in is_static}
        return static, given


@dataclass(frozen=True)
class Call:
    jit: Jit
    function: Callable[..., Any]
    name: str
    jaxpr: Any
    arrays: Sequence[Any] | None  # the jaxpr's inputs; None if only their shapes are known
    arguments: Arguments | None  # None under grad and vmap, where XLA gets a rewritten function
    options: Options
    trace_seconds: float
    lower: Callable[[tuple[str, ...] | None], Any]  # for these platforms; JAX caches the lowering
    compile: Callable[[Any], object] | None = None  # takes the lowering
    execute: Callable[[Sequence[Any]], Sequence[Any]] | None = None  # from flat inputs to flat outputs
    route: tuple[CodeType, ...] = ()  # tells apart what grad and vmap make of one function

    def run(self) -> Sequence[Any]:
        """Returns the outputs. A call that is only lowered or compiled has none."""
        return self.execute(self.arrays or ()) if self.execute else ()
