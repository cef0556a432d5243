"""The sentences that the draft, the page and the terminal share."""

from xlamin import baselines
from xlamin.explain.versions import Verdict, fixed_in
from xlamin.policy import HELPS
from xlamin.report import opening
from xlamin.report.record import Report
from xlamin.symptoms.verdict import Seen

_LONGEST_TITLE = 256  # as GitHub has it


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def size(bytes: float) -> str:
    return f"{bytes / 1e9:,.2f} GB" if bytes >= 1e9 else f"{bytes / 1e6:.3g} MB"


def trials(count: int) -> str:
    return "1 trial" if count == 1 else f"{count} trials"


def ratio(seen: Seen) -> str:
    return f"{seen.ratio:.2f}x" if seen.ratio else "not measured"


def reduced_size(report: Report) -> str:
    """Follows "from so many ops to"."""
    if not report.scaling:
        return str(report.ops.reduced)
    return f"a loop of {report.scaling[-1].n} repeats ({report.ops.reduced:,} ops when unrolled)"


def title(report: Report) -> str:
    """Holds only our words and the names of ops, passes and options."""
    subject = " + ".join(report.kinds) or "A small program"
    if report.scaling:
        subject += " in an unrolled loop"
    if report.setup.first_bad:
        subject = f"Regression in jax {report.setup.first_bad}: {subject}"
    headline, name = report.criterion.headline(report.reduced, report.other_way), opening.at_fault(report)
    cause = f" ({name})" if name and name not in headline else ""
    return f"[XLA:{report.setup.backend.upper()}] {subject} {headline}{cause}"[:_LONGEST_TITLE]


def matter(report: Report) -> str:
    return report.criterion.matter(report.other_way)


def same_fault(report: Report) -> str:
    """Whether the repro was shown to have the original's fault. It holds none of the user's names."""
    found = report.same_fault
    if not report.is_reduced:
        return "The script is the whole original function: no smaller program could be confirmed."
    if not baselines.curing(report.symptom):
        return ""
    if found is None:
        kept = " It keeps the costliest op of the original's hottest kernel." if report.keeps_hottest_op else ""
        return f"Not shown to be the original function's fault: nothing was found that cures that function.{kept}"
    phrase, is_shown = baselines.find(found.cure).phrase, found.reduced >= HELPS
    opening = "Shown" if is_shown else "Not shown"
    if found.cure == report.baseline and found.original == 1:
        effect = "both lose the symptom"
    elif report.reduced.ratio:
        effect = f"the original loses {100 * found.original:.0f}% of its gap, and the script {100 * found.reduced:.0f}%"
    else:
        effect = "both lose the symptom" if is_shown else "the original loses the symptom, and the script does not"
    extent = "a part of " if found.original < HELPS else ""
    return f"{opening} to be {extent}the original function's fault: {phrase}, {effect}."


def upgrade(report: Report) -> str | None:
    fixed = report.environment and fixed_in(report.versions or {}, report.environment.jax)
    return f"Fixed in {fixed}: upgrade." if fixed else None


def outcome(verdict: Verdict) -> str:
    return {True: "reproduces", False: "does not reproduce", None: "untested"}[verdict.reproduces]


def boundaries(report: Report) -> list[str]:
    names = {
        "first_bad": "First bad release for the script",
        "first_bad_original": "First bad release for the original function",
        "first_fixed": "First fixed release",
    }
    return [f"{names[key]}: {version}." for key, version in report.boundaries.items() if key in names]
