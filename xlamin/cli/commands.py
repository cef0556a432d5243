"""The commands and their options."""

import errno
import json
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xlamin.errors import XlaminError
from xlamin.system import require_posix

if TYPE_CHECKING:
    from xlamin.capture.target import Target
    from xlamin.triage.findings import Finding

_FOUND, _NOTHING, _COULD_NOT_TELL = 0, 3, 4
_MOST_ROWS = 30
_SECONDS = click.FloatRange(min=0, min_open=True, max=1e7)
_PATH = click.Path(path_type=Path, readable=False)


class _Main(click.Group):
    def invoke(self, context: click.Context) -> Any:
        for number in (signal.SIGINT, signal.SIGTERM):  # a shell's background job starts with SIGINT ignored
            signal.signal(number, signal.default_int_handler)
        resumable = " Run the same command with --resume to go on." * (sys.argv[1:2] == ["reduce"])
        try:
            require_posix()
            return super().invoke(context)
        except XlaminError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            next_step = (
                f"Free some space.{resumable}"
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
                else "Check the path and its permissions."
            )
            raise click.ClickException(
                f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}. {next_step}"
            ) from None
        except KeyboardInterrupt:
            click.echo(
                f"Interrupted.{' Any best program so far is in the output folder.' * bool(resumable)}{resumable}",
                err=True,
            )
            context.exit(130)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xlamin")
def main() -> None:
    """Reduce a JAX program that jit makes slow, wrong or crash to a small repro and an XLA issue draft.

    Exit status: 0 done, or found something; 1 error; 2 wrong usage; 3 nothing to report; 4 could not tell;
    130 interrupted.
    """


