"""Results as lines of plain text, for the terminal and for notebooks. A line that ends in a colon is a heading."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xlamin.measure.profile import Kernel
from xlamin.report import draft, words
from xlamin.report.bundle import Bundle
from xlamin.report.record import Report
from xlamin.symptoms import SYMPTOMS
from xlamin.triage.findings import Finding, Row, Triage

COLUMNS = ("function", "calls", "compilations", "trace", "compile", "run", "jit's time over the baseline's")


def status(ops: int, ratio: float | None, trials: int, seconds_left: float) -> str:
    return f"{ops:,} ops" + (f" at {ratio:.1f}x" if ratio else "") + f", {trials} trials, {seconds_left:.0f} s left"


def cells(row: Row) -> tuple[str, ...]:
    ratios = [
        f"{name} {ratio:.2f}x ({symptom})" for symptom, found in row.ratios.items() for name, ratio in found.items()
    ]
    times = (
        words.duration(seconds) if seconds else "-"
        for seconds in (row.trace_seconds, row.compile_seconds, row.run_seconds)
    )
    return row.function, str(row.calls or "-"), str(row.compilations or "-"), *times, ", ".join(ratios) or "-"


def of_findings(triage: Triage, command: Callable[[Finding], str] | None = None) -> Iterator[str]:
    yield from triage.notes
    for finding in triage.findings:
        yield f"[{finding.kind}] {finding.function}{f' ({finding.source})' if finding.source else ''} {finding.summary}"
        if finding.fix:
            yield from [f"    {finding.source.text}"] if finding.source and finding.source.text else []
            yield f"  This is not XLA's fault. {finding.fix}"
        elif command:
            yield f"  Next: {command(finding)}"
    if triage.missed:
        yield "Not examined:" if triage.findings else "Could not tell. Nothing was found, but not all was examined:"
        yield from (f"  {line}" for line in dict.fromkeys(triage.missed))
    elif not triage.findings:
        yield "Nothing to report."


def as_data(triage: Triage, command: Callable[[Finding], str]) -> dict[str, object]:
    def finding(each: Finding) -> dict[str, object]:
        return {
            "kind": each.kind,
            "function": each.function,
            "summary": each.summary,
            "seconds_lost": each.seconds_lost,
            "file": each.source and each.source.file,
            "line": each.source and each.source.line,
            "baseline": each.baseline and each.baseline.spec,
            "ratio": each.ratio,
            "command": command(each) if each.fault else None,
            "count": each.count,
            "cause": each.cause,
            "fix": each.fix,
        }

    def function(row: Row) -> dict[str, object]:
        fields = "function", "calls", "compilations", "trace_seconds", "compile_seconds", "run_seconds"
        ratios = {kind.ratios_key: row.ratios.get(name, {}) for name, kind in SYMPTOMS.items() if kind.ratios_key}
        return {name: getattr(row, name) for name in fields} | ratios | {"kernels": list(map(kernel, row.kernels))}

    def kernel(each: Kernel) -> dict[str, object]:
        source = each.sources[0] if each.sources else None
        return {"name": each.name, "share": each.share, "file": source and source.file, "line": source and source.line}

    return {
        "findings": list(map(finding, triage.findings)),
        "functions": list(map(function, triage.rows)),
        "notes": triage.notes + triage.missed,
        "complete": triage.complete,
    }


def of_check(triage: Triage) -> Iterator[str]:
    for row in triage.rows:
        name, *values = cells(row)
        yield f"{name}: " + "; ".join(f"{column} {value}" for column, value in zip(COLUMNS[1:], values) if value != "-")
    yield from of_findings(triage)


def _kernels(kernels: Sequence[Kernel]) -> Iterator[str]:
    for kernel in kernels[:5]:
        if kernel.share >= 0.03:
            lines = ", ".join(map(str, kernel.sources[:6])) + ", ..." * (len(kernel.sources) > 6)
            yield f"  {100 * kernel.share:3.0f}%  {kernel.name}  {lines}"


def of_nothing(triage: Triage, sharded_dumps: Path | None) -> Iterator[str]:
    yield from of_findings(triage)
    for row in sorted(triage.rows, key=lambda row: -(row.run_seconds or 0))[:5]:
        if row.ruled_out:
            yield f"Ruled out for {row.function}" + (
                f" ({words.duration(row.run_seconds)} a call):" if row.run_seconds else ":"
            )
            yield from (f"  {line}" for line in dict.fromkeys(row.ruled_out))
        if row.kernels:
            yield f"Where the time of {row.function} goes:"
            yield from _kernels(row.kernels)
    if sharded_dumps:
        yield "If you see a fault, it needs the sharding."
        yield f"The unreduced dumps, which are your whole model, are in {sharded_dumps}."


def of_unconfirmed(report: Report, folder: Path) -> Iterator[str]:
    yield f"Could not confirm the result in fresh processes, so there is no draft: {report.why}."
    yield f"The best program so far, of {report.ops.reduced} ops, is {folder / 'repro.py'}."
    yield "Run the same command with --resume, on a quieter machine or with a larger --budget."


def of_bundle(report: Report, folder: Path) -> Iterator[str]:
    bundle = Bundle(folder)
    yield from filter(None, [words.upgrade(report)])
    effort = f"in {report.trials} trials and {report.seconds:.0f} s"
    if report.is_reduced:
        yield f"Reduced {report.function} from {report.ops.original:,} ops to {report.ops.reduced}, {effort}:"
    else:
        yield f"Could not reduce the {report.ops.original:,} ops of {report.function}, {effort}:"
    yield f"  It {report.criterion.describe(report.reduced, report.other_way)}."
    if same_fault := words.same_fault(report):
        places = report.same_fault.places if report.same_fault else ()
        yield f"  {same_fault}" + (f" The place is {', '.join(places)}." if places else "")
    yield f"  {words.matter(report)}"
    yield from _causes(report)
    for version, verdict in (report.versions or {}).items():
        yield f"jax {version}: {words.outcome(verdict)} ({verdict.detail})"
    yield from words.boundaries(report)
    yield f"The bundle, in {folder}:"
    yield "  repro.py shows the fault, and report.html explains it."
    yield "  Only issue.md and attachments.zip are for posting. original.mlir and .work/ hold your whole model."
    if bundle.has_data:
        yield "  inputs.npz holds YOUR DATA, because random inputs lose the symptom. It is in attachments.zip."
    if words.upgrade(report):
        return
    if not any(verdict.latest for verdict in (report.versions or {}).values()):
        yield "Next, see whether it is fixed already, as many faults are:"
        yield f"  {shlex.join(['xlamin', 'explain', str(folder), '--versions', 'latest'])}"
    yield "To file it, look for duplicates, then use the command or the link, and attach attachments.zip:"
    yield from (f"  {link}" for link in draft.search_links(report))
    yield f"  {draft.gh_command(report, folder)}"
    yield f"  {draft.new_issue_link(report, bundle.text('issue.md'))}"


def _causes(report: Report) -> Iterator[str]:
    if report.culprits is not None:
        yield "Culprit:"
        for culprit in report.culprits:
            effect = f"{100 * culprit.removed:.0f}% of the gap" if culprit.ratio_without else "the symptom"
            yield f"  {culprit.name}: compiler_options={culprit.options!r} removes {effect}"
        yield from [] if report.culprits else [f"  No pass or option was found to remove it: {report.culprit_search}."]
    if report.original_kernels:
        yield f"Where the time of {report.function} goes:"
        yield from _kernels(report.original_kernels)
    if report.workarounds:
        yield f"Workarounds, measured on {report.function}:"
    for each in report.workarounds:
        amount = report.criterion.amount
        times = f" {amount(each.before)} -> {amount(each.after)}." if each.before and each.after else ""
        yield f"  {each.advice}{' ' + ', '.join(each.places) + '.' if each.places else ''}{times}"
