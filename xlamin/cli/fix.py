"""Defines the `fix` command."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from xlamin.cli.options import COULD_NOT_TELL, FOUND, NOTHING, platform_options, subject_options, target_of

if TYPE_CHECKING:
    from xlamin.pipeline.fix import Outcome
    from xlamin.report.invocation import Invocation


@click.command()
@subject_options
@click.option("--write", is_flag=True, help="Apply the patch to your files.")
@click.option("--unsafe-fixes", is_flag=True, help="Also make edits that assume something of your other data and code.")
def fix(words: tuple[str, ...], module: str | None, function: str | None, write: bool, **options: Any) -> None:
    """Print a patch to your code that works around the worst fault, once it is verified.

    SCRIPT is a Python script or a notebook. It runs once, side effects and all, and is never run patched.
    `git apply` takes the patch in the script's folder.
    """
    target = target_of(words, module)
    from xlamin.cli.terminal import Terminal
    from xlamin.pipeline import fix as pipeline
    from xlamin.pipeline.request import Request
    from xlamin.report.invocation import Invocation
    from xlamin.triage.question import Question

    with Terminal() as terminal:
        outcome = pipeline.fix(target, Request(Question(function=function), **options), terminal)
    invocation = Invocation(target, platform_options(options))
    if outcome.patch:
        click.echo(outcome.patch.diff, nl=False)
        if write:
            outcome.patch.write()
    for line in _patched(outcome, write, invocation) if outcome.patch else _unpatched(outcome, invocation):
        click.echo("".join(each if each.isprintable() else "?" for each in line), err=True)
    sys.exit(FOUND if outcome.patch else COULD_NOT_TELL if outcome.missed else NOTHING)


def _patched(outcome: "Outcome", is_written: bool, invocation: "Invocation") -> Iterator[str]:
    assert outcome.patch
    yield f"With this patch, {outcome.function} {outcome.gain}."
    yield from outcome.notes
    yield from _unsafe(outcome, invocation)
    if others := dict.fromkeys(each.function for each in outcome.findings if each.function != outcome.function):
        yield f"There are findings in {', '.join(others)} too. Run fix again once this is applied, or give --function."
    if is_written:
        yield f"Written to {', '.join(str(change.path) for change in outcome.patch.changes)}."
    else:
        yield f"The patch has not been applied. Give --write, or pipe this to git apply in {outcome.patch.folder}."


def _unsafe(outcome: "Outcome", invocation: "Invocation") -> Iterator[str]:
    if outcome.unsafe:
        yield "Not made, as it is unsafe:"
        yield from (f"  {line}" for line in outcome.unsafe.values())
        yield f"  If that holds: {invocation.command('fix', unsafe_fixes=True)}"


def _unpatched(outcome: "Outcome", invocation: "Invocation") -> Iterator[str]:
    if outcome.missed:
        yield "Could not tell whether an edit helps."
    else:
        yield "There is no safe patch." if outcome.unsafe else "There is no patch."
    yield from _unsafe(outcome, invocation)
    yield from outcome.advice
    if outcome.tried:
        yield "Tried:"
        yield from (f"  {name} {how}: {result}" for (name, how), result in outcome.tried.items())
    if outcome.missed:
        yield "Missed:"
        yield from (f"  {line}" for line in outcome.missed)
    for finding in outcome.findings:
        yield f"{finding.function} {finding.summary}. {finding.fix or ''}".rstrip()
    fault = next((finding for finding in outcome.findings if finding.fault), None)
    if fault:
        yield "To report it upstream:"
        yield f"  {invocation.command('reduce', function=fault.function, symptom=fault.kind)}"
    elif not outcome.findings:
        yield "No fault was found either. If you know a faster way, give it as --against or --baseline to:"
        yield f"  {invocation.command('reduce')}"
