"""Finds the Python loop that makes a function slow to trace and to compile, and what would compile it sooner."""

from collections.abc import Iterator

from xlamin import baselines, policy
from xlamin.capture.recording import Account, Function, Variant
from xlamin.explore.examination import Examination
from xlamin.explore.tradeoffs import CHEAPER_COMPILING, Tradeoff, tradeoffs
from xlamin.program.graph import Program
from xlamin.program.python_loops import PythonLoop, main_loop
from xlamin.program.rolling import rolled
from xlamin.triage.findings import Finding

_MANY_TRIPS = 32  # for a loop whose saving cannot be measured
_ADVICE = {
    "reduction": "It only combines its terms, so put them in one array and reduce that, as jnp.sum does.",
    "vmap": "Its trips do not depend on each other, so stack their inputs and use jax.vmap.",
    "scan": "Each trip needs the one before, so write it with lax.scan, over stacked inputs if they differ.",
    None: "Where its items have one shape, stack them and use jax.vmap or lax.scan. Or join them into one flat array.",
}


def building_seconds(function: Function, variant: Variant) -> float:
    """Returns what the script spent on tracing, lowering and compiling this program once."""
    return (function.trace_seconds + function.lower_seconds) / max(1, function.compilations) + variant.compile_seconds


def is_slow_to_build(function: Function, variant: Variant, account: Account | None) -> bool:
    least = max(policy.COSTLY_COMPILE_SECONDS, policy.HOT_SHARE * account.total) if account else float("inf")
    return building_seconds(function, variant) >= least


def unmeasured(function: Function, variant: Variant, program: Program) -> Finding | None:
    """Returns the finding as far as the ops and the source show it."""
    loop = main_loop(program, rolled(program), variant.callers)
    return _finding(function, variant, loop, None) if loop and loop.trips >= _MANY_TRIPS else None


def look(whole: Examination, short: Examination) -> Iterator[Finding]:
    """Yields the loop's finding. What XLA's cheaper compiling would save goes with it, or else is a lead."""
    function, variant = whole.function, whole.variant
    loop = main_loop(whole.program, rolled(whole.program), variant.callers)
    least = max(policy.LEAST_SAVING_SECONDS, policy.HOT_SHARE * building_seconds(function, variant))
    as_scan = None
    if loop and loop.replacement:
        as_scan = next(tradeoffs(whole, short, [baselines.find("rolled")], 0.0), None)
    is_cured = as_scan is not None and as_scan.saved >= least
    options = () if is_cured else CHEAPER_COMPILING.get(variant.setup.backend, ())
    cheaper = max(tradeoffs(whole, short, list(options), least), key=lambda each: each.saved, default=None)
    if cheaper and cheaper.saved >= least:
        advice = cheaper.baseline.advice
        if function.jitted_by != "jit" or function.library:  # the user has no jax.jit to give an option to
            advice = f"Set XLA_FLAGS={cheaper.baseline.flags}, which acts on every function."
        whole.notes.leads.append(f"{advice} With that, it {_in_words(cheaper, variant)}.")
    if loop and (is_cured or (not as_scan and loop.trips >= _MANY_TRIPS)):
        yield _finding(function, variant, loop, as_scan)
    elif loop and as_scan:
        whole.notes.leads.append(
            f"{loop.name.capitalize()} at {loop.source} is unrolled. A scan {_in_words(as_scan, variant)}."
        )


def _finding(function: Function, variant: Variant, loop: PythonLoop, as_scan: Tradeoff | None) -> Finding:
    seconds = building_seconds(function, variant)
    cause = f"{loop.name} of {loop.trips:,} trips makes {loop.share:.0%} of its {variant.ops:,} ops"
    summary = f"takes {seconds:.1f} s to trace and compile: {cause}"
    fix = f"jit writes out every trip. {_ADVICE[loop.replacement]}"
    if as_scan:
        fix += f" Measured as a scan, it {_in_words(as_scan, variant)}."
    saved = as_scan.saved if as_scan else seconds * loop.share
    return Finding(
        "unrolled", function, loop.source, summary, saved, saved, None, cause, fix, is_saving_measured=bool(as_scan)
    )


def _in_words(tradeoff: Tradeoff, variant: Variant) -> str:
    (compiling, compiling_now), (call, call_now) = tradeoff.compiling, tradeoff.calling
    verb = "saves" if tradeoff.saved > 0 else "loses"
    net = f"{verb} {abs(tradeoff.saved):.1f} s in a run of {variant.calls:,} calls"
    return (
        f"compiles in {compiling_now:.2f} s in place of {compiling:.2f}, and a call takes {1e3 * call_now:.3g} ms "
        f"in place of {1e3 * call:.3g}, which {net}"
    )
