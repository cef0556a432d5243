"""Makes the sentences that the draft, the page and the terminal share."""

import textwrap

from xlamin import baselines
from xlamin.explain.versions import Verdict, fixed_in
from xlamin.policy import HELPS
from xlamin.report import opening
from xlamin.report.record import Report
from xlamin.symptoms.verdict import Seen

_LONGEST_TITLE = 100  # a list of issues shows about so much


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def size(bytes: float) -> str:
    return f"{bytes / 1e9:,.2f} GB" if bytes >= 1e9 else f"{bytes / 1e6:.3g} MB"


def trials(count: int) -> str:
    return "1 trial" if count == 1 else f"{count} trials"


def ratio(seen: Seen) -> str:
    return f"{seen.ratio:.2f}x" if seen.ratio else "not measured"


def reduced_size(report: Report) -> str:
    """Returns the size of the reduced program, in words that follow "from so many ops to"."""
    if not report.scaling:
        return str(report.ops.reduced)
    return f"a loop of {report.scaling[-1].n} repeats ({report.ops.reduced:,} ops when unrolled)"


def title(report: Report) -> str:
    """Returns the fullest title that fits. It holds only our words and the names of ops, passes and options."""
    tag, baseline = f"[{report.other_way.project}:{report.setup.backend.upper()}] ", report.other_way
    if report.setup.first_bad:
        tag += f"Regression in jax {report.setup.first_bad}: "
    headline, name = report.criterion.headline(report.reduced, baseline), opening.at_fault(report)
    short = headline.replace(baseline.phrase, baseline.short_phrase)
    causes = [f" ({name})", ""] if name else [""]
    endings = [
        f"{words}{cause}"
        for cause in causes
        for words in (headline, short, short.replace(" under jit than", " than").replace(" under jit as", " as"))
        if not (cause and name in words)
    ]
    if name and name in headline:
        endings.insert(0, headline)
    titles = [f"{tag}{subject} {ending}" for subject in _subjects(report) for ending in endings]
    fitting = (each for each in titles if len(each) <= _LONGEST_TITLE)
    return next(fitting, textwrap.shorten(titles[-1], _LONGEST_TITLE, placeholder=" ..."))


def _subjects(report: Report) -> list[str]:
    """Returns the ways to name what is at fault, the fullest first."""
    loop = " in an unrolled loop" if report.scaling else ""
    named = [" + ".join(report.kinds[:count]) + loop for count in range(len(report.kinds), 0, -1)]
    if report.mark:
        return [report.mark.words() + loop, report.mark.words(), report.mark.opcode]
    return named or ["A small program"]


def matter(report: Report) -> str:
    return report.criterion.matter(report.other_way)


def same_fault(report: Report) -> str:
    """Returns a sentence on whether the repro was shown to have the original's fault, without the user's names."""
    found = report.same_fault
    if not report.is_reduced:
        return "The script is the whole original function: no smaller program could be confirmed."
    if not baselines.curing(report.symptom):
        return ""
    marked = f"both have {report.mark.words()} at the same op" if report.mark else ""
    if report.mark and report.mark.how == "itself":
        marked = f"it has the {report.mark.opcode} that takes the original's time"
    if found is None or (marked and found.reduced < HELPS):
        if marked:
            return f"Shown to be the original function's fault: {marked}."
        kept = " It keeps the op at fault in the original." if report.keeps_hottest_op else ""
        return f"Not shown to be the original function's fault: nothing was found that cures that function.{kept}"
    phrase, is_cured = baselines.find(found.cure).phrase, found.reduced >= HELPS
    if found.cure == report.baseline and found.original == 1:
        effect = "both lose the symptom"
    elif report.reduced.ratio:
        effect = f"the original loses {100 * found.original:.0f}% of its gap, and the script {100 * found.reduced:.0f}%"
    else:
        effect = "both lose the symptom" if is_cured else "the original loses the symptom, and the script does not"
    if not report.is_the_originals_fault:
        doubt = ", but that cures many different faults" if is_cured else ""
        return f"Not shown to be the original function's fault: {phrase}, {effect}{doubt}."
    extent = "a part of " if found.original < HELPS or report.part else ""
    return f"Shown to be {extent}the original function's fault: {marked}{'; ' if marked else ''}{phrase}, {effect}."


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
