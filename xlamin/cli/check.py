"""Defines the `check` command."""

import json
import sys
from typing import Any

import click

from xlamin.cli.options import (
    COULD_NOT_TELL,
    FOUND,
    NOTHING,
    baseline_option,
    platform_options,
    subject_options,
    symptom_option,
    target_of,
)

_MOST_ROWS = 30


@click.command()
@subject_options
@symptom_option
@baseline_option
@click.option("--quick", is_flag=True, help="End after the account of the run, and what needs no exploring.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def check(words: tuple[str, ...], module: str | None, quick: bool, as_json: bool, **options: Any) -> None:
    """Find where a script's time and memory go, and what is wrong; or what recompiles in a JAX_LOG_COMPILES=1 log."""
    target = target_of(words, module)
    from xlamin.cli.terminal import Terminal, show, show_table
    from xlamin.pipeline import check as pipeline
    from xlamin.pipeline.request import Request
    from xlamin.report import diagnosis
    from xlamin.report.invocation import Invocation
    from xlamin.triage.question import Question
    from xlamin.triage.triage import Interrupted

    question = Question(**{name: options.pop(name) for name in ("function", "symptom", "baseline")}, is_quick=quick)
    interruption = None
    with Terminal(shows_account=not as_json) as terminal:
        try:
            triage = pipeline.check(target, Request(question, **options), terminal)
        except Interrupted as early:
            triage, interruption = early.known, early
    invocation = Invocation(target, platform_options(options), question.baseline)
    if as_json:
        click.echo(json.dumps(diagnosis.as_data(triage, invocation), indent=2))
    else:
        if triage.rows:
            show_table(diagnosis.COLUMNS, map(diagnosis.cells, triage.rows[:_MOST_ROWS]))
        if len(triage.rows) > _MOST_ROWS:
            show([f"... and {len(triage.rows) - _MOST_ROWS} more; see --json."])
        show(diagnosis.lines(triage, invocation))
    if interruption:
        raise interruption
    sys.exit(FOUND if triage.findings else NOTHING if triage.complete else COULD_NOT_TELL)
