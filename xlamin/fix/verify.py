"""Whether a patch does what it is for, in the user's own script: the same results, and the symptom gone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec.structs import replace as replace_fields

from xlamin.fix import goals
from xlamin.fix.goals import Goal
from xlamin.fix.instructions import Instructions
from xlamin.fix.patch import Patch
from xlamin.fix.rehearsal import Rehearsal, Stage
from xlamin.measure.statistics import Plan, across_processes
from xlamin.symptoms.gap import Gap
from xlamin.symptoms.verdict import Effort, Holds, Rejected, Seen, Unsure, Verdict

# Each sample is a pair of runs of the user's script, so there are few.
PAIRS = Plan(across_processes, error=0.025, least=2, most=4, hopeless=0.85)
# What a patch may make dearer, each with the seconds from which a user would notice.
_PRICES = ("Compiling", goals.compile_seconds, 1.0), ("A call", goals.run_seconds, 1e-3)
_DEARER = 1.5


@dataclass
class Verifier:
    """The runs of the script as it is serve for every patch."""

    stage: Stage
    goal: Goal
    instructions: Instructions
    _originals: list[Rehearsal] = field(default_factory=list)
    _patched: Rehearsal = field(default_factory=Rehearsal)

    def verify(self, patch: Patch, least_gain: float, *, to_the_end: bool) -> Verdict[Seen]:
        """`to_the_end` is for a patch whose harm could show at any later line."""
        if not any(calls.compared for calls in self.reference.of(self.instructions.function).values()):
            return Unsure(f"the script did not get through a call again ({self.reference.failure or 'out of time'})")
        if to_the_end and (self.reference.was_stopped or self.reference.failure):
            how = "fails" if self.reference.failure else "was stopped (see --capture-seconds)"
            return Unsure(f"the script {how} before its end, so it is not known whether it reads the argument again")
        if self.goal.costs is None:
            return self._removes(patch)
        plan = replace(PAIRS, slack=1 / least_gain)  # that there is a gain must be certain, but not its size
        seen = Gap(effort=Effort.FINAL)
        while plan.needs_more(seen.ratios, least_gain):
            before, after = self._original(len(seen.samples)), self.stage.run(self.instructions, patch.contents)
            if objection := self._objection(after, to_the_end):
                return objection
            seen = Gap((*seen.samples, self.goal.costs(before, after, self.instructions.function)), Effort.FINAL)
        exceeds = plan.exceeds(seen.ratios, least_gain)
        if exceeds is None:
            return Unsure(f"{seen.ratio:.2f}x in the script, too close to call", seen)
        return Holds(seen) if exceeds else Rejected(f"only {seen.ratio:.2f}x in the script", seen)

    def caveats(self) -> Iterator[str]:
        """Of the patch that was verified last."""
        before, after = self.reference, self._patched
        if before.was_stopped or before.failure:
            ending = f"ends with {before.failure}, patched or not" if before.failure else "was stopped before its end"
            yield f"The script {ending}, so only the calls up to there were checked."
        for what, costs, noticeable in _PRICES:
            old, new = costs(self._original(0), after, self.instructions.function)
            if old and new > _DEARER * old and new - old > noticeable:
                yield f"{what} now takes {new:.3g} s where it took {old:.3g} s."

    @cached_property
    def reference(self) -> Rehearsal:
        return self.stage.run(replace_fields(self.instructions, is_reference=True, without_jit=not self.goal.costs))

    def _original(self, number: int) -> Rehearsal:
        if self.goal.costs and not self._originals:
            self._originals.append(self.reference)
        while len(self._originals) <= number:
            self._originals.append(self.stage.run(self.instructions))
        return self._originals[number]

    def _removes(self, patch: Patch) -> Verdict[Seen]:
        for _ in range(PAIRS.least):
            if objection := self._objection(self.stage.run(self.instructions, patch.contents), to_the_end=False):
                return objection
        before = self._original(0)
        if before.failure == self.reference.failure and not self._differing(before):
            return Unsure("the script did not show the fault again without the patch")
        return Holds(Seen())

    def _objection(self, after: Rehearsal, to_the_end: bool) -> Rejected[Seen] | Unsure[Seen] | None:
        self._patched = after
        if after.failure and after.failure != self.reference.failure:
            return Rejected(f"the patched script ends with {after.failure}")
        if to_the_end and after.was_stopped:
            return Unsure("the patched script was stopped before its end (see --capture-seconds)")
        if differing := self._differing(after):
            if not self.goal.costs or differing - self._differing(self._original(1)):
                return Rejected(f"{after.calls[min(differing)].function} gives other results")
            if differing & after.of(self.instructions.function).keys():
                return Unsure(
                    "the results differ from run to run even without a patch; seed what the function captures"
                )
        own = after.of(self.instructions.function)
        if not any(calls.compared for calls in own.values()):
            return Unsure("the results of the patched function could not be compared")
        return None

    def _differing(self, rehearsal: Rehearsal) -> set[str]:
        allowed = self.goal.most_differing
        return {key for key, calls in rehearsal.calls.items() if calls.differing > allowed}
