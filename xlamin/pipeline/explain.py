"""bundle → culprit, kernels, workaround, versions → bundle."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from xlamin import baselines
from xlamin.explain.culprits import Cures, find_culprits
from xlamin.explain.kernels import duplicated_work, lost_kernels
from xlamin.explain.versions import Verdict, Versions, run_under
from xlamin.explain.workarounds import Workarounds
from xlamin.measure.budget import Budget
from xlamin.measure.lab import Lab
from xlamin.measure.profile import profile
from xlamin.pipeline.request import Progress
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program
from xlamin.program.parse import load_module, parse
from xlamin.program.values import ValueStore
from xlamin.report.bundle import Bundle
from xlamin.report.folder import WORK, locked
from xlamin.report.record import Report
from xlamin.search.checkpoint import Checkpoints
from xlamin.symptoms import SYMPTOMS
from xlamin.triage.findings import Fault
from xlamin.worker import environments

EXPLAIN_SECONDS = 80.0
_CULPRIT_SHARE = 0.5
_VERSIONS_SECONDS = 3600.0


def explain(folder: Path, versions: Sequence[str], progress: Progress) -> Report:
    """With versions, the causes are sought only if the bundle lacks them."""
    bundle = Bundle(folder)
    report = bundle.confirmed_report()
    for name in set(versions) - {"bisect"}:
        environments.check_name(name)
    with locked(folder), tempfile.TemporaryDirectory() as scratch:
        checkpoints = Checkpoints(folder.resolve() / WORK)
        if checkpoints.exists():
            store, fault = ValueStore(checkpoints.work / "values"), checkpoints.fault()
            program = checkpoints.step(checkpoints.read().steps[-1]).program
        else:
            progress.say(f"{folder} has no {WORK}/, so no workaround can be measured on the original function")
            store, fault = ValueStore(Path(scratch)), None
            program = parse(load_module(bundle.text("reduced.mlir")), store)
        with Lab(report.setup, store, Budget(_VERSIONS_SECONDS)) as lab:
            with lab.budget.at_most(_VERSIONS_SECONDS - EXPLAIN_SECONDS):
                _try_versions(lab, bundle, report, versions, progress)
                if fault and "first_bad" in report.boundaries and "bisect" in versions:
                    _bisect_original(lab, report, fault, progress)
            if report.culprits is None or not versions:
                find_causes(lab, bundle, report, program, fault, progress)
        return bundle.publish(report, suspect_of(program))


def find_causes(
    lab: Lab, bundle: Bundle, report: Report, program: Program, fault: Fault | None, progress: Progress
) -> None:
    symptom = SYMPTOMS[report.symptom](report.test)
    if symptom.judges_text:
        return
    with lab.budget.at_most(EXPLAIN_SECONDS):
        progress.say("Trying XLA's passes and options")
        with lab.budget.at_most(lab.budget.left * (_CULPRIT_SHARE if symptom.timed else 0.8)):
            report.culprits, report.culprit_search = find_culprits(
                Cures(lab, bundle.repro(report), symptom, report.reduced)
            )
        if symptom.name == "run":
            suspect = suspect_of(program)
            report.kernels = profile(lab, suspect)
            lost = lost_kernels(bundle.text("reduced.optimized.hlo"), bundle.baseline_hlo())
            report.observations = [*duplicated_work(suspect, report.kernels), *lost]
            del report.kernels[5:]
        if fault:
            progress.say("Measuring workarounds on the original function")
            _add_workarounds(Workarounds(lab, fault, symptom), report)


def _add_workarounds(workarounds: Workarounds, report: Report) -> None:
    lab, culprits = workarounds.lab, report.culprits or []
    workarounds.from_triage()
    with lab.budget.at_most(lab.budget.left):
        kernels = profile(lab, workarounds.program) if report.symptom == "run" else []
        report.original_kernels = [replace(kernel, hlo="") for kernel in kernels[:5]]
        workarounds.try_options(culprits)
        if workarounds.symptom.timed and report.baseline in ("eager", "op-by-op", "split", "stages"):
            workarounds.try_splits(kernels)
    report.workarounds = workarounds.best()
    report.culprits = [replace(each, removed_in_original=workarounds.removed.get(each.name)) for each in culprits]


def _try_versions(lab: Lab, bundle: Bundle, report: Report, names: Sequence[str], progress: Progress) -> None:
    symptom, repro = SYMPTOMS[report.symptom](report.test), bundle.repro(report)

    def run(version: str) -> Verdict:
        progress.say(f"Running repro.py under jax {version}")
        return run_under(version, lab, repro, symptom)

    versions = Versions(run, dict(report.versions or {}))
    for name in names:
        if name == "bisect" and report.environment:
            versions.verdicts.setdefault(report.environment.jax, Verdict(True, "where it was reduced"))
            report.boundaries = versions.bisect(environments.releases(), report.environment.jax)
        else:
            versions.check(environments.resolve(name), latest=name == "latest")
        report.versions = versions.verdicts


def _bisect_original(lab: Lab, report: Report, fault: Fault, progress: Progress) -> None:
    """The user's function may have met the fault in a later release than the reduced program does."""
    comparison = baselines.find(fault.baseline).compare(fault.start)
    assert comparison and report.environment

    def run(version: str) -> Verdict:
        progress.say(f"Running the original function under jax {version}")
        return run_under(version, lab, lab.lift(comparison), SYMPTOMS[report.symptom](report.test))

    older = [each for each in environments.releases() if Version(each) < Version(report.environment.jax)]
    if first := Versions(run).bisect(older, report.environment.jax).get("first_bad"):
        report.boundaries["first_bad_original"] = first
