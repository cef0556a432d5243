"""Examines one captured program for each symptom, in the order that spares the most work."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xlamin import policy
from xlamin.baselines.base import Baseline
from xlamin.errors import XlaminError
from xlamin.explore import long_calls
from xlamin.explore.examination import Examination
from xlamin.explore.notes import errors_noted
from xlamin.explore.retracing import Retracer
from xlamin.measure.first_run import FirstRun, first_run, run_again
from xlamin.program.shortening import Shortening, stacked_bytes
from xlamin.symptoms import COSTS
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Holds, Unsure
from xlamin.triage import costs, crashes, nans, spellings, unrolled, wrong_results
from xlamin.triage.endless import endless_loop
from xlamin.triage.findings import Finding, Row, Triage, finding_of
from xlamin.triage.large import look_at_few_repeats
from xlamin.triage.question import Question
from xlamin.triage.rows import add_to_row

_FEW_CALLS = 250
_LOOKS: dict[str, Callable[[Examination, Any], Iterator[Finding]]] = {
    "crash": crashes.look,
    "mismatch": wrong_results.look,
    **dict.fromkeys(COSTS, costs.look),
}


def examine(
    whole: Examination,
    criteria: Sequence[Criterion[Any]],
    result: Triage,
    row: Row,
    question: Question,
    retracer: Retracer | None = None,
) -> Shortening:
    """Adds the program's findings to the result and its measurements to the row. Returns how it was shortened."""
    first, variant, only_worst = len(result.findings), whole.variant, question.only_worst
    short = whole
    try:
        if any(criterion.runs_program for criterion in criteria):
            short = long_calls.shortened(whole, with_passes=not only_worst) or whole
            has_returned = short is not whole or variant.compile_seconds or variant.run_seconds
            if not has_returned and (endless := endless_loop(whole)):
                result.add(endless)
                return Shortening()
            for finding in look_at_few_repeats(short, criteria):
                result.add(finding)
                if only_worst:
                    return Shortening()
            whole.run = _first_run_of_whole(whole, short, with_passes=not only_worst)
        grave, costly = [each for each in criteria if each.is_grave], [each for each in criteria if not each.is_grave]
        _look_for_each(whole, short, grave, result, first, question)
        _look_for_nans(short, result, first, question)
        _look_for_costs(whole, short, costly, result, first, question, retracer)
        is_wanted = question.is_for_check and question.symptom in (None, "compile") and short.run.seconds
        if is_wanted and unrolled.is_slow_to_build(whole.function, variant, result.account):
            with errors_noted(whole.notes.missed, "the search for a form that compiles sooner"):
                result.add(*unrolled.look(whole, short))
        _note_what_did_not_run(whole, criteria, has_findings=bool(result.findings[first:]))
        matters = max(whole.variant.run_seconds, _FEW_CALLS * short.call_seconds) >= policy.LEAST_SAVING_SECONDS
        if matters and not (only_worst or short.is_explained):
            short.run.kernels = short.inner_kernels
        return short.shortening
    finally:
        add_to_row(row, whole, short, result)


def examine_other_data(
    examination: Examination, shortening: Shortening, result: Triage, row: Row, question: Question
) -> None:
    """Looks only for grave symptoms and NaNs, in a program that was examined on other values and was as quick."""
    first, grave = len(result.findings), [each for each in question.criteria if each.is_grave]
    program = shortening.of(examination.program) or examination.program
    examination = dataclasses.replace(examination, program=program, shortening=shortening)
    try:
        examination.run = run_again(examination.bench, examination.suspect)
        _look_for_each(examination, examination, grave, result, first, question)
        _look_for_nans(examination, result, first, question)
        _note_what_did_not_run(examination, grave, has_findings=bool(result.findings[first:]))
    finally:
        add_to_row(row, examination, examination, result)


def _first_run_of_whole(whole: Examination, short: Examination, *, with_passes: bool) -> FirstRun:
    """Runs the program, unless it was shortened. Then it is compiled, and only if it may need much more memory."""
    if short is whole:
        return first_run(whole.bench, whole.suspect, with_passes=with_passes)
    if short.shortening.sliced or stacked_bytes(whole.program) >= policy.LEAST_MEMORY_GAP:
        return first_run(whole.bench, whole.suspect, only_compile=True)
    return short.run


def _look_for_nans(examination: Examination, result: Triage, first: int, question: Question) -> None:
    """Looks for a NaN that both sides make. One that only one side makes has had its finding already."""
    is_wanted = question.symptom in (None, "mismatch") and not question.test
    if is_wanted and not any(each.is_grave for each in result.findings[first:]):
        with errors_noted(examination.notes.missed, "the search for the first NaN"):
            result.add(*nans.look(examination))


