"""Gives a sentence to each large part of the account that no finding explains."""

from collections.abc import Iterator, Sequence

from xlamin import policy
from xlamin.capture.recording import Account, Function
from xlamin.triage.findings import Finding

_EXPLAINED_BY = {
    "tracing": ("unrolled", "recompile"),
    "compiling": ("cache", "compile", "recompile", "unrolled"),
    "unjitted": ("unjitted",),
    "callbacks": ("callback",),
    "python": ("dispatch",),
}
_KINDS = {"compiling": ("compiling", "compiling ops"), "unjitted": ("unjitted", "copying")}
_SENTENCES = {
    "imports": "Imports and JAX's start take {seconds}, once a run{most}.",
    "tracing": "Tracing takes {seconds}{most}. It is paid once for each signature, in every run.",
    "compiling": "Compiling takes {seconds}{most}. A longer run would pay no more for it, unless shapes keep changing.",
    "unjitted": "Ops outside jit take {seconds}{most}. There are {ops:,} of them, and jit can fuse those that repeat.",
    "callbacks": "Host callbacks take {seconds}{most}. Return the values from the function, or call back less often.",
    "python": "Python outside JAX takes {seconds}{most}. xlamin does not look into it, but a Python profiler does.",
}


def notes(account: Account, functions: Sequence[Function], findings: Sequence[Finding]) -> Iterator[str]:
    """Yields a sentence for each large, unexplained part but the jitted calls, which have their own rows."""
    kinds = {finding.kind for finding in findings}
    for part, sentence in _SENTENCES.items():
        seconds = account.seconds[part]
        if seconds > policy.HOT_SHARE * account.total and kinds.isdisjoint(_EXPLAINED_BY.get(part, ())):
            most = _dearest(part, account, functions)
            share = f"{seconds:.1f} s, or {seconds / account.total:.0%} of the run"
            yield sentence.format(seconds=share, most=most and f", with {most}", ops=account.ops)


def _dearest(part: str, account: Account, functions: Sequence[Function]) -> str:
    """Returns the function or the line that has the most of the part, with its seconds."""
    if part == "tracing":
        slowest = max(functions, key=lambda each: each.trace_seconds, default=None)
        return f"{slowest.trace_seconds:.1f} s for {slowest.name}" if slowest else ""
    costs = [*account.lines, *(cost for function in functions for cost in function.callbacks)]
    own = (each for each in costs if each.kind in _KINDS.get(part, (part,)) and each.source)
    dearest = max(own, key=lambda each: each.seconds, default=None)
    if dearest is None or dearest.seconds < policy.HOT_SHARE * account.seconds[part]:
        return ""
    return f"{dearest.seconds:.1f} s at {dearest.source}"
