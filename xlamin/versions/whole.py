"""Gives the verdicts on two runs."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from xlamin.capture.recording import Function
from xlamin.explore.notes import errors_noted
from xlamin.judge.costs import costs_of
from xlamin.judge.pair import Pair
from xlamin.measure.bench import Bench
from xlamin.measure.budget import OutOfTime
from xlamin.program.graph import walk
from xlamin.program.sites import stack_of
from xlamin.versions import call_data, host_code, matching, outputs
from xlamin.versions.one_form import FormJudge
from xlamin.versions.runs import Run
from xlamin.versions.speed import speed_of, speed_of_a_call
from xlamin.versions.verdicts import FunctionVerdict, Verdict
from xlamin.worker.client import WorkerFailure


def verdict_on(bench: Bench, old: Run, new: Run, say: Callable[[str], None]) -> Verdict:
    has_same_code = bool(old.trees) and host_code.outline(old.trees) == host_code.outline(new.trees)
    has_same_host_code = has_same_code or _host_outline(old) == _host_outline(new)
    verdict = Verdict((old.name, new.name), [], release=old.release)
    pairs = matching.functions(old, new)
    for before, after in pairs:
        say(f"Comparing {after.name}")
        verdict.functions.append(function := FunctionVerdict(before, after))
        _judge(bench, old, new, function, with_derivatives=not has_same_code or bool(old.release))
    is_exact = all(each.is_same_module for each in verdict.functions) and not old.release and has_same_host_code
    for function in verdict.functions:
        assert function.old and function.new
        function.doubts += filter(None, [call_data.doubt(function.old, function.new, is_exact=is_exact)])
    verdict.functions += _unpaired(old, new, pairs)
    missed = [f"in {run.name}: {line}" for run in (old, new) for line in run.recording.missed]
    verdict.doubts += missed
    if not has_same_host_code:
        verdict.doubts += outputs.doubts(old, new)
    if old.recording.account and new.recording.account:
        verdict.accounts = old.recording.account, new.recording.account
    if any(run.recording.stopped or run.recording.has_failed for run in (old, new)):
        verdict.why_speed = "A run did not get to its end."
    elif verdict.accounts:
        verdict.speed, verdict.why_speed = speed_of(
            verdict.functions,
            *verdict.accounts,
            has_same_code=has_same_code and not old.release,
            has_same_host_code=has_same_host_code and not old.release,
        )
    return verdict


def verdict_on_functions(bench: Bench, old: Run, new: Run) -> Verdict:
    """Judges two functions that were only traced, on the same arguments. The speed is that of one call."""
    function = FunctionVerdict(old.recording.functions[0], new.recording.functions[0])
    _judge(bench, old, new, function, with_derivatives=True)
    return Verdict((old.name, new.name), [function], speed=speed_of_a_call(function))


def judges_of(bench: Bench, old: Run, new: Run, verdict: FunctionVerdict) -> list[FormJudge]:
    """Returns one for each module that both versions of the function have. Any other is a doubt."""
    assert verdict.old and verdict.new
    olds, news = matching.forms_of(verdict.old, old), matching.forms_of(verdict.new, new)
    pairs = matching.forms(olds, news)
    if not len(olds) == len(news) == len(pairs):
        verdict.doubts.append(f"it was compiled for {len(olds)} kinds of arguments, and now for {len(news)}")
    verdict.doubts += (each.problem for side in (verdict.old, verdict.new) for each in side.variants if each.problem)
    return [FormJudge(bench, before, after, verdict) for before, after in pairs]


def _judge(bench: Bench, old: Run, new: Run, verdict: FunctionVerdict, *, with_derivatives: bool) -> None:
    with errors_noted(verdict.doubts, "the comparison"):
        judges = judges_of(bench, old, new, verdict)
        verdict.is_same_module = not verdict.doubts and all(each.is_same_module for each in judges)
        for judge in judges:
            bench.use(judge.new.first.setup)
            try:
                judge.judge(with_derivatives=with_derivatives)
            except WorkerFailure as failure:
                verdict.doubts.append(f"it could not be run again ({failure.first_line})")
            except OutOfTime:
                verdict.doubts.append("time ran out before it was compared; raise --budget")
            if old.release and not judge.is_same_module:
                with suppress(WorkerFailure, OutOfTime):
                    verdict.is_jaxs_matter |= is_jaxs_matter(judge)


def is_jaxs_matter(judge: FormJudge) -> bool:
    """Returns whether the old release's module is quicker under this XLA too, by most of the gap between the two."""
    timed = judge.verdict.timed[-1] if judge.verdict.timed else None
    if not (judge.pair and timed and timed.gap and (timed.gap.ratio or 1) < 1):
        return False
    under_this_xla = costs_of(judge.bench, Pair.of(*judge.pair.programs)).calls.ratio or 1
    return under_this_xla < (timed.gap.ratio or 1) ** 0.5


def _unpaired(old: Run, new: Run, pairs: list[tuple[Function, Function]]) -> Iterator[FunctionVerdict]:
    paired = {id(function) for pair in pairs for function in pair}
    for function in old.recording.functions:
        if id(function) not in paired:
            yield FunctionVerdict(function, None, doubts=["the new version has no function like it"])
    for function in new.recording.functions:
        if id(function) not in paired:
            yield FunctionVerdict(None, function, doubts=["the old version has no function like it"])


def _host_outline(run: Run) -> list[str]:
    """Returns the outline of the code that is not within a jitted function. A callback's is never within one."""
    traced: set[tuple[str, int]] = set()
    for function in run.recording.functions:
        if any(each.has_callbacks for each in function.variants):
            continue
        for form in matching.forms_of(function, run):
            for stack in {stack_of(op) for op in walk(form.program.ops)}:
                # A stack goes on from the jitted function to those that called it, which run outside jit.
                names = [frame.function.rpartition(".")[2] for frame in stack]
                depth = max((k + 1 for k, name in enumerate(names) if name == function.name), default=0)
                traced |= {(frame.path, frame.line) for frame in stack[:depth]}
    return host_code.outline(run.trees, traced)
