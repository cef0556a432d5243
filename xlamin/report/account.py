"""Puts the account of a run into lines of text."""

from collections.abc import Iterator, Sequence

from xlamin.capture.recording import Account, Cost, Function
from xlamin.report import words

NAMES = {
    "imports": "imports",
    "tracing": "tracing",
    "compiling": "compiling",
    "jitted": "jitted calls",
    "unjitted": "JAX calls outside jit",
    "callbacks": "host callbacks",
    "python": "other Python",
}
_KINDS = {"compiling": ("compiling", "compiling ops"), "unjitted": ("unjitted", "copying")}
_REMARKS = {"compiling ops": " for ops outside jit", "copying": " copying to the host"}
_LEAST_PART, _LEAST_LINE, _MOST_LINES = 0.005, 0.05, 3  # shares of the run, and lines under one part
_NOTICEABLE_OVERHEAD = 0.5  # of the run


def lines(account: Account, functions: Sequence[Function], *, was_stopped: bool) -> Iterator[str]:
    total = account.total or 1.0
    yield f"Where the script's {'first ' if was_stopped else ''}{words.duration(total)} went:"
    for part, seconds in sorted(account.seconds.items(), key=lambda each: -each[1]):
        if seconds >= _LEAST_PART * total or part == "jitted":
            yield f"  {100 * seconds / total:3.0f}%  {words.duration(seconds):>8}  {NAMES[part]}"
            details = _of_functions(functions, seconds) if part == "jitted" else _of_lines(part, account, functions)
            for spent, text in sorted(details, reverse=True)[:_MOST_LINES]:
                if spent >= _LEAST_LINE * total:
                    yield f"        {words.duration(spent):>8}    {text}"
    if account.overhead > _NOTICEABLE_OVERHEAD * total:
        yield f"  Watching it cost {words.duration(account.overhead)} more, which is left out."


def _of_functions(functions: Sequence[Function], total: float) -> Iterator[tuple[float, str]]:
    """Yields each function's part of `total`, with a line that names it.

    Their own clocks include the latency of capture's waits, which the total does not, so they are scaled to it.
    """
    spent = [max(0.0, each.running_seconds - each.callback_seconds) for each in functions]
    for each, seconds in zip(functions, spent):
        calls = f"{each.calls:,} call{'s' * (each.calls != 1)}" if each.calls else "a call that was cut off"
        place = f" ({each.source})" if each.source else ""
        yield seconds * total / (sum(spent) or 1.0), f"{each.name}{place}, {calls}"


def _of_lines(part: str, account: Account, functions: Sequence[Function]) -> Iterator[tuple[float, str]]:
    costs: list[Cost] = [*account.lines, *(cost for each in functions for cost in each.callbacks)]
    for cost in costs:
        if cost.kind in _KINDS.get(part, (part,)) and cost.source and part != "tracing":
            remark = f" in {cost.library}" if cost.library else _REMARKS.get(cost.kind, "")
            yield cost.seconds, f"{cost.source}{remark}  {cost.source.text}".rstrip()
    if part == "tracing":  # its samples are spread over the lines of the function
        yield from ((each.trace_seconds, each.name) for each in functions)
