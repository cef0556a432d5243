"""Words the note on a function that is slow to trace. The advice is for code that the user can edit."""

from xlamin.capture.recording import Function

_SLOW_SECONDS = 1.0


def tracing_note(function: Function) -> str | None:
    if function.trace_seconds <= max(_SLOW_SECONDS, function.compile_seconds / 2):
        return None
    fact = f"{function.name}: {function.trace_seconds:.1f} s went on tracing in Python, which is no XLA bug."
    reuse = "That is paid once a signature, so keep the shapes and the static arguments the same from call to call."
    if function.library:
        where = f", called at {function.source}" if function.source else ""
        return f"{fact} It is compiled by {function.library}{where}. {reuse}"
    for variant in function.variants[:1]:
        if call := variant.library_call:
            return f"{fact} Most of its ops come from {call.library}, called at {call.source}. {reuse}"
    return f"{fact} Write long Python loops as lax.scan, and move other Python work out of the function."
