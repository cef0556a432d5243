"""Puts the verdicts of `compare` into lines of text, and into JSON. A line that ends in a colon is a heading."""

from collections.abc import Callable, Iterator

import msgspec

from xlamin import policy
from xlamin.capture.recording import Account, Function
from xlamin.judge.values import Disagreement
from xlamin.report import account, words
from xlamin.report.invocation import Invocation
from xlamin.versions.verdicts import FunctionVerdict, Verdict

_LEAST_SECONDS = 0.005  # of a part of the account that is shown


def lines(verdict: Verdict, invocation: Invocation | None = None) -> Iterator[str]:
    if verdict.accounts:
        yield from _accounts(*verdict.accounts)
    for function in verdict.functions:
        yield from _of_function(function, verdict, invocation)
    yield from (f"Not known: {doubt.rstrip('.')}." for doubt in verdict.doubts)
    yield f"Results: {verdict.results}."
    yield f"Speed: {verdict.speed}. {verdict.why_speed}".rstrip()


def _accounts(old: Account, new: Account) -> Iterator[str]:
    yield "Where the seconds went, in one run of each:"
    yield f"  {'old':>8}  {'new':>8}"
    rows = [(old.seconds[part], new.seconds[part], name) for part, name in account.NAMES.items()]
    for before, after, name in [*rows, (old.total, new.total, "in all")]:
        if max(before, after) >= _LEAST_SECONDS:
            yield f"  {before:8.2f}  {after:8.2f}  {name}"


def _of_function(function: FunctionVerdict, verdict: Verdict, invocation: Invocation | None) -> Iterator[str]:
    old, new, difference = function.old, function.new, function.difference
    renamed = f", which was {old.name}" if old and old.name != function.name else ""
    yield f"[{function.results}] {function.name}{renamed}"
    if difference:
        yield f"  {difference.words}"
        if difference.source:
            yield f"  It comes from {difference.source}  {difference.source.text}".rstrip()
    else:
        yield from (f"  Not known, as {doubt.rstrip('.')}." for doubt in dict.fromkeys(function.doubts))
        for what in dict.fromkeys(what for what, _ in function.grounds):
            inputs = dict.fromkeys(inputs for each, inputs in function.grounds if each == what)
            yield f"  The same {what} on: {'; '.join(inputs)}."
    yield from (f"  Caveat: {caveat}" for caveat in dict.fromkeys(function.caveats))
    if old and new:
        yield from _costs(function, old, new)
    if verdict.release and old and new:
        yield f"  {_whose_change(function)}"
    if invocation and (command := reduce_command(function, verdict, invocation)):
        to = "JAX" if function.is_jaxs_matter else "XLA"
        yield f"  The same values cost much more on one side. For an issue draft to {to}: {command}"
        if verdict.release and not function.is_jaxs_matter:
            alone = Invocation(invocation.target, {"backend": invocation.options["backend"]})
            bisection = alone.command("reduce", function=function.name, baseline="version:bisect")
            yield f"  To find the first bad release: {bisection}"


def _costs(function: FunctionVerdict, old: Function, new: Function) -> Iterator[str]:
    def both(measure: Callable[[Function], float]) -> str:
        return f"{words.duration(measure(old))} to {words.duration(measure(new))}"

    if (timed := function.dearest) and (gap := timed.gap):
        ratio = gap.estimate
        if ratio.ratio >= 1:
            way, times, low, high = "faster", ratio.ratio, ratio.low, ratio.high
        else:
            way, times, low, high = "slower", 1 / ratio.ratio, 1 / ratio.high, 1 / ratio.low
        seconds = f"{words.duration(gap.slow)} to {words.duration(gap.fast)}"
        yield f"  A call: {seconds}, {times:.2f}x {way} (95% interval: {low:.2f} to {high:.2f})."
    if timed and timed.scratch:
        yield f"  Temporaries: {words.size(timed.scratch[0])} to {words.size(timed.scratch[1])}."
    if old.calls and not (function.is_same_module and old.compilations == new.compilations):
        counts = f"{old.calls:,} to {new.calls:,} calls, {old.compilations:,} to {new.compilations:,} compilations"
        tracing, compiling = both(lambda each: each.trace_seconds), both(lambda each: each.compile_seconds)
        yield f"  In the runs: {counts}. Tracing {tracing}, compiling {compiling}."


def _whose_change(function: FunctionVerdict) -> str:
    if function.is_same_module:
        return "Both releases make the same module of it, so only its compilation has changed."
    if function.is_jaxs_matter:
        return "The releases make other modules of it, and the old module is quicker under this XLA too."
    return "The releases make other modules of it, but that does not make it slower under this XLA."


def reduce_command(function: FunctionVerdict, verdict: Verdict, invocation: Invocation) -> str | None:
    """Returns the command for a draft, if a call's time differs enough. Between releases, only a loss is a fault."""
    gap = function.dearest.gap if function.dearest else None
    if function.results != "same" or gap is None or abs(gap.gap) < policy.LEAST_RUN_GAP:
        return None
    least = policy.WORTH_REPORTING if verdict.release else policy.RESPELLED_RATIO
    is_slower, is_faster = 1 / gap.estimate.ratio > least, gap.estimate.ratio > least and not verdict.release
    return invocation.command("reduce", function=function.name) if is_slower or is_faster else None


def as_data(verdict: Verdict, invocation: Invocation) -> dict[str, object]:
    return {
        "results": verdict.results,
        "speed": verdict.speed,
        "functions": [_function_data(each, verdict, invocation) for each in verdict.functions],
        "time": verdict.accounts and {side: each.seconds for side, each in zip(("old", "new"), verdict.accounts)},
        "notes": [*verdict.doubts, *filter(None, [verdict.why_speed])],
    }


def _function_data(function: FunctionVerdict, verdict: Verdict, invocation: Invocation) -> dict[str, object]:
    difference, timed = function.difference, function.dearest
    source, gap = difference and difference.source, timed.gap if timed else None
    scratch = timed and timed.scratch
    seen = msgspec.to_builtins(difference.seen) if difference and isinstance(difference.seen, Disagreement) else {}
    return {
        "function": function.name,
        "results": function.results,
        "ratio": function.ratio,
        "interval": gap and [gap.estimate.low, gap.estimate.high],
        "file": source.file if source else None,
        "line": source.line if source else None,
        "difference": difference
        and {"summary": difference.words, "what": difference.what, "inputs": difference.inputs} | seen,
        "unknown": list(dict.fromkeys(function.doubts)),
        "caveats": list(dict.fromkeys(function.caveats)),
        "same_module": function.is_same_module,
        "command": reduce_command(function, verdict, invocation),
        "old": function.old and _side_data(function.old, gap and gap.slow, scratch and scratch[0]),
        "new": function.new and _side_data(function.new, gap and gap.fast, scratch and scratch[1]),
    }


def _side_data(function: Function, call_seconds: object, temporary_bytes: object) -> dict[str, object]:
    fields = "name", "calls", "compilations", "trace_seconds", "compile_seconds"
    of_the_run = {name: getattr(function, name) for name in fields}
    return of_the_run | {"call_seconds": call_seconds, "temporary_bytes": temporary_bytes}
