"""Finds a function whose calls cost less than the Python around them, and says which Python that is."""

from typing import NamedTuple

from xlamin import policy
from xlamin.capture.recording import Account, Function
from xlamin.program.graph import Source
from xlamin.program.locations import source_of
from xlamin.triage.findings import Finding

_MANY_ARRAYS = 100  # each takes JAX about a microsecond on its way in, and more on its way out
_TINY_CALL_SECONDS = 5e-5  # of which dispatching takes a good part
_MANY_CALLS = 20  # fewer say little of what a call costs
_WRAPPERS = {
    "flax": "Flatten the model and the optimizer once, before the loop, with nnx.split or jax.tree.flatten. Pass the "
    "arrays through jax.jit, and merge them again within the function. nnx.cached_partial spares only part of this.",
    "equinox": "Flatten the model once, before the loop, with jax.tree.flatten. Pass its leaves through jax.jit, and "
    "unflatten them within the function.",
}
_UNWRAP = "Call jax.jit directly, on flat arrays that stay flat from call to call."
_FEWER_ARRAYS = (
    "Stack the arrays that have one shape, or join them with ravel_pytree, or take many steps in one lax.scan."
)
_LONGER_STEPS = "Take many steps in one call, with lax.scan within the jitted function, or batch them with jax.vmap."


class _Loss(NamedTuple):
    seconds: float
    cause: str
    fix: str


def finding(function: Function, account: Account, kernel_seconds: float | None = None) -> Finding | None:
    """Returns the finding, if enough time is lost. `kernel_seconds` is what a worker measured of a call's kernels."""
    if function.calls < _MANY_CALLS or function.callbacks:
        return None
    loss = _in_the_wrapper(function, account)
    if loss is None and kernel_seconds is not None:
        loss = _in_jax(function, kernel_seconds)
    if loss is None or loss.seconds < max(policy.LEAST_SAVING_SECONDS, policy.HOT_SHARE * account.total):
        return None
    seconds, cause, fix = loss
    summary = f"loses {seconds:.1f} s on dispatching its {function.calls:,} calls: {cause}"
    return Finding("dispatch", function, _calling_line(function), summary, seconds, seconds, cause=cause, fix=fix)


def _in_the_wrapper(function: Function, account: Account) -> _Loss | None:
    """Returns the time in the Python of the library that jits the function, if that exceeds the time of the calls."""
    lines = {(frame.file, frame.line) for frame in function.called_at}
    seconds = sum(
        cost.seconds
        for cost in account.lines
        if cost.library == function.jitted_by and cost.source and (cost.source.file, cost.source.line) in lines
    )
    if seconds <= function.run_seconds:
        return None
    walk, call = _each(seconds, function), _each(function.run_seconds, function)
    cause = f"{function.jitted_by}'s jit walks the arguments in Python for {walk} a call, which itself takes {call}"
    return _Loss(seconds, cause, _WRAPPERS.get(function.jitted_by, _UNWRAP))


def _in_jax(function: Function, kernel_seconds: float) -> _Loss | None:
    """Returns the time of the calls beyond their kernels, if that is most of it and has a known cause."""
    seconds = function.run_seconds - function.calls * kernel_seconds
    if 2 * seconds <= function.run_seconds:
        return None
    kernels = f"its kernels take {1e3 * kernel_seconds:.2g} ms"
    arrays = max((each.array_count for each in function.variants), default=0)
    if arrays >= _MANY_ARRAYS:
        cause = f"passing its {arrays:,} arrays takes {_each(seconds, function)} a call, and {kernels}"
        return _Loss(seconds, cause, _FEWER_ARRAYS)
    if function.run_seconds < function.calls * _TINY_CALL_SECONDS:
        cause = f"each is a tiny step of {_each(function.run_seconds, function)}, of which {kernels}"
        return _Loss(seconds, cause, _LONGER_STEPS)
    return None


def _each(seconds: float, function: Function) -> str:
    return f"{1e3 * seconds / function.calls:.3g} ms"


def _calling_line(function: Function) -> Source | None:
    source = source_of(function.called_at[-1:], read_lines=True)
    return source.without_stack if source else function.source
