"""Reducing a chain, and what is said of it, under costs that are worked out and not measured."""

from dataclasses import dataclass

import jax.numpy as jnp
import msgspec
import numpy as np
import pytest
from programs import DefaultValues
from support import DATA, assert_same, evaluate, program_of

from xlamin import baselines
from xlamin.baselines.base import Clues
from xlamin.explain.scaling import Point, counts_below, growth, measure_scaling
from xlamin.measure.budget import Budget
from xlamin.program.chains import count_of, families, unrolled, with_first_repeats
from xlamin.program.edit import anonymized
from xlamin.program.graph import walk
from xlamin.program.rolling import rolled
from xlamin.program.size import size
from xlamin.report import draft, page
from xlamin.report.record import Report
from xlamin.search import passes
from xlamin.search.history import History, Step
from xlamin.search.passes.base import Context
from xlamin.search.search import search
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Holds, Rejected

X = np.linspace(0.1, 0.9, 6, dtype=np.float32)


def walker(x, n=10):
    for k in range(n):
        x = jnp.sin(jnp.tanh(jnp.sin(x * (k + 1.0))) + 0.5)
    return jnp.exp(x).sum()


def doubling(program):
    """Each sine doubles the cost."""
    sines = sum(op.kind == "sine" for op in walk(unrolled(program).ops))
    return Gap(((2.0**sines * 1e-6, 1e-6),))


@dataclass
class Costed:
    holds: object
    trials: int = 0

    def admits(self, program):
        return True

    def __call__(self, program, effort, best=None, error_share=1.0):
        self.trials += 1
        seen = doubling(program)
        return Holds(seen, has_room=seen.ratio > 2**19.5) if self.holds(program) else Rejected("scripted")


def reduced(program, check):
    history = History([Step(program, doubling(program))])
    search(history, passes.STANDARD, Context(DefaultValues()), check, Budget(9999, lambda: check.trials))
    return history


def test_a_fault_that_grows_with_a_loop_ends_as_one_op_and_a_count(store):
    check = Costed(lambda program: doubling(program).slow >= 2**10 * 1e-6)
    history = reduced(program_of(store, walker, X), check)
    (chain,) = history.best.program.ops
    assert [op.kind for op in chain.regions[0].ops] == ["sine"]
    assert count_of(chain) in (20, 21)  # the least with room, within one step of lengthening
    assert "more_repeats" in [step.move for step in history.steps]
    assert check.trials < 60


def test_one_trial_drops_all_layers_but_one(store):
    program = program_of(store, lambda x: walker(x, 30), X)
    history = reduced(program, Costed(lambda program: any(op.kind == "tanh" for op in walk(program.ops))))
    first = next(step for step in history.steps if step.size.ops < size(program).ops)
    assert first.move == "keep_one_repeat" and first.size.ops < size(program).ops / 15
    assert [op.kind for op in history.best.program.ops] == ["tanh"]


def test_a_large_program_is_cut_to_its_first_repeats(store):
    short = with_first_repeats(rolled(program_of(store, walker, X)), 4)
    assert_same(evaluate(short, {short.inputs[0].var: X}), walker(X, 4))


@pytest.mark.parametrize("hide", [lambda program: program, anonymized], ids=["with locations", "without"])
def test_the_first_barrier_is_on_what_a_loop_carries(store, hide):
    def lookups(table, state):
        for _ in range(6):
            state = table[state]
        return state * 2

    program = hide(program_of(store, lookups, np.arange(8), np.arange(4)))
    barrier = next(baselines.find("barrier").candidates(program, Clues()))
    assert list(barrier.at) == [op.id for op in program.ops if op.kind == "gather"]


def test_scaling_has_four_counts_or_more_and_none_above_the_repros(store, bench):
    class Simulated(Run):
        def observe(self, bench, repro, effort):
            return doubling(repro.comparison.program)

    program = rolled(program_of(store, walker, X))
    points = measure_scaling(bench, Simulated(), baselines.find("eager"), program, doubling(program))
    assert [(point.n, round(point.slow / point.fast)) for point in points] == [(n, 4**n) for n in (2, 5, 8, 9, 10)]
    assert count_of(families(program)[0][0]) == 10
    assert all(len(counts_below(count)) >= 3 for count in range(4, 40))


@pytest.mark.parametrize(
    ("cost", "words"),
    [
        (lambda n: n**2, "grows 4.0x, about as N to the power 2.0."),
        (lambda n: 3**n, "or 3.00x with each repeat."),
        (lambda n: 1 if n == 12 else n, "grows 2.0x, though not steadily."),
    ],
)
def test_growth_is_told_as_a_power_a_factor_or_neither(cost, words):
    assert words in growth([Point(n, cost(n), n) for n in (4, 8, 12, 14, 16)])


def test_the_draft_has_the_table_and_the_page_the_plot(store):
    stored = next(
        report for path in sorted(DATA.rglob("report.json")) if (report := Report.read(path)).symptom == "run"
    )
    report = msgspec.structs.replace(stored, scaling=[Point(n, 1e-3 * n * n, 1e-3 * n) for n in (2, 4, 6, 8)])
    text = draft.render(report, {"repro.py": "", "reduced.hlo": ""}, [], has_data=False)
    assert "| 6 | 36 ms | 6 ms | 6.00x |" in text and "N to the power 2.0" in text
    html = page.render(report, rolled(program_of(store, walker, X)), "")
    assert html.partition("Cost against repeats")[2].count('<circle class="jit"') == 5 and "10 repeats" in html
