"""Stored bundles: a folder of text for each sample, and a regression suite for a jaxlib upgrade."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Generic

import msgspec

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.explain.versions import outcome
from xlamin.lift.names import identifier
from xlamin.measure.budget import Budget
from xlamin.measure.lab import Lab
from xlamin.program.parse import load_module, parse
from xlamin.program.size import fingerprint
from xlamin.program.values import ValueStore
from xlamin.report.bundle import Bundle
from xlamin.report.folder import locked
from xlamin.report.record import Report
from xlamin.symptoms import read_typed
from xlamin.symptoms.verdict import Effort, S

_INDEX = "sample.json"
_CHECK_SECONDS = 600


class Sample(msgspec.Struct, Generic[S]):
    fingerprint: str  # of the reduced program, whatever its names
    upstream: str | None
    report: Report[S]


def _folders(archive: Path) -> list[Path]:
    if not archive.is_dir():
        raise XlaminError(
            f"There is no archive at {archive}. Name one with --dir, or start one with xlamin archive add."
        )
    return sorted(path.parent for path in archive.glob(f"*/{_INDEX}") if not path.parent.name.endswith(storage.PARTIAL))


def _read(folder: Path) -> Sample:
    sample = read_typed(folder / _INDEX, Sample)
    sample.report.validate(folder / _INDEX)
    return sample


def samples(archive: Path) -> dict[str, Sample]:
    return {folder.name: _read(folder) for folder in _folders(archive)}


def add(folder: Path, archive: Path, name: str | None = None, upstream: str | None = None) -> tuple[str, bool]:
    """The sample's name, and whether it is new."""
    bundle = Bundle(folder)
    report = bundle.confirmed_report()
    if name and not re.fullmatch(r"\w[\w-]*", name):
        raise XlaminError(f"{name!r} cannot name a sample. Use letters, digits, - and _.")
    if upstream and not re.fullmatch(r"https?://\S+", upstream):
        raise XlaminError(f"{upstream!r} is not a link. Give the issue's https:// address.")
    files = {each: bundle.text(each) for each in ("repro.py", "reduced.mlir")}
    with tempfile.TemporaryDirectory() as scratch:
        key = fingerprint(parse(load_module(files["reduced.mlir"]), ValueStore(Path(scratch))), structure_only=True)
    archive.mkdir(parents=True, exist_ok=True)
    with locked(archive):
        for known, sample in samples(archive).items():
            if (sample.fingerprint, sample.report.symptom) == (key, report.symptom):
                if upstream:
                    storage.write_json(
                        archive / known / _INDEX, msgspec.structs.replace(sample, upstream=upstream), readable=True
                    )
                return known, False
        name = name or f"{report.symptom}-{identifier(report.function, 'f')}-{key[:6]}"
        if (archive / name).exists():
            raise XlaminError(f"{archive / name} already exists. Choose another name with --name.")
        partial = archive / f"{name}{storage.PARTIAL}"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        for file, text in files.items():
            storage.write_text(partial / file, text)
        if bundle.has_data:
            shutil.copy(folder / "inputs.npz", partial)
        figures = msgspec.structs.replace(report, progress=[], kernels=[], original_kernels=[], workarounds=[])
        storage.write_json(partial / _INDEX, Sample(key, upstream, figures), readable=True)
        partial.rename(archive / name)
    return name, True


def check(archive: Path) -> Iterator[tuple[str, str, str]]:
    """Runs each sample's code on the installed jax. Gives its name, its status, and what was seen."""
    for folder in _folders(archive):
        try:
            report = _read(folder).report
            with (
                tempfile.TemporaryDirectory() as scratch,
                Lab(report.setup, ValueStore(Path(scratch)), Budget(_CHECK_SECONDS)) as lab,
            ):
                found = None
                with lab.budget.at_most(_CHECK_SECONDS):
                    found = outcome(report.criterion.check(lab, Bundle(folder).repro(report), Effort.FINAL))
        except XlaminError as error:
            yield folder.name, "cannot run", str(error)
        else:
            status = {True: "still there", False: "fixed", None: "cannot run"}[found.reproduces if found else None]
            yield folder.name, status, found.detail if found else "it took too long"
