"""Stores bundles as samples, a folder of text for each, and runs them again as a regression suite for an upgrade."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Generic

import msgspec

from xlamin import scratch, storage
from xlamin.errors import XlaminError
from xlamin.explain.versions import Verdict, outcome
from xlamin.lift.names import identifier
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.program.parse import load_module, parse
from xlamin.program.size import fingerprint
from xlamin.program.values import ValueStore
from xlamin.report.bundle import Bundle
from xlamin.report.folder import locked
from xlamin.report.record import Report
from xlamin.symptoms import read_typed
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import S
from xlamin.worker import wheels

_INDEX = "sample.json"
_CHECK_SECONDS = 600
_SCRIPT = re.compile(r"[\w./-]+\.(py|sh|bash|pl|awk)|\.\.?/[\w./-]+")
_NO_FILE = re.compile(r"No such file|No module named|command not found|: not found|[Cc]an(no|')t open")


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
    """Stores a confirmed bundle as a sample, unless it is a duplicate. Returns its name, and whether it is new."""
    bundle = Bundle(folder)
    report = bundle.confirmed_report()
    if name and not re.fullmatch(r"\w[\w-]*", name):
        raise XlaminError(f"{name!r} cannot name a sample. Use letters, digits, - and _.")
    if upstream and not re.fullmatch(r"https?://\S+", upstream):
        raise XlaminError(f"{upstream!r} is not a link. Give the issue's https:// address.")
    files = {each: bundle.text(each) for each in ("repro.py", "reduced.mlir")}
    with scratch.folder() as values:
        key = fingerprint(parse(load_module(files["reduced.mlir"]), ValueStore(values)), structure_only=True)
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
            found = _run(folder)
        except XlaminError as error:
            found = Verdict(None, str(error))
        yield folder.name, {True: "still there", False: "fixed", None: "cannot run"}[found.reproduces], found.detail


def _run(folder: Path) -> Verdict:
    report = _read(folder).report
    if why := _why_not_as_stored(report):
        return Verdict(None, why)
    setup = msgspec.structs.replace(report.setup, first_bad="")
    with scratch.folder() as values, Bench(setup, ValueStore(values), Budget(_CHECK_SECONDS)) as bench:
        with bench.budget.at_most(_CHECK_SECONDS):
            found = outcome(report.criterion.check(bench, Bundle(folder).repro(report), Effort.FINAL))
            if found.reproduces is False and report.test and _NO_FILE.search(found.detail):
                return Verdict(None, found.detail)
            return found
        return Verdict(None, "it took too long")


def _why_not_as_stored(report: Report) -> str:
    """Returns why the sample cannot run here as it was stored, or an empty string if it can.

    A test that lacks one of its files fails, just as it does when the fault is fixed.
    """
    if report.setup.target and (why := wheels.why_no_compiler()):
        return why
    if report.test_is_scrubbed:
        return f"a path or name was left out of its test; mend test in {_INDEX}, and delete test_is_scrubbed"
    for word in re.findall(r"""[^\s'"=;|&<>()]+""", report.test):
        if _SCRIPT.fullmatch(word) and not (Path(word).exists() or shutil.which(word)):
            return f"its test needs {word}; run this from the folder in which it was reduced"
    return ""
