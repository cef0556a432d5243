"""Fills a function's row with what was measured of one of its programs."""

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.base import Baseline
from xlamin.explore.examination import Examination
from xlamin.measure.buffers import Footprint
from xlamin.measure.profile import Kernel
from xlamin.program.graph import Program
from xlamin.triage.findings import Row, Triage

_GAINS = {
    "run": "a call was {:.2f}x faster",
    "compile": "it compiled {:.2f}x faster",
    "memory": "it took {:.2f}x less memory",
}


def add_to_row(row: Row, examination: Examination, timed: Examination, result: Triage) -> None:
    """Adds an examination's measurements and notes to the row, and what it missed to the result.

    `timed` is the examination whose program was run, which may have had its loops shortened.
    """
    run, notes = examination.run, examination.notes
    if timed.run.seconds and timed.call_seconds > (row.run_seconds or 0):
        row.run_seconds, row.kernels = timed.call_seconds, _with_callbacks(timed)
        row.is_unfinished = not timed.variant.calls and timed is not examination
    if timed.run.seconds and (words := _unlike_the_others(timed)):
        row.leads.append(words)
    if timed is not examination:
        run.compilation = timed.run.compilation
    if run.compilation.seconds > row.compilation.seconds:
        row.compilation = run.compilation
        if examination.bench.setup.target:  # the script's own compilations were for the CPU
            row.compile_seconds = run.compilation.seconds
    if run.footprint and run.footprint.scratch >= (row.footprint or Footprint()).scratch:
        row.footprint, row.buffers = run.footprint, run.buffers
    for symptom, ratios in notes.ratios.items():
        known = row.ratios.setdefault(symptom, {})
        known |= {name: max(ratio, known.get(name, 0)) for name, ratio in ratios.items()}
    found = {each.measured.symptom for each in result.findings if each.measured and each.origin is examination.function}
    for symptom, (ratio, baseline) in notes.best.items():
        if ratio >= policy.WORTH_A_LINE and symptom not in found:
            row.small_gains[symptom] = _small_gain(symptom, ratio, baseline, timed.program)
    row.ruled_out += notes.ruled_out
    row.leads += notes.leads
    result.missed += (f"{row.function}: {why}." for why in notes.all_missed)


def _unlike_the_others(timed: Examination) -> str | None:
    """Returns a sentence if the script's calls took much longer than this one, as an adaptive solver's may."""
    usual, examined, calls = timed.variant.call_seconds, timed.call_seconds, timed.variant.calls
    if usual < policy.CLEAR_RATIO * examined + policy.LEAST_RUN_GAP or usual * calls < policy.LEAST_SAVING_SECONDS:
        return None
    return f"The call that was examined takes {1e3 * examined:.3g} ms. In the script, a call took {1e3 * usual:.3g} ms."


def _small_gain(symptom: str, ratio: float, baseline: Baseline, program: Program) -> str:
    sites = [str(site.users_frame) for each in baseline.substitutions for site in each.sites]
    line = next(iter(sites), None) or baseline.line(program)
    return f"{_GAINS[symptom].format(ratio)} {baseline.phrase}{f', at {line}' if line else ''}"


def _with_callbacks(examination: Examination) -> list[Kernel]:
    """Returns the kernels and the host callbacks of a call, each with its share of the whole."""
    function = examination.function
    running = function.running_seconds
    if not function.callbacks or not running:
        return examination.run.kernels
    rest = max(0.0, 1 - function.callback_seconds / running)
    kernels = [replace(each, share=each.share * rest) for each in examination.run.kernels]
    for cost in function.callbacks:
        share, sources = (1 - rest) * cost.seconds / function.callback_seconds, (cost.source,) if cost.source else ()
        kernels.append(Kernel("a host callback", share * examination.call_seconds, share, (), sources, ""))
    return sorted(kernels, key=lambda each: -each.share)