def _look_for_costs(
    whole: Examination,
    short: Examination,
    criteria: Sequence[Criterion[Any]],
    result: Triage,
    first: int,
    question: Question,
    retracer: Retracer | None,
) -> None:
    """Adds the findings of the symptoms that are not grave, such as time and memory.

    Unless a draft is wanted, other spellings of the user's calls come first, as one that wins makes a long search among
    XLA's choices needless.
    """
    is_sound = not (whole.run.failure or (question.only_worst and result.findings[first:]))
    rewrites = spellings.look(whole, short, retracer if is_sound else None, [each.name for each in criteria])
    if not question.wants_draft:
        for finding in rewrites:
            result.add(finding)
        own = (each for each in result.findings if each.origin is whole.function)
        whole.is_explained = short.is_explained = any(_answers(question, each) for each in own)
    if short.is_explained and short.has_dear_trials:
        result.notes.append(f"Mend {whole.function.name} and check it again: not all of XLA's choices were tried.")
        return
    _look_for_each(whole, short, criteria, result, first, question)
    if not any(each.fault for each in result.findings[first:]):
        result.findings += rewrites  # unless they have been sought already
    for finding in result.findings[first:]:
        if finding.kind == "spelling" and finding.measured:
            whole.notes.settle(finding.measured.symptom)


def _answers(question: Question, finding: Finding) -> bool:
    """Returns whether the finding is a cause of the user's that gives what was asked for, such as a safe edit."""
    if question.symptom:
        return False
    if question.edits:
        rewrite = finding.baseline if finding.kind == "spelling" else None
        return rewrite is not None and (question.edits == "any" or not rewrite.assumption)
    return finding.kind in ("spelling", "callback", "recompile") and not finding.is_slight


def _note_what_did_not_run(whole: Examination, criteria: Sequence[Criterion[Any]], *, has_findings: bool) -> None:
    if not whole.run.fits and any(criterion.needs_results for criterion in criteria):
        whole.notes.missed.append("it was not run, as it needs more memory than this machine has to spare")
    if whole.run.failure and not has_findings:
        whole.notes.missed.append(f"it could not be measured, because of {whole.run.failure.first_line}")


def _look_for_each(
    whole: Examination,
    short: Examination,
    criteria: Sequence[Criterion[Any]],
    result: Triage,
    first: int,
    question: Question,
) -> None:
    run, notes, variant = whole.run, whole.notes, whole.variant
    for criterion in criteria:
        examination = whole if criterion.needs_all_trips or run.failure else short
        lacks_results = criterion.needs_results and (run.failure or not run.fits)
        lacks_device = criterion.needs_device and variant.setup.target
        if lacks_results or lacks_device:
            continue
        if question.only_worst and not question.symptom and _is_outranked(criterion, examination, result, first):
            continue
        position = len(result.findings)
        with errors_noted(notes.missed, f"the look for the symptom {criterion.name}"):
            for finding in _LOOKS.get(criterion.name, _look_at_suspect)(examination, criterion):
                if finding.is_grave:  # each says more of the same fault than the one before
                    del result.findings[position:]
                result.add(finding)
        if result.findings[position:]:
            notes.settle(criterion.name)


def _look_at_suspect(examination: Examination, criterion: Criterion[Any]) -> Iterator[Finding]:
    """Looks for a symptom that the suspect shows by itself, such as passing the user's own test."""
    if isinstance(verdict := examination.verdict(criterion, Baseline()), Holds):
        yield finding_of(examination, examination.fault(criterion, Baseline(), verdict.seen))
    elif isinstance(verdict, Unsure):
        raise XlaminError(f"--{criterion.name} could not be run: {verdict.why}. Check the command.")
    else:
        examination.notes.ruled_out.append(f"{verdict.why} on the whole program")


def _is_outranked(criterion: Criterion[Any], examination: Examination, result: Triage, first: int) -> bool:
    """Returns whether a finding of this symptom could not be the worst. Those of this program start at `first`."""
    if any(each.fault and each.is_grave for each in result.findings[first:]):
        return True
    if any(each.count and each.origin is examination.function for each in result.findings):
        worst = float("inf")  # compiling again and again costs more than any slowness of one compilation
    else:
        worst = max((each.weight for each in result.findings if each.fault), default=0.0)
    return not criterion.could_outrank(examination.run, worst)
