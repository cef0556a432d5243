"""Says what is known of a function in which no fault was found: its distance from the limit, and what was tried."""

from collections import defaultdict
from collections.abc import Iterator

from xlamin import policy
from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak, Work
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
# What xlamin leaves to a person, as it changes the results or needs knowledge of the data. By a word in the HLO.
_IDEAS = {
    "convolution(": "For a wide kernel, use an FFT (`method='fft'`) or a separable one. Both round differently.",
    " sort(": "If only a few of the sorted values are used, take them with `lax.top_k`, or sort once outside the loop.",
    "scatter(": "If the indices are sorted or unique, say so with `indices_are_sorted` or `unique_indices`.",
    "gather(": "Store the array so that its first axis is the one indexed, or use slices where indices are regular.",
    "custom-call(": "Reuse a matrix's factors, and take a Cholesky factor where it is positive definite.",
    "dot(": "Keep the intermediates of a chain of products small. One `jnp.einsum` of all operands does that.",
    "while(": "Give each trip of the loop more work, such as a batch, or make fewer trips.",
    "reduce(": "Keep a short axis, such as x, y and z, in separate arrays, and reduce a long one in a `lax.scan`.",
}
_LESS_WORK = "Only less work can help much: smaller arrays, a narrower dtype, or fewer calls."


def of_function(row: Row, peak: Peak | None) -> Iterator[str]:
    yield f"No fault was found in {row.function}:"
    share = _share_of_peak(row.kernels, peak) if peak else None
    if share is not None:
        reached = "about all" if share >= 1 else f"{share:.0%}" if share >= 0.01 else "under 1%"
        yield f"  Its kernels reach {reached} of what this machine can compute or move."
    if tried := _tried(row):
        yield f"  Tried, each with its best gain: {tried}."
    reasons = (line.removeprefix("run: ") for line in row.ruled_out if line.startswith("run: "))
    yield from (f"  No other way was timed, as {reason}." for reason in dict.fromkeys(reasons) if not tried)
    if share is not None and share > policy.NEAR_PEAK_SHARE:
        yield f"  {_LESS_WORK}"
    elif tried and row.kernels and (idea := _idea(row.kernels[0])):
        place = f" at {row.kernels[0].sources[0]}" if row.kernels[0].sources else ""
        yield f"  You could try this{place}, which was not measured. {idea}"


def _share_of_peak(kernels: list[Kernel], peak: Peak) -> float | None:
    """Returns it only if the work of most of the time is known."""
    known = [each for each in kernels if each.seconds and each.work != Work()]
    if sum(each.share for each in known) < policy.CURES:
        return None
    return sum(each.share * peak.share(each.work, each.seconds) for each in known)


def _tried(row: Row) -> str:
    ratios = defaultdict(list)
    for spec, ratio in row.ratios.get("run", {}).items():
        ratios[spec.partition(":")[0]].append(ratio)
    return ", ".join(f"{_WAYS.get(kind, kind)} {max(each):.1f}x" for kind, each in ratios.items())


def _idea(kernel: Kernel) -> str | None:
    return next((idea for word, idea in _IDEAS.items() if word in kernel.hlo), None)
