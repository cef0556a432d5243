"""Turns two runs of a script into a question for triage, so that `reduce` can make a bundle of their difference."""

import dataclasses

from msgspec.structs import replace

from xlamin import storage
from xlamin.capture.recording import CaptureFolder, Function, Recording
from xlamin.errors import XlaminError
from xlamin.measure.bench import Bench
from xlamin.pipeline.request import Progress
from xlamin.program.graph import Program
from xlamin.triage.question import Question
from xlamin.versions.one_form import FormJudge
from xlamin.versions.runs import Run
from xlamin.versions.verdicts import FunctionVerdict
from xlamin.versions.whole import judges_of, verdict_on

_OTHER = "other_version"


def as_question(
    bench: Bench, old: Run, new: Run, question: Question, folder: CaptureFolder, progress: Progress
) -> tuple[Recording, Question]:
    """Returns the function whose two versions are furthest apart in time, with the dearer one as the suspect."""
    functions = verdict_on(bench, old, new, progress.say).functions
    paired = [
        each for each in functions if each.old and each.new and question.function in (None, each.name, each.old.name)
    ]
    if not paired:
        names = ", ".join(each.name for each in functions if each.old and each.new) or "none"
        raise XlaminError(f"The two versions have no such function in common. Choose among: {names}.")
    chosen = max(paired, key=_gap)
    if chosen.difference:
        raise XlaminError(f"{chosen.name} gives other results in the two versions. {chosen.difference.words}")
    judges = judges_of(bench, old, new, FunctionVerdict(chosen.old, chosen.new))
    judge = max(judges, key=lambda each: each.old.first.run_seconds + each.new.first.run_seconds, default=None)
    if judge is None or judge.pair is None:
        raise XlaminError(f"The versions of {chosen.name} take or give other arrays. See xlamin compare for how.")
    assert chosen.old and chosen.new
    if old.release and not chosen.is_jaxs_matter:
        only_new = _stored(chosen.new, judge, judge.new.program, folder)
        return Recording([only_new]), dataclasses.replace(question, function=None, baseline=f"version:{old.release}")
    sides = list(zip((chosen.old, chosen.new), judge.pair.programs))
    (suspect, slow), (rival, fast) = sides if _is_old_dearer(chosen, question) else reversed(sides)
    recording = Recording(
        [_stored(suspect, judge, slow, folder), _stored(replace(rival, name=_OTHER), judge, fast, folder)]
    )
    return recording, dataclasses.replace(question, function=suspect.name, against=_OTHER, against_release=old.release)


def _gap(function: FunctionVerdict) -> float:
    dearest = function.dearest
    return abs(dearest.gap.gap) if dearest and dearest.gap else 0.0


def _is_old_dearer(function: FunctionVerdict, question: Question) -> bool:
    assert function.old and function.new
    if question.symptom == "compile":
        return function.old.compile_seconds > function.new.compile_seconds
    if question.symptom == "memory" and function.dearest and function.dearest.scratch:
        return function.dearest.scratch[0] > function.dearest.scratch[1]
    return (function.ratio or 1) > 1


def _stored(function: Function, judge: FormJudge, program: Program, folder: CaptureFolder) -> Function:
    """Returns the function with this one program, which is written to the folder."""
    variant = replace(judge.new.first, file=f"program-{id(program)}.json", replaced=[])
    storage.write_json(folder.path / variant.file, program)
    return replace(function, variants=[variant], signatures=[], compilations=1)
