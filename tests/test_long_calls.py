"""Long calls are measured with fewer trips, and small loops are profiled from the inside."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from support import evaluate, program_of

from xlamin.baselines.base import Clues
from xlamin.baselines.unrolled import Unrolled
from xlamin.explore.examination import Examination
from xlamin.measure.first_run import first_run
from xlamin.measure.inside_loops import with_loops_opened
from xlamin.program.graph import SCAN, walk
from xlamin.program.shortening import with_fewer_trips
from xlamin.symptoms.difference import Difference
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.verdict import Holds, Rejected
from xlamin.triage import wrong_results


def values(program, *arrays):
    return [np.asarray(each) for each in evaluate(program, {i.var: x for i, x in zip(program.inputs, arrays)})]


def lengths(program):
    return [op.integer("length") for op in walk(program.ops) if op.name == SCAN]


def test_a_shortened_scan_makes_its_first_rows_and_keeps_its_types(store):
    x = np.arange(2000, dtype=np.float32)
    program = program_of(store, lambda x: lax.scan(lambda c, row: (c + row, c + row), jnp.float32(0), x), x)
    short = with_fewer_trips(program, 0.005)
    total, rows = values(short, x)
    assert total == 45 and rows.tolist() == [*np.cumsum(x[:10]), *[0] * 1990]
    assert not list(Unrolled().candidates(short, Clues()))  # the user's own loop is too long to unroll


def test_what_the_outer_loop_cannot_give_is_taken_from_the_inner_one(store):
    def epochs(x):
        return lax.fori_loop(0, 8, lambda _, x: lax.fori_loop(0, 1000, lambda _, x: jnp.sin(x), x), x)

    assert lengths(with_fewer_trips(program_of(store, epochs, np.float32(1)), 0.01)) == [20, 4]


def test_a_while_loop_gets_a_limit_and_still_ends_by_its_own_test(store):
    def count(n):
        return lax.while_loop(lambda k: k < n, lambda k: k + 1.0, 0.0)

    program = program_of(store, count, np.float32(1))
    short = with_fewer_trips(program, 0.01)
    assert [values(short, np.float32(n))[0] for n in (7, 1e6)] == [7, 100]
    assert with_fewer_trips(program, 0.01, with_while_loops=False) == program


def test_the_kernels_within_a_small_loop_are_shown_with_their_lines(bench):
    def walk_on(x):
        def step(_, x):
            return jnp.sort(x)[::-1] * 0.5 + 1

        return lax.fori_loop(0, 20_000, step, x)

    program = program_of(bench.store, walk_on, np.arange(8, dtype=np.float32))
    run = first_run(bench, program)
    kernels = with_loops_opened(bench, program, run.kernels, run.seconds)
    assert all(" while(" not in each.hlo for each in kernels) and 0.99 < sum(each.share for each in kernels) < 1.01
    assert kernels[0].sources[0].line == walk_on.__code__.co_firstlineno + 2


def test_a_while_loop_that_differs_only_part_of_the_way_through_is_no_wrong_result(bench, monkeypatch):
    def check(self, criterion, baseline, part=None):
        is_cut = part is not None and len(part.ops[-1].results) > 2
        return Holds(Difference()) if is_cut else Rejected("the results agree")

    def solve(x):
        return lax.while_loop(lambda s: s[0] < 1e5, lambda s: (s[0] + 1, s[1] / 2), (x, x))

    monkeypatch.setattr(Examination, "check", check)
    monkeypatch.setattr(wrong_results, "_agrees_with_numpy", lambda _: False)
    bench.planted = ""
    examination = Examination(bench, program_of(bench.store, solve, np.float32(1)))
    assert not list(wrong_results.look(examination, Mismatch())) and not examination.notes.all_missed
    assert any("first trips" in each for each in examination.notes.ruled_out)
