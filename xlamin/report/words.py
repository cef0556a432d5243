"""The sentences that the draft, the page and the terminal share."""

import mmap

from xlamin import baselines
from xlamin.explain.versions import Verdict, fixed_in
from xlamin.report.record import Report
from xlamin.symptoms.base import Evidence
from xlamin.symptoms.run import is_page_faults


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def ratio(evidence: Evidence) -> str:
    return f"{evidence.ratio:.2f}x" if evidence.ratio else "not measured"


def title(report: Report) -> str:
    """Holds only our words and the names of ops."""
    phrase, subject = baselines.find(report.baseline).phrase, " + ".join(report.kinds) or "A small program"
    times = f"{report.ratio.reduced or 0:.1f}x"
    what = {
        "run": f"{subject} runs {times} slower under jit than {phrase}",
        "compile": f"{subject} compiles {times} slower under jit than {phrase}",
        "mismatch": f"{subject} gives a wrong result under jit",
        "crash": f"{subject} under jit ends in {report.reduced.why.partition(':')[0]}",
        "test": f"Reduced test case: {subject}",
    }[report.symptom]
    return f"[XLA:{report.setup.backend.upper()}] {what}"


def matter(report: Report) -> str:
    """Whose matter it is."""
    return {
        "mismatch": "This looks like a bug in XLA: the difference is far beyond what rounding explains.",
        "crash": "This looks like a bug in XLA: a valid module should compile and run, or be refused with an error.",
        "test": "What this shows, and whose matter it is, depends on the test; xlamin did not judge that.",
    }.get(report.symptom) or baselines.find(report.baseline).matter


def page_faults(report: Report) -> str | None:
    slow, fast = (report.reduced.figures.get(f"{side}_page_faults", 0) for side in ("slow", "fast"))
    cold = report.reduced.figures.get("cold_ratio")
    if not is_page_faults(report.reduced):
        return None
    return (
        f"A jitted call takes {slow:,.0f} page faults ({slow * mmap.PAGESIZE / 1e6:.0f} MB) "
        f"and the baseline {fast:,.0f}, so the gap may depend on the allocator. "
        "It was measured with the default one, and no MALLOC_* variable."
    ) + (f" With `malloc_trim(0)` before each call of either side, the ratio is {cold:.2f}x." if cold else "")


def upgrade(report: Report) -> str | None:
    fixed = report.environment and fixed_in(report.versions or {}, report.environment.jax)
    return f"Fixed in {fixed}: upgrade." if fixed else None


def latest(report: Report) -> str:
    tried = [(name, each) for name, each in (report.versions or {}).items() if each.latest]
    if not tried:
        return "Whether the latest release has it was not checked."
    return f"The latest release, jax {tried[-1][0]}: {outcome(tried[-1][1])}."


def outcome(verdict: Verdict) -> str:
    return {True: "reproduces", False: "does not reproduce", None: "untested"}[verdict.reproduces]


def boundaries(report: Report) -> list[str]:
    names = {
        "first_bad": "First bad release for the script",
        "first_bad_original": "First bad release for the original function",
        "first_fixed": "First fixed release",
    }
    return [f"{names[key]}: {version}." for key, version in report.boundaries.items() if key in names]
