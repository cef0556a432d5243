"""Finds where a traced function calls certain functions of JAX's, and has a helper take some of those calls.

Like `hooks`, this file knows private JAX: the function that `vmap` returns keeps its work in a cell named `fun`.
"""

import functools
import pkgutil
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import source_info_util, traceback_util

from xlamin.capture.rebinding import rebound
from xlamin.capture.stacks import Place, callers, is_jaxs_file, is_our_file, is_users_code
from xlamin.capture.tracing import OWN_FUNCTION, TRANSFORMS, VMAP, CallSite, Substitution
from xlamin.program.locations import is_users_file

traceback_util.register_exclusion(__file__)
source_info_util.register_exclusion(__file__)

_HELPER_FILE = f"{__file__} (helper)"  # as it is among our own files, its frames are in no op's stack
_DIFFERENTIATING = ("JVPTracer", "LinearizeTracer")


class _Making(NamedTuple):
    """Holds the call of a transform, such as `vmap`, that made a function."""

    transform: str
    place: Place
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class CallSites:
    """Watches call sites. A decorator makes a mapped function long before it is traced, so `install` comes first."""

    def __init__(self) -> None:
        self._made: weakref.WeakKeyDictionary[Any, _Making] = weakref.WeakKeyDictionary()
        self._found: dict[tuple[str, Place], CallSite] = {}
        self._watched_names: Sequence[str] = ()
        self._helpers: list[tuple[CallSite, Any]] = []

    def install(self) -> None:
        for name in TRANSFORMS:
            setattr(jax, name.removeprefix("jax."), self._remembering(name))

    def _remembering(self, name: str) -> Callable[..., Any]:
        original = pkgutil.resolve_name(name)

        @functools.wraps(original)
        def transform(*args: Any, **kwargs: Any) -> Any:
            made = original(*args, **kwargs)
            if isinstance(made, FunctionType) and (place := _caller()):
                made = made if name == VMAP else traceback_util.api_boundary(made)  # which gives it that cell
                self._made[made] = making = _Making(name, place, args, kwargs)
                self._take_over(made, making)
            return made

        return transform

    @contextmanager
    def watching(self, names: Sequence[str], substitutions: Sequence[Substitution]) -> Iterator[list[CallSite]]:
        """Lists the sites of these functions once the block has ended. The substitutions hold from here on."""
        self._helpers = [(site, _defined(each.helper)) for each in substitutions for site in each.sites]
        self._watched_names = names = [*names, *(site.function for site, _ in self._helpers)]
        self._found, found = {}, list[CallSite]()
        functions = {pkgutil.resolve_name(name): name for name in names if name not in (*TRANSFORMS, OWN_FUNCTION)}
        functions |= dict.fromkeys(_users_functions() if OWN_FUNCTION in names else (), OWN_FUNCTION)
        for made, making in list(self._made.items()):
            self._take_over(made, making)
        with rebound({function: self._watched(function, name) for function, name in functions.items()}):
            yield found
        found += self._found.values()

    def _watched(self, function: Any, name: str) -> Callable[..., Any]:
        @functools.wraps(function, updated=())
        def watched(*args: Any, **kwargs: Any) -> Any:
            if not ((place := _caller()) and (helper := self._helper_at(name, place, (args, kwargs)))):
                return function(*args, **kwargs)
            return (helper(function) if name == OWN_FUNCTION else helper)(*args, **kwargs)

        return watched

    def _take_over(self, made: FunctionType, making: _Making) -> None:
        if making.transform not in self._watched_names or made.__code__.co_freevars != ("fun",) or not made.__closure__:
            return
        (cell,) = made.__closure__
        original = cell.cell_contents

        def watched(*args: Any, **kwargs: Any) -> Any:
            in_axes = making.args[1] if len(making.args) > 1 else making.kwargs.get("in_axes", 0)
            arguments = _batches(in_axes, args) if making.transform == VMAP else args
            if helper := self._helper_at(making.transform, making.place, arguments):
                return helper(*making.args, **making.kwargs)(*args, **kwargs)
            return original(*args, **kwargs)

        cell.cell_contents = watched

    def _helper_at(self, name: str, place: Place, arguments: Any) -> Any:
        """Notes the call, and returns the helper that is to take it, if there is one."""
        if (site := self._found.get((name, place))) is None:
            arrays, stack = [each for each in jax.tree.leaves(arguments) if hasattr(each, "shape")], callers()
            own = next((each for each in (place, *stack) if each.is_users), place)
            site = self._found[name, place] = CallSite(name, place.frame, own.frame, [np.shape(x) for x in arrays])
            site.is_differentiated = any(type(each).__name__ in _DIFFERENTIATING for each in arrays)
        site.calls += 1
        if (running := _caller()) and running.frame not in site.running:
            site.running.append(running.frame)
        return next((helper for each, helper in self._helpers if site.is_at(each)), None)


def _caller() -> Place | None:
    """Returns the innermost place outside JAX and this file, unless that is in a helper or elsewhere in xlamin."""
    frame: Any = sys._getframe()
    while frame and (is_jaxs_file(frame.f_code.co_filename) or frame.f_code.co_filename == __file__):
        frame = frame.f_back
    return Place(frame.f_code, frame.f_lasti) if frame and not is_our_file(frame.f_code.co_filename) else None


def _batches(in_axes: Any, args: Sequence[Any]) -> list[Any]:
    """Returns an empty array as long as the mapped axis, if the axes are plain numbers."""
    axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(args)
    mapped = ((axis, leaf) for axis, arg in zip(axes, args) if isinstance(axis, int) for leaf in jax.tree.leaves(arg))
    return [np.empty((np.shape(leaf)[axis], 0)) for axis, leaf in mapped][:1]


def _users_functions() -> Iterator[FunctionType]:
    for module in list(sys.modules.values()):
        namespace = vars(module) if type(module) is ModuleType else {}
        if namespace.get("__name__") == "__main__" or is_users_file(namespace.get("__file__") or "<frozen"):
            functions = (each for each in namespace.values() if type(each) is FunctionType)
            yield from (each for each in functions if is_users_code(each.__code__))


def _defined(source: str) -> Any:
    """Returns the last function of this source, which is the helper. Any others serve it."""
    names: dict[str, Any] = {"functools": functools, "jax": jax, "jnp": jnp, "lax": jax.lax, "np": np}
    exec(compile(source, _HELPER_FILE, "exec"), names)
    return list(names.values())[-1]
