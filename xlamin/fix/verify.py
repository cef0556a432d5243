"""Decides whether a patch does what it is for and no harm, from what the tracer lowers. The script does not run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, get_args

from xlamin.capture.recording import Function, Recording, Variant
from xlamin.capture.tracing import TraceRequest, Transformation
from xlamin.explore.evidence import Result
from xlamin.explore.fault import Fault
from xlamin.explore.retracing import Retracer
from xlamin.fix.choose import Offer
from xlamin.fix.sources import Sources
from xlamin.judge import values
from xlamin.judge.costs import costs_of, memory_of
from xlamin.judge.pair import Pair
from xlamin.measure.bench import Bench
from xlamin.measure.buffers import footprint
from xlamin.policy import COSTLY_COMPILE_SECONDS, WORTH_REPORTING
from xlamin.program.comparison import Comparison
from xlamin.program.graph import walk
from xlamin.program.shortening import Shortening, cut_lengths
from xlamin.program.sites import stack_of
from xlamin.symptoms import COSTS
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.equality import differs_only_by_rounding
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Seen, Unsure, Verdict
from xlamin.worker.client import WorkerFailure

_PROCESSES = 2  # in which a crash or a wrong result must be gone
_MOST_OTHER_FORMS = 6  # of the functions that run the edited lines too
_DEARER, _NOTICEABLE_SECONDS = 1.5, 1e-3
_WORDS = {None: "values", "jvp": "forward derivatives", "vjp": "gradients", "vmap": "values under vmap"}
_FOR_TARGET = "Compiling and memory were measured on the target's compiler. Results are the CPU's."


class _Refused(Exception):
    """Ends the verification of one patch."""

    def __init__(self, verdict: Rejected[Seen] | Unsure[Seen]) -> None:
        self.verdict = verdict


@dataclass
class Verifier:
    """Verifies one patch. `checked` and `caveats` then say what was done, for the user."""

    bench: Bench
    retracer: Retracer
    recording: Recording
    sources: Sources
    function: Function
    variant: Variant
    fault: Fault[Any]
    offer: Offer
    shortening: Shortening = Shortening()  # of the program that is measured, if its call is long
    checked: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    def verify(self) -> Verdict[Seen]:
        try:
            comparison = self._patched()
            seen = self._cure(comparison) if self.fault.criterion.is_grave else self._gain(comparison)
            if not self.offer.baseline.changes_only_the_jit:
                self._check_transformations()
                self._check_other_functions(seen)
        except _Refused as refusal:
            return refusal.verdict
        except WorkerFailure as failure:
            return Unsure(f"it could not be measured ({failure.first_line})")
        if self.bench.setup.target:
            self.caveats.append(_FOR_TARGET)
        if self.shortening.share < 1 and not self.offer.baseline.needs_all_trips:
            self.caveats.append(f"Its call is long, so these are its times {self.shortening.words}.")
        return Holds(seen)

    @property
    def _has_helper(self) -> bool:
        """Returns whether the patch computes by other ops. The other edits leave the ops as they are."""
        return not self.offer.baseline.keeps_arithmetic

    def _patched(self) -> Comparison:
        """Returns the function before and after the patch."""
        if self.offer.baseline.changes_only_the_jit:
            comparison = self.offer.baseline.apply(self.fault.original)
        else:
            unchanged = self.retracer.lower(TraceRequest(self.variant.file))
            if unchanged.error:
                raise _Refused(Unsure(f"the edited lines cannot be run, as {unchanged.error}"))
            if unchanged.file != self.variant.file:
                raise _Refused(Unsure("the function reads something that has changed since it was called"))
            comparison = self._traced(self.variant, None)
        if comparison is None:
            raise _Refused(Unsure("the function cannot be traced with shorter loops"))
        return comparison

    def _traced(self, variant: Variant, transformation: Transformation | None) -> Comparison | None:
        """Lowers both forms. Returns None if there is nothing to run, and refuses a patch that changes a type."""
        only_types = transformation is not None and not self._has_helper
        is_shortened = variant is self.variant and not self.offer.baseline.needs_all_trips
        trips = cut_lengths(self.fault.original) if is_shortened else ()
        request = TraceRequest(variant.file, (), transformation, only_types, trips)
        before = self.retracer.lower(request)
        if before.error:  # such as a while loop under grad, which no use can have either
            return None
        patched = self.retracer.lower(request, self.offer.patch.contents)
        if patched.error:
            raise _Refused(Rejected(f"for its {_WORDS[transformation]}, {patched.error}"))
        if variant is self.variant and not transformation and not patched.has_run_all_edits:
            raise _Refused(Unsure("an edited line does not run when the function is traced"))
        if patched.types != before.types:
            raise _Refused(Rejected(f"it changes the types of its {_WORDS[transformation]}"))
        if only_types:
            return None
        comparison = self.retracer.comparison(before, patched)
        if not is_shortened:
            return comparison
        assert comparison.other
        program, other = (self.shortening.of(each, with_scans=False) for each in (comparison.program, comparison.other))
        return Comparison(program, "jit", other=other) if program and other else comparison

    def _gain(self, comparison: Comparison) -> Gap:
        self._note_compiling(comparison)
        self._compare(comparison, None, self.function)
        self.bench.close_workers()
        criterion = COSTS[self.fault.symptom]()
        seen = criterion.observe(self.bench, self.bench.lift(comparison), Effort.FINAL)
        ratio, is_exact = seen.ratio or 0.0, not self.fault.criterion.needs_clock
        if ratio < criterion.floor:
            raise _Refused(Rejected(f"only {ratio:.2f}x in fresh processes", seen))
        if not is_exact and seen.estimate.low <= 1:
            raise _Refused(Unsure(f"{ratio:.2f}x in fresh processes, too close to call", seen))
        return seen

    def _cure(self, comparison: Comparison) -> Seen:
        fault, bench = self.fault, self.bench
        with_baseline = fault.other_way.apply(fault.original) or Comparison(fault.original, "none")
        for _ in range(_PROCESSES):
            with (
                bench.trial(bench.lift(with_baseline), fresh=True) as trial,
                bench.waiting(fault.criterion.patience(fault.seen)),
            ):
                trial.add("cured", comparison)
                cured = Result(self.offer.baseline.choice, fault.criterion.compare(trial, "cured", fault.in_original))
                if cured.left == 1:
                    raise _Refused(Rejected("the fault stays in a fresh process"))
                is_comparable = trial.has_fast and trial.worker_of("fast") is trial.own
                if is_comparable:
                    trial.tighten()
                if is_comparable and not differs_only_by_rounding(trial, "cured", "fast"):
                    raise _Refused(Rejected("it gives other values than without jit"))
        self.checked += ["values"] if is_comparable else []
        return Seen()

    def _compare(self, comparison: Comparison, transformation: Transformation | None, function: Function) -> float:
        """Refuses the patch if it changes these values. Returns the seconds that it adds to a call."""
        what, bench, pair = _WORDS[transformation], self.bench, Pair(comparison)
        if not bench.setup.target and not all(each.fits for each in memory_of(bench, pair)):
            self.caveats.append(f"The {what} of {function.name} were not compared, for lack of memory.")
            return 0.0
        added = 0.0 if transformation else self._prices(pair, function)
        try:
            seen = values.disagreement(bench, pair, within_tolerance=True)
        except values.MostlyNaN:
            if function is self.function and not transformation:
                raise _Refused(Unsure("its results are mostly NaN, which any edit would match")) from None
            self.caveats.append(f"The {what} of {function.name} are mostly NaN, so they were not compared.")
            return added
        if seen:
            raise _Refused(
                Rejected(f"it changes the {what} of {function.name}, on the captured inputs: {seen.words()}")
            )
        if self._has_helper and (hard := next(values.on_hard_inputs(bench, pair), None)):
            kind, _ = hard
            raise _Refused(Rejected(f"it changes the {what} of {function.name}, on inputs with {kind}"))
        if what not in self.checked:
            self.checked.append(what)
        return added

    def _prices(self, pair: Pair, function: Function) -> float:
        """Notes what the patch makes noticeably dearer, and returns the seconds that it adds to a call."""
        if self.bench.setup.target or (function is self.function and self.fault.criterion.is_paid_in_each_call):
            return 0.0  # that gain is measured later
        calls = costs_of(self.bench, pair).calls
        if calls.fast > _DEARER * calls.slow and -calls.gap > _NOTICEABLE_SECONDS:
            self.caveats.append(
                f"A call of {function.name} now takes {calls.fast:.3g} s where it took {calls.slow:.3g} s."
            )
        return -calls.gap if calls.fast > WORTH_REPORTING * calls.slow else 0.0

    def _note_compiling(self, comparison: Comparison) -> None:
        if self.bench.setup.target:
            return
        function = self.function
        with self.bench.trial(self.bench.lift(comparison)) as trial:
            if footprint(trial, "slow").fits:
                old, new = function.compile_seconds / max(1, function.compilations), trial.first_call("fast")
                if new > _DEARER * old and new - old > COSTLY_COMPILE_SECONDS:
                    self.caveats.append(f"Compiling {function.name} now takes {new:.3g} s where it took {old:.3g} s.")

    def _check_transformations(self) -> None:
        for transformation in get_args(Transformation):
            if comparison := self._traced(self.variant, transformation):
                self._compare(comparison, transformation, self.function)

    def _check_other_functions(self, seen: Seen) -> None:
        lost = 0.0
        for function, variant in list(self._sharing_the_lines())[:_MOST_OTHER_FORMS]:
            if variant.setup == self.variant.setup and (comparison := self._traced(variant, None)):
                lost += variant.calls * self._compare(comparison, None, function)
        saves_time = self.fault.criterion.is_paid_in_each_call
        if saves_time and isinstance(seen, Gap) and lost > seen.gap * max(1, self.variant.calls):
            raise _Refused(Rejected("other calls that run the same lines lose more than it gains"))

    def _sharing_the_lines(self) -> Iterator[tuple[Function, Variant]]:
        """Yields the other captured calls that have an op from a patched file, the longest first."""
        paths = {change.path for change in self.offer.patch.changes}
        edited = {(edit.document, edit.node) for edit in self.offer.edits}
        pairs = [(function, variant) for function in self.recording.functions for variant in function.variants]
        for function, variant in sorted(pairs, key=lambda pair: -pair[1].run_seconds):
            if variant is not self.variant and not variant.problem:
                frames = {frame for op in walk(self.retracer.folder.program(variant).ops) for frame in stack_of(op)}
                own = tuple(frame for frame in frames if self.sources.path_of(frame) in paths)
                if edited.intersection(self.sources.within(own)):
                    yield function, variant
