from dataclasses import dataclass

import jax.numpy as jnp
import pytest
from jax import lax
from msgspec.structs import replace
from programs import DefaultValues, arguments
from support import program_of

from xlamin.measure.budget import Budget, OutOfTime
from xlamin.program.graph import SCAN, producers, walk
from xlamin.program.size import fingerprint, op_count
from xlamin.search import passes
from xlamin.search.history import History, Step
from xlamin.search.jobs import Jobs
from xlamin.search.passes.base import Context
from xlamin.search.search import choose, search
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Holds, Rejected, Seen, Unsure


def has_core(program):
    made = producers(walk(program.ops))
    return any(
        op.kind == "tan" and made.get(op.operands[0]) and made[op.operands[0]].kind == "cbrt"
        for op in walk(program.ops)
    )


@dataclass
class Planted:
    """A scripted check, which takes a second a trial. Each effort sees what the one before does, unless it is told."""

    quick: object = has_core
    fresh: object = None
    final: object = None
    seconds: float = 0.0

    def __post_init__(self):
        self.asked, self.error_shares = [], []

    def admits(self, program):
        return True

    def __call__(self, program, effort, best=None, error_share=1.0):
        self.seconds += 1
        self.asked.append((effort, fingerprint(program)))
        if effort is Effort.FINAL:
            self.error_shares.append(error_share)
        fresh = self.fresh or self.quick
        shows = {Effort.QUICK: self.quick, Effort.FRESH: fresh, Effort.FINAL: self.final or fresh}[effort](program)
        return Unsure("scripted") if shows is None else Holds(Seen()) if shows else Rejected("scripted")


def layered(store, layers, core=lambda x: jnp.tan(jnp.cbrt(x))):
    def model(x, y):
        for layer in range(layers):
            x = jnp.tanh(x * y + 0.5) - x.mean(axis=0)
            if layer == layers // 3:
                x = core(x)
        return x, y * 2

    return program_of(store, model, *arguments())


def searched(program, check, seconds=6000):
    budget, history = Budget(seconds, lambda: check.seconds), History([Step(program, Seen())])
    search(history, passes.STANDARD, Context(DefaultValues()), check, budget)
    return history, isinstance(choose(history, check, budget), Holds)


def kinds(history):
    return [op.kind for op in history.best.program.ops]


@pytest.mark.parametrize(("layers", "most_trials"), [(4, 60), (40, 90)])
def test_it_finds_a_planted_core_in_few_trials_and_tries_nothing_twice(store, layers, most_trials):
    check = Planted()
    history, holds = searched(layered(store, layers), check)
    assert holds and kinds(history) == ["cbrt", "tan"]
    assert history.best.program.inputs[0].var.type.shape == ()
    assert len(set(check.asked)) == len(check.asked) and history.trials <= most_trials


def test_it_reduces_inside_a_loop_that_the_fault_needs(store):
    def core(x):
        return lax.fori_loop(0, 500, lambda i, c: (jnp.tan(jnp.cbrt(c[0] + c[1])) * i, jnp.sin(c[1])), (x, x))[0]

    def in_loop(program):
        return any(op.name == SCAN and has_core(op.regions[0]) for op in program.ops)

    (loop,) = searched(layered(store, 3, core), Planted(in_loop))[0].best.program.ops
    assert (loop.carries, loop.integer("length"), [op.kind for op in loop.regions[0].ops]) == (1, 2, ["cbrt", "tan"])


def test_a_drift_to_another_fault_is_cut_back_and_the_search_goes_on(store):
    history, holds = searched(layered(store, 8), Planted(quick=lambda program: True, fresh=has_core))
    assert holds and kinds(history) == ["cbrt", "tan"]


def test_the_smallest_that_holds_at_final_is_chosen_under_one_error_rate(store):
    check = Planted(final=lambda program: op_count(program) > 10)
    history, holds = searched(layered(store, 8), check)
    assert holds and op_count(history.best.program) > 10 and len(check.error_shares) > 2
    assert sum(check.error_shares) < 1


def test_doubt_is_not_stored_as_a_no(store):
    program = layered(store, 2)
    doubting, _ = searched(program, Planted(lambda program: None))
    refusing, _ = searched(program, Planted(lambda program: False))
    assert doubting.trials and not doubting.rejected and len(refusing.rejected) == refusing.trials


def test_what_is_not_admitted_costs_no_trial(store):
    class KeepsTanh(Planted):
        def admits(self, program):
            return any(op.kind == "tanh" for op in program.ops)

    assert kinds(searched(layered(store, 4), KeepsTanh(lambda program: True))[0]) == ["tanh"]


def test_larger_arrays_let_a_fault_that_needs_much_memory_keep_fewer_ops(store):
    def chain(x):
        for _ in range(40):
            x = jnp.sin(x)
        return x

    class NeedsMemory(Planted):
        def __call__(self, program, *args, **kwargs):
            shortfall = 32 * arguments()[0].nbytes / max(1, sum(op.type.bytes for op in program.ops))
            return Rejected("scripted", shortfall=shortfall) if shortfall > 1 else Holds(Seen())

    program = program_of(store, chain, arguments()[0])
    assert searched(program, NeedsMemory())[0].best.size.ops == 1


def test_a_search_that_gains_nothing_stalls_long_before_its_budget_ends(store):
    check = Planted(lambda program: False)
    searched(layered(store, 40), check, seconds=600)
    assert 600 / 15 <= check.seconds < 600 / 5


def test_nothing_is_confirmed_if_not_even_the_original_passes(store):
    history, holds = searched(layered(store, 2), Planted(final=lambda program: False))
    assert not holds and kinds(history) == ["cbrt", "tan"]


def test_the_best_program_stays_when_time_runs_out_in_confirmation(store):
    def too_slow(program):
        raise OutOfTime

    history, holds = searched(layered(store, 4), Planted(final=too_slow))
    assert not holds and kinds(history) == ["cbrt", "tan"]


def test_several_jobs_take_the_steps_of_one(store):
    program, own, others = layered(store, 6), Planted(), [Planted(), Planted()]
    alone, history, jobs = searched(program, Planted())[0], History([Step(program, Seen())]), Jobs(own, others)
    search(history, passes.STANDARD, Context(DefaultValues()), jobs, Budget(1e6, lambda: 0.0), jobs)
    jobs.close()
    assert [step.program for step in history.steps] == [step.program for step in alone.steps]
    assert history.trials == alone.trials and all(effort is Effort.FRESH for effort, _ in own.asked)


def test_a_diffuse_fault_settles_for_less_only_until_it_is_small_enough_to_read(store):
    def with_ops(least):
        return Planted(lambda program: op_count(program) >= least)

    strict, laxer, laxest = with_ops(40), with_ops(20), with_ops(5)
    program = layered(store, 7)
    history = History([Step(replace(program, inputs=tuple(replace(x, key=None) for x in program.inputs)), Seen())])
    table = passes.Passes(grained=passes.STANDARD.grained)
    search(history, table, Context(DefaultValues()), strict, Budget(6000, lambda: 0), laxer=[laxer, laxest])
    assert history.best.size.ops == 20 and not laxest.asked
