"""Runs triage against other releases of jax: one that the user named, or the two between which a fault came."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import msgspec

from xlamin import baselines
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.explain.versions import narrow
from xlamin.explore.record import Record
from xlamin.explore.retracing import Retracer
from xlamin.measure.bench import Bench
from xlamin.triage.findings import Finding, Triage
from xlamin.triage.question import Question
from xlamin.triage.triage import triage
from xlamin.worker import environments


def with_release_number(question: Question) -> Question:
    """Returns the question with a number in place of a release such as `previous` or `latest`.

    That is looked up before the user's script runs, so that a failure wastes none of the run.
    """
    release = _release(question)
    return replace(question, baseline=f"version:{environments.resolve(release)}") if release else question


def examine(
    bench: Bench,
    folder: CaptureFolder,
    recording: Recording,
    question: Question,
    say: Callable[[str], None],
    retracer: Retracer | None,
    record: Record | None = None,
) -> Triage:
    """Runs triage, after installing any other release that the question names. A bisection runs it several times."""
    if not (release := _release(question)):
        return triage(bench, folder, recording, question, say, retracer, record)

    def compare(newer: str | None, older: str, like: Finding | None) -> Triage:
        say(f"Comparing jax {newer or environments.installed()} with {older}, downloading what is not yet here")
        asked = replace(question, baseline=f"version:{older}")
        if like:
            asked = replace(asked, function=like.function, symptom=like.kind)
        for variant in (variant for function in recording.functions for variant in function.variants):
            variant.setup = msgspec.structs.replace(variant.setup, first_bad=newer or "")
            for each in filter(None, (newer, older)):
                environments.install_or_explain(each, variant.setup.platform)
        return triage(bench, folder, recording, asked, say)

    if release != environments.BISECT:
        return compare(None, release, None)
    installed = environments.installed()
    return Bisection(installed, compare, lambda: bench.budget.left > 0).run(environments.before(installed))


def _release(question: Question) -> str | None:
    return baselines.find(question.baseline).release if question.baseline else None


def _regression(found: Triage) -> Finding | None:
    """Returns the first finding whose baseline is another release. A crash that both releases have is not one."""
    return next((each for each in found.findings if each.baseline and each.baseline.release), None)


@dataclass
class Bisection:
    installed: str
    # Triage of a newer release (None for the installed one) against an older, perhaps for one finding only.
    # A newer release that is named becomes the `first_bad` of what is found.
    compare: Callable[[str | None, str, Finding | None], Triage]
    has_time: Callable[[], bool]
    _known: dict[tuple[str, str], Triage] = field(default_factory=dict)

    def run(self, older: Iterable[str]) -> Triage:
        """Returns the triage of a regression, narrowed to its first bad release if possible, or one that found none.

        Most faults are recent, so it looks 1, 2, 4 and more releases back. `older` is newest first.
        """
        older, line = iter(older), [self.installed]
        tried: dict[str, Triage] = {}
        while self.has_time() and (further := list(islice(older, max(1, len(line) - 1)))):
            line += further
            with suppress(environments.CannotInstall):
                found = tried[line[-1]] = self.compare(None, line[-1], None)
                if finding := _regression(found):
                    return self._narrowed(line, found, finding)
        return self._no_regression(tried)

    def _narrowed(self, line: list[str], wide: Triage, finding: Finding) -> Triage:
        def between(newer: str, older: str) -> Triage | None:
            if (newer, older) not in self._known and self.has_time():
                with suppress(environments.CannotInstall):
                    self._known[newer, older] = self.compare(newer, older, finding)
            return self._known.get((newer, older))

        def is_bad(release: str) -> bool | None:
            """Returns whether the release is nearer to the bad end than to the good, or None if it is untested.

            That way, a lesser step on the way is not taken for this one.
            """
            found = between(release, line[-1])
            if found and (same := _regression(found)):
                return (same.ratio or 1) >= math.sqrt(finding.ratio or 1)
            return False if found and set(found.missed) <= set(wide.missed) else None

        bad, good = narrow(line, is_bad)
        if untested := line[line.index(bad) + 1 : line.index(good)]:
            why = f"it came after jax {good} and by {bad}, and {', '.join(untested)} could not be tested"
        elif (found := between(bad, good)) and _regression(found):
            return msgspec.structs.replace(found, notes=[*found.notes, f"The first bad release is jax {bad}."])
        else:
            why = f"it seems to have come in jax {bad}, but that alone did not show it against {good}"
        return msgspec.structs.replace(wide, notes=[*wide.notes, f"The first bad release is not known: {why}."])

    def _no_regression(self, tried: dict[str, Triage]) -> Triage:
        """Returns the triage against the release that could be examined best, with notes on what was tried."""
        if not tried:
            return Triage(missed=[f"No release before jax {self.installed} could be installed and tried in time."])
        result = min(tried.values(), key=lambda found: len(found.missed))
        tested = [release for release, found in tried.items() if set(found.missed) <= set(result.missed)]
        if result.complete:
            result.notes.append(f"jax {self.installed} is no worse than {', '.join(tested)}. No other was examined.")
        if not self.has_time():
            result.missed.append("Time ran out before the oldest release was reached. Raise --budget.")
        return result
