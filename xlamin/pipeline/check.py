"""Runs `check`: captures the script, examines its functions, and keeps the measurements for the next command."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xlamin import scratch
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.target import Target
from xlamin.explore.record import Record
from xlamin.explore.retracing import Retracer
from xlamin.fix.known import patchable
from xlamin.fix.sources import Sources
from xlamin.measure.bench import Bench
from xlamin.measure.budget import OutOfTime
from xlamin.pipeline.regression import examine
from xlamin.pipeline.request import Progress, Request, Subject, captured, checked_question
from xlamin.program.comparison import Setup
from xlamin.triage.findings import Triage
from xlamin.triage.logs import read_log


def check(subject: Subject, request: Request, progress: Progress) -> Triage:
    if isinstance(subject, Target) and subject.kind == "log":
        return read_log(Path(subject.name))
    budget = request.new_budget()
    request = replace(request, question=checked_question(request.question))
    with scratch.folder() as work:
        folder = CaptureFolder(work)
        with Bench(Setup(), folder.store, budget) as bench:
            bench.server()  # it imports jax while the script does
            recording, record = None, Record(is_written=True)
            try:
                with captured(subject, folder, request, bench, progress) as (recording, retracer):
                    progress.account(recording)
                    found = examine(bench, folder, recording, request.question, progress.say, retracer, record)
                    if retracer and isinstance(subject, Target):
                        _note_known_edits(found, subject, retracer)
                    return found
            except KeyboardInterrupt:
                if recording is None:  # the script itself was interrupted
                    progress.account(folder.recording())
                raise
            finally:
                record.save()


def _note_known_edits(found: Triage, target: Target, retracer: Retracer) -> None:
    sources = Sources.of(target)
    with suppress(OutOfTime):
        for finding in found.findings:
            finding.patchable = patchable(finding, sources, retracer)
