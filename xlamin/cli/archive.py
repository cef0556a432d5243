"""Defines the `archive` commands."""

import json
from pathlib import Path

import click

from xlamin.cli.options import PATH


@click.group()
def archive() -> None:
    """Keep minimized samples, and run them again after an upgrade."""


_archive_folder = click.option(
    "--dir", "folder", type=PATH, default="samples", metavar="DIR", help="The archive. [default: samples]"
)


@archive.command("add")
@click.argument("bundle", type=PATH)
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
        ratio = f"{report.ratio.reduced:.1f}x" if report.ratio.reduced else "-"
        jax = report.environment.jax if report.environment else "-"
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
