"""Takes a script to a bundle: capture, triage, search, confirm and explain."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec

from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.explore import page_faults
from xlamin.explore.fault import Fault
from xlamin.explore.record import Record
from xlamin.explore.retracing import Retracer
from xlamin.measure.bench import Bench
from xlamin.measure.fidelity import mislifted, with_embedded
from xlamin.pipeline.compare import both_runs
from xlamin.pipeline.from_pair import as_question
from xlamin.pipeline.reduction import Reduction
from xlamin.pipeline.regression import examine
from xlamin.pipeline.request import Progress, Request, Subject, captured, checked_question
from xlamin.privacy.cleaning import cleaned_fault
from xlamin.program.comparison import Setup
from xlamin.program.edit import anonymized
from xlamin.report import summary
from xlamin.report.bundle import Bundle
from xlamin.report.folder import claimed, default_folder
from xlamin.report.invocation import Invocation
from xlamin.report.record import Report
from xlamin.search.checkpoint import Checkpoints, Origin
from xlamin.search.room import with_room
from xlamin.triage.findings import Finding, Triage
from xlamin.triage.question import Question

_TRIAGE_SHARE = 0.6


@dataclass(frozen=True)
class Outcome:
    status: Literal["confirmed", "unconfirmed", "nothing"]
    triage: Triage | None = None  # None after a resume
    folder: Path | None = None
    report: Report | None = None
    reduced: Finding | None = None

    @property
    def complete(self) -> bool:
        return self.triage is None or self.triage.complete

    def lines(self, invocation: Invocation | None = None) -> Iterator[str]:
        if not self.report or not self.folder:
            yield from summary.of_nothing(self.triage or Triage(), invocation)
            return
        yield from summary.of_the_rest(self.triage or Triage(), self.reduced, invocation)
        if self.report.confirmed:
            yield from summary.of_bundle(self.report, self.folder, invocation)
        else:
            yield from summary.of_unconfirmed(self.report, self.folder)


def reduce(subject: Subject, name: str, request: Request, progress: Progress) -> Outcome:
    if isinstance(subject, Target) and subject.kind == "log":
        raise XlaminError(f"{subject.name} is not a script, a notebook or a module of IR. For a log, use xlamin check.")
    budget, origin = request.new_budget(), _origin(subject, request)
    question = replace(checked_question(request.question), only_worst=not _line_of(request.cause), wants_draft=True)
    folder = request.output or default_folder(name, resume=request.resume)
    with (
        claimed(folder, resume=request.resume) as work,
        Bench(Setup(), CaptureFolder(work.resolve()).store, budget) as bench,
    ):
        checkpoints, found, worst = Checkpoints(work), None, None
        if checkpoints.exists():
            _refuse_if_changed(checkpoints.read().origin, origin)
            if (folder / "issue.md").exists():
                if not (bundle := Bundle(folder)).is_whole:
                    progress.say(f"Restoring what is missing from {folder}")
                    Reduction(bench, bundle, checkpoints, origin, progress, resumed=True).restore()
                return Outcome("confirmed", None, folder, bundle.confirmed_report())
            progress.say(f"Resuming in {folder}")
        else:
            stored, record = CaptureFolder(work.resolve()), Record(is_written=False)
            bench.server()  # it imports jax while the script does
            with _recorded(subject, stored, replace(request, question=question), bench, progress) as seen:
                recording, retracer, question = seen
                with budget.at_most(_TRIAGE_SHARE * budget.left):
                    found = examine(bench, stored, recording, question, progress.say, retracer, record)
            assert found
            for line in record.words:
                progress.say(line)
            if not (worst := _chosen(found, request.cause)) or not worst.fault:
                return Outcome("nothing", found)
            for line in [*found.notes, f"Found: {worst.claim}"]:
                progress.say(line)
            fault = _embed_mislifted_ops(bench, worst.fault, progress)
            fault = _cause_of(bench, with_room(bench, fault), request.cause)
            fault = cleaned_fault(fault, origin.script, progress.say)
            checkpoints.start(origin, _anonymized(fault) if request.anonymize else fault, budget.spent)
        reduction = Reduction(bench, Bundle(folder), checkpoints, origin, progress, resumed=not found)
        report = reduction.run(request.explain, request.jobs)
        return Outcome("confirmed" if report.confirmed else "unconfirmed", found, folder, report, worst)


@contextmanager
def _recorded(
    subject: Subject, folder: CaptureFolder, request: Request, bench: Bench, progress: Progress
) -> Iterator[tuple[Recording, Retracer | None, Question]]:
    """Runs the script, or both its versions. Their difference then becomes the question."""
    if request.other_side and isinstance(subject, Target):
        with both_runs(subject, request.other_side, request, bench, progress) as (old, new):
            recording, question = as_question(bench, old, new, request.question, folder, progress)
        yield recording, None, question
    else:
        with captured(subject, folder, request, bench, progress) as (recording, retracer):
            yield recording, retracer, request.question


def _line_of(cause: str | None) -> str | None:
    return None if cause in (page_faults.PAGE_FAULTS, page_faults.WARM_HEAP) else cause


def _chosen(found: Triage, cause: str | None) -> Finding | None:
    """Returns the worst finding that can be reduced, or else the one at the line that the user named."""
    faulty = [each for each in found.findings if each.fault]
    if not (line := _line_of(cause)) or not faulty:
        return next(iter(faulty), None)
    for finding in faulty:
        if finding.source and line in (str(finding.source), str(finding.source.line)):
            return finding
    lines = ", ".join(dict.fromkeys(str(each.source) for each in faulty))
    raise XlaminError(f"No fault was found at {line}. Give --cause one of these lines, or leave it out: {lines}.")


def _cause_of(bench: Bench, fault: Fault, cause: str | None) -> Fault:
    """Returns the largest cause of the fault's gap, or else the one that the user named."""
    causes = page_faults.causes(bench, fault)
    if cause is None or _line_of(cause):
        return causes[0]
    if named := next((each for each in causes if each.part and each.part.name == cause), None):
        return named
    raise XlaminError(f"This gap does not divide into page faults and the rest. Leave out --cause {cause}.")


