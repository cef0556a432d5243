"""Defines the `explain` command."""

from pathlib import Path

import click

from xlamin.cli.options import PATH


@click.command()
@click.argument("bundle", type=PATH)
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
