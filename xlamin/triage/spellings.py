"""Words a rewrite that saves much time or memory as the user's finding."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.rewritten import Rewritten
from xlamin.explore.examination import Examination
from xlamin.explore.notes import errors_noted
from xlamin.explore.retracing import Retracer
from xlamin.explore.spellings import RewriteSearch
from xlamin.program.locations import source_of
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.memory import Memory
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap
from xlamin.triage.findings import Finding, finding_of


def look(whole: Examination, short: Examination, retracer: Retracer | None, asked: Container[str]) -> Iterator[Finding]:
    """Yields the rewrites that save enough memory, and those that save enough time."""
    if retracer is None:
        return
    run, scratch = short.run, whole.run.footprint.scratch if whole.run.footprint else 0
    by_memory: dict[object, Finding] = {}
    if Memory.name in asked and scratch >= policy.LEAST_MEMORY_GAP:
        memory = Memory(trusts_values=True, least_saving=policy.SPELLING_MEMORY_RATIO)
        for finding in _findings(whole, retracer, memory, scratch):
            by_memory[finding.source, finding.cause] = finding
            yield finding
    # Kernels that run at the machine's peak are no reason to stop, as a rewrite may spare their work.
    if Run.name in asked and run.kernels and run.seconds > short.bench.least_run_gap:
        time = Run(floor=policy.SPELLING_RATIO, error_share=short.error_share)
        for finding in _findings(short, retracer, time, scratch):
            if same := by_memory.get((finding.source, finding.cause)):
                same.summary += f", and runs {finding.ratio:.1f}x slower"
                same.seconds_lost, same.weight = finding.seconds_lost, finding.weight
            else:
                yield finding


def _findings(examination: Examination, retracer: Retracer, criterion: GapCriterion, scratch: int) -> Iterator[Finding]:
    with errors_noted(examination.notes.missed, "the search for other ways to write its calls"):
        for rewritten, seen in RewriteSearch(examination, retracer, criterion, scratch).winners():
            yield _finding(examination, criterion, rewritten, seen)


def _finding(examination: Examination, criterion: GapCriterion, rewritten: Rewritten, seen: Gap) -> Finding:
    sites = [site for each in rewritten.substitutions for site in each.sites]
    source = source_of([sites[0].users_frame], read_lines=True)
    fault = replace(examination.fault(criterion, rewritten, seen), source=source and source.without_stack)
    places = ", ".join(dict.fromkeys(str(site.frame) for site in sites))
    advice = f"{rewritten.cause} Write it {rewritten.phrase}, at {places}."
    finding = finding_of(examination, fault)
    return replace(finding, kind="spelling", cause=rewritten.cause, fix=advice, compared_with=rewritten)
