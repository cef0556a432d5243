"""What several commands share: options, and exit statuses."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from xlamin.capture.target import Target

FOUND, NOTHING, COULD_NOT_TELL = 0, 3, 4
PATH = click.Path(path_type=Path, readable=False)
_SECONDS = click.FloatRange(min=0, min_open=True, max=1e7)


def subject_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("words", nargs=-1, metavar="SCRIPT [-- SCRIPT_ARGS]"),
        click.option("-m", "--module", metavar="NAME", help="Run a module, as python -m does, in place of SCRIPT."),
        click.option("--function", metavar="NAME", help="The jitted function. [default: the one that loses most time]"),
        click.option("--backend", metavar="NAME", help="cpu, gpu or tpu. [default: JAX's own]"),
        click.option(
            "--target", metavar="GPU", help="Compile for h100, a100, l4, b200 or a target config, with no GPU."
        ),
        click.option(
            "--budget",
            type=_SECONDS,
            metavar="SECONDS",
            help="For the whole command. The script is stopped at half of it. [default: 600, after the script's end]",
        ),
        click.option(
            "--capture-seconds",
            type=_SECONDS,
            metavar="SECONDS",
            help="Stop the script once it has shown no new jitted call for so long. [default: it is never stopped]",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def platform_options(options: dict[str, Any]) -> dict[str, str | None]:
    """Those that every next command needs too."""
    return {name: options[name] for name in ("backend", "target")}


def _known_symptom(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from xlamin.pipeline.request import symptom_names

    return click.Choice(symptom_names()).convert(name, parameter, context)


def target_of(words: tuple[str, ...], module: str | None) -> "Target":
    from xlamin.capture.target import Target

    if module:
        return Target("module", module, words)
    if not words:
        raise click.UsageError("Missing argument 'SCRIPT'.")
    return Target.of_path(Path(words[0]), words[1:])


symptom_option = click.option(
    "--symptom",
    metavar="NAME",
    callback=_known_symptom,
    help="crash, mismatch, run, compile or memory. [default: all]",
)
baseline_option = click.option(
    "--baseline",
    metavar="NAME",
    help="Such as eager, barrier, respelled, option[:NAME=VALUE] or version:V|previous|bisect. [default: the clearest]",
)
