"""Adds the culprit, the kernels, the workarounds and the versions to a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from packaging.version import Version

from xlamin import policy, scratch
from xlamin.errors import XlaminError
from xlamin.explain.culprits import find_culprits
from xlamin.explain.kernels import duplicated_work, lost_kernels, named_first, unasked_exchange
from xlamin.explain.variants import Variants
from xlamin.explain.versions import Verdict, Versions, run_under
from xlamin.explain.workarounds import workarounds
from xlamin.explore.cures import Cures
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.collectives import collectives
from xlamin.measure.first_run import first_run
from xlamin.pipeline.request import Progress
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program
from xlamin.program.parse import load_module, parse
from xlamin.program.values import ValueStore
from xlamin.report.bundle import Bundle
from xlamin.report.folder import WORK, locked
from xlamin.report.record import Report
from xlamin.search.checkpoint import Checkpoints
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Holds
from xlamin.worker import environments

EXPLAIN_SECONDS = 90.0
_CULPRIT_SHARE, _VARIANTS_SHARE = 0.65, 0.35  # each of the time that is left
_VERSIONS_SECONDS = 3600.0
_MOST_KERNELS = 5


class NotReproduced(XlaminError):
    """Says that a bundle's repro does not show its symptom here, so nothing can be said of the cause."""


def explain(folder: Path, versions: Sequence[str], progress: Progress) -> Report[Any]:
    """Tries a bundle's repro under these versions, seeks its causes, and publishes the bundle again.

    With versions, the causes are sought only if the bundle lacks them.
    """
    bundle = Bundle(folder)
    report = bundle.confirmed_report()
    for name in set(versions) - {"bisect"}:
        environments.check_name(name)
    with locked(folder), scratch.folder() as values:
        checkpoints = Checkpoints(folder.resolve() / WORK)
        if checkpoints.exists():
            store, fault, stored = ValueStore(checkpoints.work / "values"), checkpoints.fault(), checkpoints.read()
            program = checkpoints.step(stored.steps[-1]).program
        else:
            progress.say(f"{folder} has no {WORK}/, so no workaround can be measured on the original function")
            store, fault = ValueStore(values), None
            program = parse(load_module(bundle.text("reduced.mlir")), store)
        with Bench(report.setup, store, Budget(_VERSIONS_SECONDS)) as bench:
            with bench.budget.at_most(_VERSIONS_SECONDS - EXPLAIN_SECONDS):
                _try_versions(bench, bundle, report, versions, progress)
                if fault and "first_bad" in report.boundaries and "bisect" in versions:
                    _bisect_original(bench, report, fault, progress)
            if report.culprits is None or not versions:
                absence = _why_not_reproduced(bench, bundle, report, progress)
                if not absence:
                    find_causes(bench, bundle, report, program, Cures(bench, fault) if fault else None, progress)
                elif versions:
                    progress.say(absence)
                else:
                    raise NotReproduced(
                        f"{absence} Nothing was changed. Explain it under the jax that it was made with."
                    )
        return bundle.publish(report, suspect_of(program))


def _why_not_reproduced(bench: Bench, bundle: Bundle, report: Report[Any], progress: Progress) -> str:
    progress.say("Checking that repro.py still shows its symptom")
    verdict = report.criterion.check(bench, bundle.repro(report), Effort.FINAL)
    return "" if isinstance(verdict, Holds) else f"repro.py does not show its symptom here: {verdict.why}."


def find_causes(
    bench: Bench,
    bundle: Bundle,
    report: Report[Any],
    program: Program,
    cures: Cures | None,
    progress: Progress,
) -> None:
    """Adds the kernels, the culprits, the variants and the workarounds to the report.

    `cures` are those of the original function, which a bundle may have lost.
    """
    fault = cures.fault if cures else None
    criterion = fault.criterion if fault else report.criterion
    if not criterion.runs_program:
        return
    with bench.budget.at_most(EXPLAIN_SECONDS):
        if criterion.is_paid_in_each_call:
            suspect = suspect_of(program)
            run = first_run(bench, suspect)
            kernels, exchange = named_first(run.kernels), unasked_exchange(run.gathering, collectives(bench, suspect))
            lost = lost_kernels(bundle.text("reduced.optimized.hlo"), bundle.baseline_hlo())
            report.kernels = kernels[:_MOST_KERNELS]
            report.observations = [*exchange, *duplicated_work(suspect, kernels), *lost]
        progress.say("Trying XLA's passes and options")
        with bench.budget.at_most(bench.budget.left * _CULPRIT_SHARE):
            explorer = Explorer.for_cures(bench, criterion, bundle.repro(report), report.reduced)
            least = policy.HELPS * (report.same_fault.original if report.same_fault else 1.0)  # it may be a part
            report.culprits, report.culprit_search = find_culprits(explorer, cures.original if cures else None, least)
        progress.say("Trying other sizes and dtypes")
        with (
            bench.budget.at_most(bench.budget.left * _VARIANTS_SHARE),
            bench.waiting(criterion.patience(report.reduced)),
        ):
            report.variants = []
            baseline = fault.other_way if fault else report.other_way
            for variant in Variants(bench, report.criterion, baseline, program).measured():
                report.variants.append(variant)
        if cures:
            progress.say("Measuring workarounds on the original function")
            _add_workarounds(cures, report)


def _add_workarounds(cures: Cures, report: Report[Any]) -> None:
    """Adds the original function's hottest kernels and its workarounds to the report.

    The culprits have been tried on that function already. Other cures are tried only until a narrow one is known.
    """
    budget, fault = cures.bench.budget, cures.fault
    report.original_kernels = [replace(kernel, hlo="") for kernel in fault.kernels[:_MOST_KERNELS]]
    with budget.at_most(budget.left):
        for result in cures.search(cures.kinds, policy.EXPLORING_SECONDS[1]):
            if result.baseline.is_narrow and cures.share(result) >= policy.CURES:
                break
    report.workarounds = workarounds(fault, cures.original)


def _try_versions(bench: Bench, bundle: Bundle, report: Report[Any], names: Sequence[str], progress: Progress) -> None:
    def run(version: str) -> Verdict:
        progress.say(f"Running repro.py under jax {version}")
        return run_under(version, bench, bundle.repro(report), report.criterion)

    versions = Versions(run, dict(report.versions or {}))
    for name in names:
        if name == "bisect" and report.environment:
            versions.verdicts.setdefault(report.environment.jax, Verdict(True, "where it was reduced"))
            report.boundaries = versions.bisect(environments.releases(), report.environment.jax)
        else:
            versions.check(environments.resolve(name), latest=name == "latest")
        report.versions = versions.verdicts


def _bisect_original(bench: Bench, report: Report[Any], fault: Fault[Any], progress: Progress) -> None:
    """Adds to the report the first release in which the user's function has the fault, if one is found.

    That may be a later one than for the reduced program.
    """
    comparison = fault.other_way.apply(fault.start)
    assert comparison and report.environment

    def run(version: str) -> Verdict:
        progress.say(f"Running the original function under jax {version}")
        return run_under(version, bench, bench.lift(comparison), report.criterion)

    older = [each for each in environments.releases() if Version(each) < Version(report.environment.jax)]
    if first := Versions(run).bisect(older, report.environment.jax).get("first_bad"):
        report.boundaries["first_bad_original"] = first
