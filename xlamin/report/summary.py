"""Puts results into lines of plain text, for the terminal and notebooks. A line that ends in a colon is a heading."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from xlamin.report import diagnosis, draft, known_issues, leads, opening, words
from xlamin.report.bundle import LINK, Bundle
from xlamin.report.invocation import Invocation
from xlamin.report.record import Report
from xlamin.triage.findings import Finding, Triage


def status(ops: int, ratio: float | None, trials: int, seconds_left: float) -> str:
    best = f"{ops:,} ops" + (f" at {ratio:.1f}x" if ratio else "")
    return f"{best}, {words.trials(trials)}, {seconds_left:.0f} s left"


def of_nothing(triage: Triage, invocation: Invocation | None) -> Iterator[str]:
    yield from diagnosis.lines(triage, invocation, with_ruled_out=not triage.findings)


def of_the_rest(triage: Triage, reduced: Finding | None, invocation: Invocation | None) -> Iterator[str]:
    """Yields lines on what a reduction leaves out: the other findings, and what was not examined."""
    if others := [each for each in triage.findings if each is not reduced]:
        yield "Also found, and not reduced:"
        for finding in others:
            yield from diagnosis.of_finding(finding, invocation)
    if triage.missed:
        yield "Not examined:"
        yield from (f"  {line}" for line in dict.fromkeys(triage.missed))


def of_unconfirmed(report: Report, folder: Path) -> Iterator[str]:
    yield f"Could not confirm the result in fresh processes, so there is no draft: {report.why}."
    yield f"The best program so far, of {report.ops.reduced} ops, is {folder / 'repro.py'}."
    yield "Run the same command with --resume, on a quieter machine or with a larger --budget."


def of_bundle(report: Report, folder: Path, invocation: Invocation | None = None) -> Iterator[str]:
    bundle = Bundle(folder)
    yield from filter(None, [words.upgrade(report)])
    effort = f"in {words.trials(report.trials)} and {report.seconds:.0f} s"
    if report.is_reduced:
        yield f"Reduced {report.function} from {report.ops.original:,} ops to {words.reduced_size(report)}, {effort}:"
    else:
        yield f"Could not reduce the {report.ops.original:,} ops of {report.function}, {effort}:"
    yield f"  It {report.criterion.describe(report.reduced, report.other_way)}."
    if same_fault := words.same_fault(report):
        places = report.same_fault.places if report.same_fault else ()
        yield f"  {same_fault}" + (f" The place is {', '.join(places)}." if places else "")
    if extent := opening.extent(report):
        yield f"  {extent}"
    if report.part and invocation:
        again = invocation.command("reduce", function=report.function, cause=report.part.rest_name)
        yield f"  To reduce the rest: {again}"
    yield f"  {words.matter(report)}"
    yield from _causes(report)
    for version, verdict in (report.versions or {}).items():
        yield f"jax {version}: {words.outcome(verdict)} ({verdict.detail})"
    yield from words.boundaries(report)
    yield f"The bundle, in {folder}:"
    yield "  repro.py shows the fault, and report.html explains it."
    yield "  Only issue.md and attachments.zip are for posting. original.mlir and .work/ hold your whole model."
    if bundle.has_data:
        yield "  inputs.npz holds YOUR DATA: no seeded inputs were found to keep the symptom, so repro.py needs it."
        yield "  It is not in attachments.zip. If you choose to share it, zip it and attach it too:"
        yield f"    {shlex.join(['python', '-m', 'zipfile', '-c', 'inputs.zip', str(folder / 'inputs.npz')])}"
    if words.upgrade(report):
        return
    if invocation and invocation.has_source and report.criterion.runs_program:
        yield "To look for a patch that works around it today:"
        yield f"  {invocation.command('fix')}"
    if not any(verdict.latest for verdict in (report.versions or {}).values()):
        yield "The latest release was not checked. Many faults are fixed already, so check it first:"
        yield f"  {shlex.join(['xlamin', 'explain', str(folder), '--versions', 'latest'])}"
    if known := known_issues.like(report):
        yield "This looks like a known issue. Read it first, and if it is the same, add your repro there:"
        yield from (f"  {each.link} ({each.status})" for each in known)
    yield f"To file it, look for duplicates, then use the command or the link in {LINK}, and attach attachments.zip:"
    yield from (f"  {link}" for link in draft.search_links(report))
    yield f"  {draft.gh_command(report, folder)}"


def _causes(report: Report) -> Iterator[str]:
    if report.culprits is not None:
        yield "Culprit:"
        for culprit in report.culprits:
            effect = f"{100 * culprit.removed:.0f}% of the gap" if culprit.ratio_without else "the symptom"
            yield f"  {culprit.name}: compiler_options={culprit.options!r} removes {effect}"
        if not report.culprits and (baseline := report.other_way).flags:
            yield f"  {baseline.label}: the script's two sides differ only by {baseline.flags}"
        elif not report.culprits:
            yield f"  No pass or option was found to remove it: {report.culprit_search}."
    if fine := [variant.change for variant in report.variants if not variant.shows]:
        yield "The symptom is gone with:"
        yield from (f"  {change}" for change in fine)
    if report.original_kernels:
        yield f"Where the time of {report.function} goes:"
        yield from leads.of_kernels(report.original_kernels)
    if report.workarounds:
        yield f"Workarounds, measured on {report.function}:"
    for each in report.workarounds:
        amount = report.criterion.amount
        times = f" {amount(each.before)} -> {amount(each.after)}." if each.before and each.after else ""
        yield f"  {each.advice}{' ' + ', '.join(each.places) + '.' if each.places else ''}{times}"