def _origin(subject: Subject, request: Request) -> Origin:
    asked = vars(request.question) | {
        "backend": request.backend,
        "target": request.target,
        "anonymize": request.anonymize,
        "cause": request.cause,
        "other side": request.other_side,
    }
    options = {name: str(value) for name, value in asked.items() if value}
    releases = f"jax {version('jax')}, jaxlib {version('jaxlib')}"
    if not isinstance(subject, Target):
        return Origin("", "", (), releases, options)
    script = subject.name if subject.kind == "module" else str(Path(subject.name).resolve())
    return Origin(script, subject.digest(), subject.arguments, releases, options)


def _refuse_if_changed(then: Origin, now: Origin) -> None:
    changes = {
        "the script has changed": then.content != now.content,
        f"the script's arguments were {list(then.arguments)}": then.arguments != now.arguments,
        f"it was started with {then.jax}": then.jax != now.jax,
        f"it was started with the options {then.options}": not now.options.items() <= then.options.items(),
    }
    for change, happened in changes.items():
        if happened:
            raise XlaminError(f"Cannot resume: {change}. Restore that, or start again in another folder with -o.")


def _embed_mislifted_ops(bench: Bench, fault: Fault, progress: Progress) -> Fault:
    """Returns the fault with raw StableHLO in place of any op whose Python version computes something else."""
    bench.use(fault.setup)
    forms = mislifted(bench, fault.start)
    if forms is None:
        progress.say("The lifted function could not be compared with the captured program")
    if not forms:
        return fault
    progress.say(f"Keeping {', '.join(sorted({name for name, _ in forms}))} as StableHLO, which Python spells wrongly")
    original, start = (with_embedded(program, forms) for program in (fault.original, fault.start))
    return msgspec.structs.replace(fault, original=original, start=start)


def _anonymized(fault: Fault) -> Fault:
    programs = {"original": anonymized(fault.original), "start": anonymized(fault.start)}
    kernels = [msgspec.structs.replace(kernel, sources=(), library_line="") for kernel in fault.kernels]
    return msgspec.structs.replace(fault, function="f", kernels=kernels, source=None, **programs)
