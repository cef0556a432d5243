"""Defines the `compare` command."""

import json
import sys
from typing import Any

import click

from xlamin.cli.options import COULD_NOT_TELL, WORSE, TwoScripts, other_side_options, run_options, sides_of


@click.command(cls=TwoScripts)
@click.argument("words", nargs=-1, metavar="[OLD] SCRIPT [-- SCRIPT_ARGS]")
@other_side_options
@run_options
@click.option("--json", "as_json", is_flag=True, help="Print the verdicts as JSON.")
def compare(
    words: tuple[str, ...], module: str | None, since: str | None, release: str | None, as_json: bool, **options: Any
) -> None:
    """Judge an edit or an upgrade: whether the results are the same, and whether the whole run is faster.

    Each version runs once, the old one first, side effects and all.
    Exit status: 5 if the results differ or the run is slower, else 4 if either is unknown, else 0.
    """
    target, other = sides_of(words, module, since, release)
    if other is None:
        raise click.UsageError("Name the other side: give OLD and NEW, or SCRIPT with --since or --release.")
    from xlamin.cli.terminal import Terminal, show
    from xlamin.pipeline import compare as pipeline
    from xlamin.pipeline.request import Request
    from xlamin.report import comparison
    from xlamin.report.invocation import Invocation

    with Terminal() as terminal:
        verdict = pipeline.compare(target, other, Request(**options), terminal)
    invocation = Invocation(
        target, {"backend": options["backend"], "since": since, "release": release}, old=other.script
    )
    if as_json:
        click.echo(json.dumps(comparison.as_data(verdict, invocation), indent=2))
    else:
        show(comparison.lines(verdict, invocation))
    if verdict.results == "differ" or verdict.speed == "slower":
        sys.exit(WORSE)
    sys.exit(COULD_NOT_TELL if "unknown" in (verdict.results, verdict.speed) else 0)
