"""Defines what several commands share: options, and exit statuses."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from xlamin.capture.target import Target
    from xlamin.pipeline.request import OtherSide

FOUND, NOTHING, COULD_NOT_TELL, WORSE = 0, 3, 4, 5
PATH = click.Path(path_type=Path, readable=False)
_SECONDS = click.FloatRange(min=0, min_open=True, max=1e7)


class TwoScripts(click.Command):
    """Remembers how many words follow `--`, which tells a second script from an argument of the first."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        context.meta["script_arguments"] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(context, args)


def _with(command: Callable[..., None], *options: Callable[[Any], Any]) -> Callable[..., None]:
    for option in reversed(options):
        command = option(command)
    return command


def subject_options(command: Callable[..., None]) -> Callable[..., None]:
    return _with(
        command,
        click.argument("words", nargs=-1, metavar="SCRIPT [-- SCRIPT_ARGS]"),
        click.option(
            "--function",
            metavar="NAME",
            help="Examine only this jitted function, however small its share. [default: all]",
        ),
        click.option(
            "--target", metavar="GPU", help="Compile for h100, a100, l4, b200 or a target config, with no GPU."
        ),
        run_options,
    )


def other_side_options(command: Callable[..., None]) -> Callable[..., None]:
    return _with(
        command,
        click.option("--since", metavar="REVISION", help="Compare the working tree with this git revision."),
        click.option(
            "--release",
            metavar="VERSION",
            help="Compare the whole script under this jax, or under the Python at this path, with the installed one.",
        ),
    )


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    return _with(
        command,
        click.option("-m", "--module", metavar="NAME", help="Run a module, as python -m does, in place of SCRIPT."),
        click.option("--backend", metavar="NAME", help="cpu, gpu or tpu. [default: JAX's own]"),
        click.option(
            "--budget",
            type=_SECONDS,
            metavar="SECONDS",
            help="For the whole command. A script is stopped at half of it, or each of two at a third. "
            "[default: 600, after the script's end]",
        ),
        click.option(
            "--capture-seconds",
            type=_SECONDS,
            metavar="SECONDS",
            help="Stop the script once it has shown no new jitted call for so long. [default: it is never stopped]",
        ),
    )


def platform_options(options: dict[str, Any]) -> dict[str, str | None]:
    """Returns the values of --backend and --target, which a command that is suggested next needs too."""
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


def sides_of(
    words: tuple[str, ...], module: str | None, since: str | None, release: str | None
) -> tuple["Target", "OtherSide | None"]:
    """Returns the new version, and the old one if the command line names any."""
    from xlamin.pipeline.request import OtherSide

    count = len(words) - click.get_current_context().meta["script_arguments"]
    has_two_scripts = count == 2 and not module and words[1].lower().endswith((".py", ".ipynb"))
    if has_two_scripts + bool(since) + bool(release) > 1:
        raise click.UsageError("Give only one of a second script, --since and --release.")
    if has_two_scripts:
        return target_of(words[1:], None), OtherSide(script=target_of((words[0], *words[2:]), None))
    return target_of(words, module), OtherSide(since=since, release=release) if since or release else None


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
