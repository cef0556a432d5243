from dataclasses import dataclass

import jax.numpy as jnp
import pytest
from jax import lax
from programs import DefaultValues, arguments
from support import program_of

from xlamin.measure.budget import Budget, OutOfTime
from xlamin.program.graph import SCAN, producers, walk
from xlamin.program.size import fingerprint, op_count
from xlamin.search import passes
from xlamin.search.passes.base import Context
from xlamin.search.search import Search, Step
from xlamin.symptoms.base import Evidence


def has_core(program):
    made = producers(walk(program.ops))
    return any(
        op.kind == "tan" and made.get(op.operands[0]) and made[op.operands[0]].kind == "cbrt"
        for op in walk(program.ops)
    )


@dataclass
class Planted:
    """Takes a second a trial."""

    shows: object = has_core
    really_shows: object = None
    cramped: bool = False
    seconds: float = 0.0

    def __post_init__(self):
        self.asked = []

    def judge(self, candidate, best):
        self.asked.append(fingerprint(candidate))
        self.seconds += 1
        return Evidence(self.shows(candidate))

    def recheck(self, step):
        return self.confirm(step.program).holds

    def confirm(self, program):
        return Evidence((self.really_shows or self.shows)(program))

    def needs_room(self, step):
        return self.cramped

    def distrust(self):
        pass

    def relax(self, best):
        return False

    def confirmation_seconds(self):
        return 1


def layered(store, layers, core=lambda x: jnp.tan(jnp.cbrt(x))):
    def model(x, y):
        for layer in range(layers):
            x = jnp.tanh(x * y + 0.5) - x.mean(axis=0)
            if layer == layers // 3:
                x = core(x)
        return x, y * 2

    return program_of(store, model, *arguments())


def searched(program, oracle, seconds=6000):
    budget = Budget(seconds, lambda: oracle.seconds)
    search = Search([Step(program, Evidence(True))], oracle, Context(DefaultValues()), budget)
    return search, search.run()


@pytest.mark.parametrize(("layers", "most_trials"), [(4, 60), (40, 90)])
def test_it_finds_a_planted_core_in_few_trials_and_tries_nothing_twice(store, layers, most_trials):
    oracle = Planted()
    search, evidence = searched(layered(store, layers), oracle)
    assert evidence.holds and [op.kind for op in search.best.program.ops] == ["cbrt", "tan"]
    assert search.best.program.inputs[0].var.type.shape == ()
    assert len(set(oracle.asked)) == len(oracle.asked) <= most_trials


def test_it_reduces_inside_a_loop_that_the_fault_needs(store):
    def core(x):
        return lax.fori_loop(0, 500, lambda i, c: (jnp.tan(jnp.cbrt(c[0] + c[1])) * i, jnp.sin(c[1])), (x, x))[0]

    def in_loop(program):
        return any(op.name == SCAN and has_core(op.regions[0]) for op in program.ops)

    (loop,) = searched(layered(store, 3, core), Planted(in_loop))[0].best.program.ops
    assert (loop.carries, loop.integer("length"), [op.kind for op in loop.regions[0].ops]) == (1, 2, ["cbrt", "tan"])


def test_it_backs_up_to_a_larger_program_when_confirmation_fails(store):
    oracle = Planted(really_shows=lambda program: has_core(program) and op_count(program) > 10)
    search, evidence = searched(layered(store, 8), oracle)
    assert evidence.holds and 10 < op_count(search.best.program) < op_count(search.history[0].program)


def test_larger_arrays_let_a_fault_that_needs_much_memory_keep_fewer_ops(store):
    def chain(x):
        for _ in range(40):
            x = jnp.sin(x)
        return x

    def fills_memory(program):
        return sum(op.type.bytes for op in program.ops) >= 32 * arguments()[0].nbytes

    program = program_of(store, chain, arguments()[0])
    without, with_room = (searched(program, Planted(fills_memory, cramped=c))[0].best.program for c in (False, True))
    assert op_count(without) == 32 and op_count(with_room) <= 16


def test_a_program_at_the_edge_of_a_memory_threshold_is_confirmed_with_larger_arrays(store):
    def uses(least):
        return lambda program: has_core(program) and program.ops[0].type.bytes >= least

    x = arguments()[0]
    oracle = Planted(uses(x.nbytes), really_shows=uses(2 * x.nbytes), cramped=True)
    search, evidence = searched(program_of(store, lambda x: jnp.tan(jnp.cbrt(x)) + 1, x), oracle)
    assert evidence.holds and [op.type.bytes for op in search.best.program.ops] == [2 * x.nbytes] * 2


def test_failing_coarse_moves_are_no_stall(store):
    class OnlySmallSteps(Planted):
        def judge(self, candidate, best):
            super().judge(candidate, best)
            return Evidence(0 < best.size.ops - op_count(candidate) <= 2)

    search, _ = searched(layered(store, 8), OnlySmallSteps(shows=lambda program: True), seconds=600)
    first = search.history[1]
    assert first.seconds > 600 / 15 and first.move in [each.__name__ for each in passes.GRAINED]


def test_near_misses_are_tried_again_once_the_oracle_relaxes(store):
    class Fussy(Planted):
        relaxed = False

        def judge(self, candidate, best):
            evidence = super().judge(candidate, best)
            fussy = evidence.holds and not self.relaxed and op_count(candidate) < 20
            return Evidence(False, "fragile", ratio=2.0) if fussy else evidence

        def relax(self, best):
            self.relaxed = True
            return True

    search, _ = searched(layered(store, 4), Fussy())
    assert [op.kind for op in search.best.program.ops] == ["cbrt", "tan"]


def test_nothing_is_confirmed_if_not_even_the_original_passes(store):
    assert not searched(layered(store, 2), Planted(really_shows=lambda program: False))[1].holds


def test_the_best_program_stays_when_time_runs_out_in_confirmation(store):
    class Slow(Planted):
        def confirm(self, program):
            self.seconds += 6000
            raise OutOfTime

        def recheck(self, step):
            return True

    search, evidence = searched(layered(store, 4), Slow())
    assert not evidence.holds and [op.kind for op in search.best.program.ops] == ["cbrt", "tan"]


def test_a_small_budget_still_leaves_time_to_confirm(store):
    oracle = Planted()
    search, evidence = searched(layered(store, 40), oracle, seconds=10)
    assert evidence.holds and oracle.seconds < 10 and len(search.history) > 1
