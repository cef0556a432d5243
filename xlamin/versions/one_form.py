"""Judges one module of a function against its counterpart: values, derivatives and cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from xlamin.capture.tracing import Lowering, TraceRequest, Transformation
from xlamin.judge import values
from xlamin.judge.costs import costs_of, memory_of
from xlamin.judge.joining import Joined, Placed, joined
from xlamin.judge.lines import line_of_difference
from xlamin.judge.pair import Pair
from xlamin.measure.bench import Bench
from xlamin.program.graph import Input, Program, Var
from xlamin.program.precision import is_inexact
from xlamin.program.size import fingerprint
from xlamin.versions import matching
from xlamin.versions.matching import Form
from xlamin.versions.verdicts import SAME_MODULE, Difference, FunctionVerdict, Timed, What
from xlamin.worker.client import Ending, WorkerFailure
from xlamin.worker.runner import judging

_FIRST, _LATE, _SEEDED = "its first call", "a late call", "seeded values of the same range"
_DERIVATIVES: dict[Transformation, What] = {"vjp": "gradient", "jvp": "derivative"}
_QUICK_CALL_SECONDS = 0.3  # a longer one is not run on six kinds of hard input as well
_LONG_CALL_SECONDS = 3.0  # the runs themselves have timed a longer one well enough
_FOR_ZEROS = 0.1, 0.5  # positive, as such a state may be a variance


@dataclass
class FormJudge:
    """Judges the old form of a function against the new one, and adds what it finds to `verdict`."""

    bench: Bench
    old: Form
    new: Form
    verdict: FunctionVerdict

    @cached_property
    def _places(self) -> dict[int, int]:
        return matching.argument_places(self.old, self.new)

    @cached_property
    def _joined(self) -> Joined:
        return joined(self.old.placed, self.new.placed, self._places)

    @cached_property
    def is_same_module(self) -> bool:
        return self.old.first.setup == self.new.first.setup and _is_same(self._joined.before, self._joined.after)

    @property
    def _call_seconds(self) -> float:
        return max(self.old.first.call_seconds, self.new.first.call_seconds)

    def judge(self, *, with_derivatives: bool) -> None:
        verdict, release = self.verdict, self.old.run.release
        if any(each.first.has_callbacks for each in (self.old, self.new)) and with_derivatives:
            verdict.caveats.append("What its host callbacks do was not compared.")
        if self.is_same_module and not release:
            verdict.grounds.append(("results", SAME_MODULE))
            verdict.timed.append(Timed((self.old.calls, self.new.calls), None, self._seconds_in_run))
        elif not self._judge_values():
            return
        if with_derivatives and not verdict.difference:
            self._judge_derivatives()

    @property
    def _seconds_in_run(self) -> tuple[float, float]:
        old, new = (sum(each.run_seconds for each in form.variants) for form in (self.old, self.new))
        return old, new

    def _judge_values(self) -> bool:
        """Returns whether the two could be put side by side."""
        verdict, (before, after, from_before, from_after) = self.verdict, self._joined
        only_old, only_new = (
            set(a.values()) - set(b.values()) for a, b in [(from_before, from_after), (from_after, from_before)]
        )
        if only_old and only_new:
            verdict.doubts.append("it takes other arguments now, so there are no inputs that fit both")
            return False
        if self.old.first.setup != self.new.first.setup:
            verdict.caveats.append("Its settings or options differ. Its values were compared under the new ones.")
        if (pair := self.pair) is None:
            verdict.difference = self._other_results(before, after, has_same_arguments=not (only_old or only_new))
            return False
        if not all(each.fits for each in memory_of(self.bench, pair)):
            verdict.doubts.append("it needs more memory than this machine has to spare")
            return False
        self._compare(pair, self._joined, "result", self.old.first.result_names)
        if not verdict.difference and not verdict.doubts and self._call_seconds < _QUICK_CALL_SECONDS:
            self._try_hard_inputs(pair)
        if self._call_seconds < _LONG_CALL_SECONDS and self.old.first.setup == self.new.first.setup:
            gap, (old, new) = costs_of(self.bench, pair)
            calls = self.old.calls, self.new.calls
            verdict.timed.append(Timed(calls, gap, self._seconds_in_run, (old.scratch, new.scratch)))
        return True

    def _other_results(self, before: Program, after: Program, *, has_same_arguments: bool) -> Difference | None:
        old, new = ([f"{v.type.dtype}{list(v.type.shape)}" for v in each.outputs] for each in (before, after))
        words = f"returned {', '.join(old[:6])}, and now returns {', '.join(new[:6])}"
        if len(old) == len(new) and has_same_arguments:
            position = next(k for k, (a, b) in enumerate(zip(old, new)) if a != b)
            return Difference("result", _FIRST, f"It {words}.", line_of_difference(before, after, position))
        self.verdict.doubts.append(f"it {words}")
        return None

    @cached_property
    def pair(self) -> Pair | None:
        """Returns the two with their results in one order, or None if they have other results."""
        before, after = self._joined.before, self._joined.after
        old_types, new_types = ([each.type for each in program.outputs] for program in (before, after))
        if sorted(map(repr, old_types)) != sorted(map(repr, new_types)):
            return None
        pair = Pair.of(before, after, self.old.run.release)
        if self.old.first.result_names == self.new.first.result_names or len(old_types) == 1:
            return pair if old_types == new_types else None
        with pair.trial(self.bench) as trial:  # its pytree has changed, so the results are known by their values
            old_sums, new_sums = (trial.ask(judging.sums, side) for side in pair.sides)
        free, outputs = list(range(len(new_types))), []
        for type, sums in zip(old_types, old_sums):
            nearest = min((k for k in free if new_types[k] == type), key=lambda k: math.dist(sums, new_sums[k]))
            free.remove(nearest)
            outputs.append(after.outputs[nearest])
        return Pair.of(before, replace(after, outputs=tuple(outputs)), self.old.run.release)

    def _compare(self, pair: Pair, shared: Joined, what: What, labels: Sequence[str] = ()) -> None:
        """Tries each set of inputs until one shows a difference. `labels` name the outputs."""
        verdict, is_derivative = self.verdict, what != "result"
        has_own_arguments = not set(shared.from_after.values()) <= set(shared.from_before.values())
        for name, inputs in self._input_sets(shared):
            try:
                with self.bench.waiting(self.bench.patience if name == _FIRST else 20 + 50 * self._call_seconds):
                    is_real = name != _SEEDED and not is_derivative
                    seen = values.disagreement(
                        self.bench, pair.on(inputs), is_real_data=is_real, on_paper=is_derivative
                    )
            except values.MostlyNaN:
                verdict.doubts.append(f"on {name} its results are mostly NaN, which any edit would match")
                continue
            except WorkerFailure as failure:
                if name != _SEEDED or failure.ending is not Ending.HANG:
                    raise
                verdict.caveats.append(f"It does not end on {name}.")
                continue
            if seen and seen.is_undecided:
                self._note_sensitivity(name, what)
                continue
            if seen and has_own_arguments and name != _FIRST:  # which may have been made from the others
                verdict.doubts.append(f"it has new arguments, and with those kept it gives another {what} on {name}")
                return
            if seen:
                line = line_of_difference(*pair.programs, seen.output, self._joined[:2])
                label = labels[seen.output] if seen.output < len(labels) else f"{what} {seen.output}"
                verdict.difference = Difference(what, name, seen, line and line.without_stack, label)
                return
            verdict.grounds.append((f"{what}s", name))

    def _note_sensitivity(self, inputs: str, what: What) -> None:
        """Notes that rounding alone moves the values as far as the versions are apart.

        That is a doubt, or only a caveat if the inputs are made up and so may be far from any real ones.
        """
        words = f"{inputs}, rounding alone moves its {what} as far as the two versions are apart"
        if inputs == _SEEDED:
            self.verdict.caveats.append(f"On {words}.")
        else:
            self.verdict.doubts.append(f"on {words}")

    def _input_sets(self, shared: Joined) -> Iterator[tuple[str, Sequence[Input]]]:
        """Yields the inputs of the old run's stored calls, and then seeded values in every argument."""
        inputs, seen = shared.before.inputs, set[Sequence[Input]]()
        own_late = {var: self.new.late[place] for place, var in shared.from_after.items() if place in self.new.late}

        def of_call(arguments: Mapping[int, Input], others: Mapping[Var, Input]) -> tuple[Input, ...]:
            given = {**others, **{var: arguments[k] for k, var in shared.from_before.items() if k in arguments}}
            return tuple(replace(given.get(each.var, each), var=each.var, name=each.name) for each in inputs)

        late = of_call(self.old.late, own_late)
        calls = [(_FIRST, inputs), *(("a call with other data", of_call(each, {})) for each in self.old.other_calls())]
        for name, given in (*calls, (_LATE, late)):
            if given not in seen:
                seen.add(given)
                yield name, given
        # An argument that the new version no longer takes, and that never changed, may have become a constant in it.
        is_all_passed = self.old.first.array_count == self.new.first.array_count
        varied = {var for var in shared.from_before.values() if is_all_passed or var in shared.from_after.values()}
        pairs = zip(inputs, late)
        yield _SEEDED, [_seeded(a, b) if a.var in varied or (a != b and not a.captured) else a for a, b in pairs]

    def _try_hard_inputs(self, pair: Pair) -> None:
        try:
            with self.bench.waiting(20 + 50 * self._call_seconds):
                kinds = [kind for kind, _ in values.on_hard_inputs(self.bench, pair)]
        except WorkerFailure:
            kinds = ["NaN or extreme values, where one of them fails or does not end"]
        if kinds:
            self.verdict.caveats.append(f"They differ on inputs with {', '.join(kinds)}.")

    def _judge_derivatives(self) -> None:
        """Compares gradients, or forward derivatives where the old version has no gradient."""
        verdict = self.verdict
        for transformation, what in _DERIVATIVES.items():
            old, new = (self._traced(form, transformation) for form in (self.old, self.new))
            if old.is_out_of_reach or new.is_out_of_reach:
                verdict.caveats.append(f"Its derivatives were not compared, as {old.error or new.error}.")
                return
            if old.is_jaxs_refusal:
                continue
            if new.is_jaxs_refusal and not old.error:
                verdict.difference = Difference(what, _FIRST, f"It had a {what}, and now {new.error}.")
            elif old.error or new.error:
                verdict.doubts.append(f"its derivatives could not be compared, as {old.error or new.error}")
            elif old.file and new.file:
                self._compare_derivatives(old, new, what)
            return

    @staticmethod
    def _traced(form: Form, transformation: Transformation) -> Lowering:
        return form.run.trace(TraceRequest(form.first.file, transformation=transformation))

    def _compare_derivatives(self, old: Lowering, new: Lowering, what: What) -> None:
        before = Placed(self.old.run.folder.read_program(old.file), old.positions)
        after = Placed(self.new.run.folder.read_program(new.file), new.positions)
        shared = joined(before, after, self._places)
        outputs, labels = list(zip(shared.before.outputs, shared.after.outputs)), []
        if what == "gradient":  # one for each argument of floats
            of_old = dict(zip(old.float_places, shared.before.outputs))
            of_new = {self._places.get(k): each for k, each in zip(new.float_places, shared.after.outputs)}
            outputs = [(each, of_new[k]) for k, each in of_old.items() if k in of_new]
            labels = [f"the gradient for {self.old.placed.arguments[k].name}" for k in of_old if k in of_new]
        if len(self._places) < len(self.new.placed.arguments) or any(a.type != b.type for a, b in outputs):
            self.verdict.caveats.append("Its derivatives were not compared, as it has new arguments or results.")
        elif outputs:
            old_outputs, new_outputs = zip(*outputs)
            programs = replace(shared.before, outputs=old_outputs), replace(shared.after, outputs=new_outputs)
            if _is_same(*programs):
                self.verdict.grounds.append((f"{what}s", SAME_MODULE))
            else:
                self._compare(Pair.of(*programs), shared, what, labels)


def _is_same(before: Program, after: Program) -> bool:
    """Returns whether two programs over the same inputs have the same ops on them, and donate the same."""
    digests = (
        (fingerprint(replace(each, outputs=(*each.outputs, *each.body.params)), structure_only=True), each.inputs)
        for each in (before, after)
    )
    return len(set(digests)) == 1


def _seeded(first: Input, late: Input) -> Input:
    """Returns the input with seeded values from the range of both calls. A constant one is varied too."""
    low, high = min(first.low, late.low), max(first.high, late.high)
    if low == high and is_inexact(first.var.type):
        low, high = sorted((low * 0.75, low * 0.99)) if low else _FOR_ZEROS
    return replace(first, key=None, cycle=(), low=low, high=high)
