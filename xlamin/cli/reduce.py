"""Defines the `reduce` command."""

import sys
from typing import Any

import click

from xlamin.cli.options import (
    COULD_NOT_TELL,
    FOUND,
    NOTHING,
    PATH,
    TwoScripts,
    baseline_option,
    other_side_options,
    platform_options,
    sides_of,
    subject_options,
    symptom_option,
)


@click.command(cls=TwoScripts)
@subject_options
@other_side_options
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", help="A new or empty folder for the bundle. [default: xlamin-SCRIPT]"
)
@symptom_option
@baseline_option
@click.option(
    "--cause",
    metavar="LINE",
    help="The line of a finding, or page-faults, or warm-heap for the gap without them. [default: the largest]",
)
@click.option("--against", metavar="FUNCTION", help="Compare with another jitted function that the script calls.")
@click.option(
    "--test", metavar="COMMAND", help="Your own test. A .mlir path is appended, and exit 0 means interesting."
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Trials at once, where none is timed. [default: from the cores and the memory; 1 with --test]",
)
@click.option("--no-explain", is_flag=True, help="Skip the search for a culprit pass and a workaround.")
@click.option("--resume", is_flag=True, help="Go on from the best program so far in the output folder.")
@click.option("--anonymize", is_flag=True, help="Leave your function, variable and file names out of the bundle.")
def reduce(
    words: tuple[str, ...], module: str | None, since: str | None, release: str | None, no_explain: bool, **options: Any
) -> None:
    """Reduce the worst fault to a bundle: a repro, its HLO and an issue draft.

    SCRIPT is a Python script, a notebook, a StableHLO or HLO file, or an --xla_dump_to folder.
    A script or notebook really runs, side effects and all.
    With two scripts, --since or --release, it reduces the difference in cost that compare shows.
    """
    if sum(bool(options[name]) for name in ("baseline", "against", "test")) > 1 or (
        options["test"] and options["symptom"]
    ):
        raise click.UsageError("Give only one of --baseline, --against and --test, and no --symptom with --test.")
    target, other = sides_of(words, module, since, release)
    if other and any(options[name] for name in ("baseline", "against", "test", "target")):
        raise click.UsageError(
            "The other version is the baseline, so give no --baseline, --against, --test or --target."
        )
    from xlamin.cli.terminal import Terminal, show
    from xlamin.pipeline import reduce as pipeline
    from xlamin.pipeline.request import Request
    from xlamin.report.invocation import Invocation
    from xlamin.triage.question import Question

    question = Question(**{name: options.pop(name) for name in ("function", "symptom", "baseline", "against", "test")})
    with Terminal() as terminal:
        outcome = pipeline.reduce(
            target, target.stem, Request(question, explain=not no_explain, other_side=other, **options), terminal
        )
    # The commands that would be suggested are for one script, and whoever has a pair has the faster form already.
    show(outcome.lines(None if other else Invocation(target, platform_options(options), question.baseline)))
    if outcome.status == "confirmed":
        sys.exit(FOUND)
    sys.exit(NOTHING if outcome.status == "nothing" and outcome.complete else COULD_NOT_TELL)