def _subject_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("words", nargs=-1, metavar="SCRIPT [-- SCRIPT_ARGS]"),
        click.option("-m", "--module", metavar="NAME", help="Run a module, as python -m does, in place of SCRIPT."),
        click.option("--function", metavar="NAME", help="The jitted function. [default: the one that loses most time]"),
        click.option("--backend", metavar="NAME", help="cpu, gpu or tpu. [default: JAX's own]"),
        click.option(
            "--target", metavar="GPU", help="Compile for h100, a100, l4, b200 or a target config, with no GPU."
        ),
        click.option(
            "--budget", type=_SECONDS, default=600, metavar="SECONDS", help="For the whole command. [default: 600]"
        ),
        click.option(
            "--capture-seconds",
            type=_SECONDS,
            default=20,
            metavar="SECONDS",
            help="How long the script may run after its first jitted call. [default: 20]",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _symptom(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from xlamin.pipeline.request import symptom_names

    return click.Choice(symptom_names()).convert(name, parameter, context)


def _target(words: tuple[str, ...], module: str | None) -> "Target":
    from xlamin.capture.target import Target

    if module:
        return Target("module", module, words)
    if not words:
        raise click.UsageError("Missing argument 'SCRIPT'.")
    return Target.of_path(Path(words[0]), words[1:])


@main.command()
@_subject_options
@click.option(
    "-o", "--output", type=_PATH, metavar="DIR", help="A new or empty folder for the bundle. [default: xlamin-SCRIPT]"
)
@click.option(
    "--symptom", metavar="NAME", callback=_symptom, help="crash, mismatch, run or compile. [default: the worst found]"
)
@click.option(
    "--baseline",
    metavar="NAME",
    help="Such as eager, op-by-op, barrier, option[:NAME=VALUE] or version:V|previous|bisect. [default: the clearest]",
)
@click.option("--against", metavar="FUNCTION", help="Compare with your other spelling of the same computation.")
@click.option("--test", metavar="COMMAND", help="Your own test: it gets a .mlir path, and exit 0 means interesting.")
@click.option("--no-explain", is_flag=True, help="Skip the search for a culprit pass and a workaround.")
@click.option("--resume", is_flag=True, help="Go on from the best program so far in the output folder.")
@click.option("--anonymize", is_flag=True, help="Leave your function, variable and file names out of the bundle.")
def reduce(words: tuple[str, ...], module: str | None, no_explain: bool, **options: Any) -> None:
    """Reduce the worst fault to a bundle: a repro, its HLO and an issue draft.

    SCRIPT is a Python script, a notebook, a StableHLO or HLO file, or an --xla_dump_to folder.
    A script or notebook really runs, side effects and all.
    """
    if sum(bool(options[name]) for name in ("baseline", "against", "test")) > 1 or (
        options["test"] and options["symptom"]
    ):
        raise click.UsageError("Give only one of --baseline, --against and --test, and no --symptom with --test.")
    target = _target(words, module)
    from xlamin.cli.terminal import Terminal, show
    from xlamin.pipeline import reduce as pipeline
    from xlamin.pipeline.request import Request
    from xlamin.triage.triage import Question

    question = Question(**{name: options.pop(name) for name in ("function", "symptom", "baseline", "against", "test")})
    with Terminal() as terminal:
        outcome = pipeline.reduce(target, target.stem, Request(question, explain=not no_explain, **options), terminal)
    show(outcome.lines())
    if outcome.status == "confirmed":
        sys.exit(_FOUND)
    sys.exit(_NOTHING if outcome.status == "nothing" and outcome.complete else _COULD_NOT_TELL)


@main.command()
@_subject_options
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def check(words: tuple[str, ...], module: str | None, function: str | None, as_json: bool, **options: Any) -> None:
    """Find out how jit hurts a script, or what recompiles in a JAX_LOG_COMPILES=1 log."""
    target = _target(words, module)
    from xlamin.cli.terminal import Terminal, show, show_table
    from xlamin.pipeline import check as pipeline
    from xlamin.pipeline.request import Request
    from xlamin.report import summary
    from xlamin.triage.triage import Question

    def command(finding: "Finding") -> str:
        named = ["-m", target.name] if module else [f"./{target.name}" if target.name.startswith("-") else target.name]
        chosen = [
            "--function",
            finding.function,
            "--symptom",
            finding.kind,
            *(["--backend", options["backend"]] * bool(options["backend"])),
            *(["--target", options["target"]] if options["target"] else []),
        ]
        return shlex.join(["xlamin", "reduce", *named, *chosen, *(["--", *target.arguments] * bool(target.arguments))])

    with Terminal() as terminal:
        triage = pipeline.check(target, Request(Question(function), **options), terminal)
    if as_json:
        click.echo(json.dumps(summary.as_data(triage, command), indent=2))
    else:
        show_table(summary.COLUMNS, map(summary.cells, triage.rows[:_MOST_ROWS]))
        show([f"... and {len(triage.rows) - _MOST_ROWS} more; see --json."] * (len(triage.rows) > _MOST_ROWS))
        show(summary.of_findings(triage, command))
    sys.exit(_FOUND if triage.findings else _NOTHING if triage.complete else _COULD_NOT_TELL)


@main.command()
@click.argument("bundle", type=_PATH)
@click.option(
    "--versions",
    metavar="V,V,...",
    default="",
    help="Also run the repro under these: 0.9.0, latest, nightly, or bisect. This downloads them.",
)
def explain(bundle: Path, versions: str) -> None:
    """Add the culprit pass, a workaround and other jax versions to a bundle. This runs the bundle's repro.py."""
    from xlamin.cli.terminal import Terminal, show
    from xlamin.pipeline import explain as pipeline
    from xlamin.report import summary

    with Terminal() as terminal:
        report = pipeline.explain(bundle, versions.replace(",", " ").split(), terminal)
    show(summary.of_bundle(report, bundle))


@main.group()
def archive() -> None:
    """Keep minimized samples, and run them again after an upgrade."""


_archive_folder = click.option(
    "--dir", "folder", type=_PATH, default="samples", metavar="DIR", help="The archive. [default: samples]"
)


@archive.command("add")
@click.argument("bundle", type=_PATH)
@click.option("--name", help="The sample's name. [default: from its symptom and function]")
@click.option("--upstream", metavar="URL", help="A link to the issue that reports it.")
@_archive_folder
def archive_add(bundle: Path, name: str | None, upstream: str | None, folder: Path) -> None:
    """Store a confirmed bundle's reduced program."""
    from xlamin.archive import add

    name, is_new = add(bundle, folder, name, upstream)
    click.echo(f"Stored as {folder / name}." if is_new else f"This is a duplicate of {folder / name}.")


@archive.command("list")
@_archive_folder
def archive_list(folder: Path) -> None:
    """Show the samples."""
    from xlamin.archive import samples
    from xlamin.cli.terminal import show_table

    rows = []
    for name, sample in samples(folder).items():
        report = sample.report
        ratio, jax = (
            f"{report.ratio.reduced:.1f}x" if report.ratio.reduced else "-",
            report.environment.jax if report.environment else "-",
        )
        rows.append(
            (name, report.symptom, report.baseline, str(report.ops.reduced), ratio, jax, sample.upstream or "-")
        )
    show_table(("sample", "symptom", "baseline", "ops", "ratio", "jax", "upstream"), rows)


@archive.command("check")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@_archive_folder
def archive_check(as_json: bool, folder: Path) -> None:
    """Run every sample's code on the installed jax: still there, fixed, or cannot run."""
    from xlamin.archive import check
    from xlamin.cli.terminal import show

    if as_json:
        click.echo(
            json.dumps({"samples": [dict(zip(("name", "status", "detail"), row)) for row in check(folder)]}, indent=2)
        )
    else:
        show(f"{name}: {status} ({detail})" for name, status, detail in check(folder))
