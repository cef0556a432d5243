"""Finds a function whose calls cost less than the Python around them, and says which Python that is."""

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
    "arrays through jax.jit, and merge them again within the function. nnx.cached_partial spares some of the walk too.",
    "equinox": "Flatten the model once, before the loop, with jax.tree.flatten. Pass its leaves through jax.jit, and "
    "unflatten them within the function.",
}
_UNWRAP = "Call jax.jit directly, on flat arrays that stay flat from call to call."
_FEWER_ARRAYS = (
    "Stack the arrays that have one shape, or join them with ravel_pytree, or take many steps in one lax.scan."
)
_LONGER_STEPS = "Take many steps in one call, with lax.scan within the jitted function, or batch them with jax.vmap."


def finding(function: Function, account: Account, kernel_seconds: float | None = None) -> Finding | None:
    """`kernel_seconds` is what a call's kernels take, once a worker has measured that."""
    if function.calls < _MANY_CALLS or function.callbacks:
        return None
    call, arrays = (
        function.run_seconds / function.calls,
        max((each.array_count for each in function.variants), default=0),
    )
    lines = {(frame.file, frame.line) for frame in function.called_at}
    costs = (each for each in account.lines if each.library == function.jitted_by and each.source)
    wrapping = sum(each.seconds for each in costs if each.source and (each.source.file, each.source.line) in lines)
    is_mostly_dispatch = kernel_seconds is not None and call > 2 * kernel_seconds
    lost, kernels = (
        function.run_seconds - function.calls * (kernel_seconds or 0),
        f"{1e3 * (kernel_seconds or 0):.2g} ms",
    )
    if wrapping > function.run_seconds:
        lost, fix = wrapping, _WRAPPERS.get(function.jitted_by, _UNWRAP)
        walk, itself = _each(wrapping, function), _each(function.run_seconds, function)
        cause = (
            f"{function.jitted_by}'s jit walks the arguments in Python for {walk} a call, which itself takes {itself}"
        )
    elif is_mostly_dispatch and arrays >= _MANY_ARRAYS:
        fix = _FEWER_ARRAYS
        cause = f"passing its {arrays:,} arrays takes {_each(lost, function)} a call, and its kernels take {kernels}"
    elif is_mostly_dispatch and call < _TINY_CALL_SECONDS:
        fix = _LONGER_STEPS
        cause = f"each is a tiny step of {_each(function.run_seconds, function)}, of which its kernels take {kernels}"
    else:
        return None
    if lost < max(policy.LEAST_SAVING_SECONDS, policy.HOT_SHARE * account.total):
        return None
    summary = f"loses {lost:.1f} s on dispatching its {function.calls:,} calls: {cause}"
    return Finding("dispatch", function, _calling_line(function), summary, lost, lost, None, cause, fix)


def _each(seconds: float, function: Function) -> str:
    return f"{1e3 * seconds / function.calls:.3g} ms"


def _calling_line(function: Function) -> Source | None:
    source = source_of(function.called_at[-1:], read_lines=True)
    return source.without_stack if source else function.source
