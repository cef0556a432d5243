"""Words a rewrite that saves much time or memory as the user's finding."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from xlamin import policy
from xlamin.explore.examination import Examination
from xlamin.explore.notes import errors_noted
from xlamin.explore.retracing import Retracer
from xlamin.explore.spellings import RewriteSearch
from xlamin.program.locations import source_of
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.memory import Memory
from xlamin.symptoms.run import Run
from xlamin.triage.findings import Finding, finding_of


def look(whole: Examination, short: Examination, retracer: Retracer | None, asked: Container[str]) -> Iterator[Finding]:
    """Yields the first rewrite that saves enough memory, and the first that saves enough time."""
    if retracer is None:
        return
    run, scratch = short.run, whole.run.footprint.scratch if whole.run.footprint else 0
    by_memory = None
    if Memory.name in asked and scratch >= policy.LEAST_MEMORY_GAP:
        memory = Memory(trusts_values=True, least_saving=policy.SPELLING_MEMORY_RATIO)
        if by_memory := _first(whole, retracer, memory, scratch):
            yield by_memory
    # Kernels that run at the machine's peak are no reason to stop, as a rewrite may spare their work.
    if Run.name in asked and run.kernels and run.seconds > short.bench.least_run_gap:
        by_time = _first(short, retracer, Run(floor=policy.SPELLING_RATIO, error_share=short.error_share), scratch)
        if by_time and by_memory and (by_memory.source, by_memory.cause) == (by_time.source, by_time.cause):
            by_memory.summary += f", and runs {by_time.ratio:.1f}x slower"
            by_memory.seconds_lost, by_memory.weight = by_time.seconds_lost, by_time.weight
        elif by_time:
            yield by_time


def _first(examination: Examination, retracer: Retracer, criterion: GapCriterion, scratch: int) -> Finding | None:
    winner = None
    with errors_noted(examination.notes.missed, "the search for other ways to write its calls"):
        winner = RewriteSearch(examination, retracer, criterion, scratch).first_winner()
    if winner is None:
        return None
    rewritten, seen = winner
    sites = [site for each in rewritten.substitutions for site in each.sites]
    source = source_of([sites[0].users_frame], read_lines=True)
    fault = replace(examination.fault(criterion, rewritten, seen), source=source and source.without_stack)
    places = ", ".join(dict.fromkeys(str(site.frame) for site in sites))
    advice = f"{rewritten.cause} Write it {rewritten.phrase}, at {places}."
    finding = finding_of(examination, fault)
    return replace(finding, kind="spelling", cause=rewritten.cause, fix=advice, compared_with=rewritten)
