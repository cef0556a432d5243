"""Says what is known of a function in which no fault was found: what was tried, and its hottest line."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from xlamin.program.graph import Source
from xlamin.report.invocation import Invocation
from xlamin.triage.findings import Row

_WAYS = {
    "eager": "without jit",
    "op-by-op": "op by op",
    "barrier": "barriers",
    "option": "compiler options",
    "respelled": "equal spellings of its ops",
    "rewritten": "other ways to write its calls",
    "reordered": "other orders of its products",
    "unrolled": "unrolled loops",
    "numpy": "NumPy",
    "select": "selects for branches",
}


def of_function(row: Row, invocation: Invocation | None) -> Iterator[str]:
    yield f"No faster form of {row.function} is known:"
    if tried := _tried(row):
        yield f"  Tried for the time of a call, each with its best gain: {tried}."
    reasons = (line.removeprefix("run: ") for line in row.ruled_out if line.startswith("run: "))
    yield from (f"  No other way was timed, as {reason}." for reason in dict.fromkeys(reasons) if not tried)
    for source, share in _shares_by_line(row).most_common(1):
        yield f"  Its hottest line, with {min(share, 1):.0%} of a call, is {source}  {source.text}".rstrip()
    if invocation and invocation.has_source:
        yield f"  To judge an edit of your own against your last commit: {invocation.command('compare', since='HEAD')}"


def _shares_by_line(row: Row) -> Counter[Source]:
    shares = Counter[Source]()
    for kernel in row.kernels:
        for source in kernel.sources[:1]:
            shares[Source(source.file, source.line, "", source.text)] += kernel.share  # type: ignore[assignment]
    return shares


def _tried(row: Row) -> str:
    ratios = defaultdict(list)
    for spec, ratio in row.ratios.get("run", {}).items():
        ratios[spec.partition(":")[0]].append(ratio)
    return ", ".join(f"{_WAYS.get(kind, kind)} {max(each):.2g}x" for kind, each in ratios.items())
