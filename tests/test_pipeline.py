"""Whole commands on real programs, with simulated clocks."""

import json
import sys
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import jinja2
import numpy as np
import pytest
from programs import arguments

import xlamin
from xlamin import storage
from xlamin.baselines.base import Baseline
from xlamin.baselines.option import Option
from xlamin.measure import bench
from xlamin.measure.buffers import Footprint
from xlamin.measure.first_run import FirstRun
from xlamin.measure.profile import Kernel
from xlamin.pipeline.explain import NotReproduced, explain
from xlamin.pipeline.request import Progress
from xlamin.program.graph import producers, walk
from xlamin.symptoms import SYMPTOMS
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Seen
from xlamin.triage import one_program
from xlamin.worker import environments
from xlamin.worker.runner import compiler

X, Y = arguments()


def count(program, kind):
    return sum(op.kind == kind for op in walk(program.ops))


def fused_pairs(program):
    """The simulated fault: a `tan` that reads a `cbrt` directly."""
    made = producers(program.ops)
    return sum(op.kind == "tan" and getattr(made.get(op.operands[0]), "kind", "") == "cbrt" for op in program.ops)


def simulate(monkeypatch, slow, fast, without_fusion=1.0):
    """`slow(program)` and `fast(comparison)` give the seconds of a call. Both sides still compile and run."""

    def first_run(bench, program, **options):
        hot = tuple(op.id for op in program.ops if op.kind in ("tan", "cbrt"))
        kernels = [Kernel("hot", 1.0, 0.9, hot, (), "")] if hot else []
        return FirstRun(footprint=Footprint(), seconds=slow(program), kernels=kernels)

    def observe(self, bench, repro, effort):
        if repro.comparison is None:
            return Gap(((0.02 if "tan(" in repro.source else 0.002, 0.002),) * 3, effort)
        with bench.trial(repro) as trial:
            seen = Gap(((slow(repro.comparison.program), fast(repro.comparison)),) * 3, effort)
            return seen.with_agreement(trial.agreement())

    def add(self, side, comparison):
        self.costs = slow(comparison.program), fast(comparison)

    def add_options(self, side, options):
        self.costs = 1.0, without_fusion if "fusion" in options.get("xla_disable_hlo_passes", "") else 1.0

    def compare(self, trial, side, seen):
        if side == "imported" or trial.worker_of(side) is not trial.own:  # the suspect from HLO, or in another process
            return Gap(((1.0, 1.0),) * 3)
        if not hasattr(trial, "costs"):
            pytest.fail(f"the side {side!r} has no simulated cost")  # which no `except Exception` can swallow
        return Gap((trial.costs,) * 3)

    monkeypatch.setattr(one_program, "first_run", first_run)
    monkeypatch.setattr(Run, "observe", observe)
    monkeypatch.setattr(Run, "compare", compare)
    monkeypatch.setattr(Baseline, "is_built_ahead", False)
    monkeypatch.setattr(Option, "shows_in_hlo", False)
    monkeypatch.setattr(bench.Trial, "add", add)
    monkeypatch.setattr(bench.Trial, "add_options", add_options)


def faulty(x, y):
    root = jnp.cbrt(jnp.sin(x) + y)
    return jnp.cos(jnp.tan(root) * y) + jnp.tanh(y * 2)


def seconds(program):
    return 0.002 + 0.02 * fused_pairs(program)


def report_of(result):
    return json.loads((result.bundle / "report.json").read_text())


def test_the_cure_keeps_the_search_from_another_fault_and_explaining_names_the_culprit(monkeypatch, tmp_path):
    """Eager also wins on a `cos`, for which the original's barrier does nothing."""

    def slow(program):
        return seconds(program) + 0.003 * count(program, "cosine")

    def fast(comparison):
        return 0.0005 if comparison.way == "eager" else slow(comparison.other or comparison.program)

    simulate(monkeypatch, slow, fast, without_fusion=0.1)
    result = xlamin.reduce(faulty, X, Y, output=tmp_path / "b", symptom="run")
    report, line = report_of(result), faulty.__code__.co_firstlineno + 1
    assert (report["baseline"], result.ops, report["same_fault"]["cure"]) == ("eager", 2, "barrier")
    assert report["same_fault"]["original"] == pytest.approx(0.02 / 0.0245, abs=0.01)
    assert "Shown to be the original function's fault" in "".join(str(result).splitlines()[:3])
    assert "Disabling the pass `" in (result.bundle / "issue.md").read_text().partition("## Script")[0]
    assert report["culprits"][0]["name"].endswith("fusion")
    assert {each["kind"]: each["places"] for each in report["workarounds"]}["barrier"] == [
        f"test_pipeline.py:{line}:12"
    ]

    before = (result.bundle / "issue.md").read_text()
    (result.bundle / "repro.py").write_text(result.repro.replace("tan(", "sin("))
    with pytest.raises(NotReproduced, match="Nothing was changed"):
        explain(result.bundle, [], Progress())
    assert (result.bundle / "issue.md").read_text() == before


def test_a_barrier_is_the_baseline_where_eager_is_slow_too(monkeypatch):
    simulate(monkeypatch, seconds, lambda c: seconds(c.other or c.program))
    (finding,) = xlamin.check(faulty, X, Y).findings
    assert (finding.kind, finding.baseline, finding.ratio) == ("run", "barrier", pytest.approx(11))


def test_a_part_that_gains_alone_is_no_finding_if_the_whole_function_does_not(monkeypatch):
    simulate(monkeypatch, seconds, lambda c: 0.03 if count(c.program, "tanh") else 0.002)
    result = xlamin.check(faulty, X, Y)
    assert not result.findings and result.complete


def test_a_measurement_that_stays_unsure_is_not_ruled_out(monkeypatch):
    simulate(monkeypatch, seconds, lambda _: 0.01)
    for reading in ("observe", "compare"):
        monkeypatch.setattr(Run, reading, lambda *_: Gap(((0.01, 0.02), (0.013, 0.01), (0.03, 0.01))))
    result = xlamin.check(faulty, X, Y)
    assert not result.findings and not result.complete and "too close to call" in str(result)


def test_against_reduces_both_spellings_in_step(monkeypatch, tmp_path):
    def other(x, y):
        root = jnp.cbrt(jnp.sin(x) + y)
        return jnp.cos(jnp.sin(root) / jnp.cos(root) * y) + jnp.tanh(y * 2)

    def slow(program):
        return 0.002 + 0.02 * count(program, "tan")

    simulate(monkeypatch, slow, lambda c: slow(c.other))
    result = xlamin.reduce(faulty, X, Y / 4, against=other, output=tmp_path / "b", explain=False)
    assert (result.status, result.ops, report_of(result)["same_fault"]["cure"]) == ("confirmed", 1, "against")
    assert "jnp.sin(x) / jnp.cos(x)" in result.repro.replace("root", "x")


def test_a_version_baseline_runs_in_a_worker_of_that_release(monkeypatch, tmp_path):
    asked = []
    for module in (bench, environments):
        monkeypatch.setattr(module, "python_for", lambda version, backend: asked.append(version) or sys.executable)
    simulate(monkeypatch, seconds, lambda c: 0.002)
    result = xlamin.reduce(faulty, X, Y, baseline="version:0.9.0", symptom="run", output=tmp_path / "b", explain=False)
    assert (result.status, result.ops, set(asked)) == ("confirmed", 2, {"0.9.0"})
    assert "fast = slow" in result.repro and "on jax 0.9.0" in (result.bundle / "issue.md").read_text()


class Count(Seen, frozen=True):
    sorts: int = 0


@dataclass(frozen=True)
class Sorting(Criterion[Count]):
    name = "sorting"
    seen = Count

    def observe(self, bench, repro, effort):
        with self.trial(bench, repro, effort) as trial:
            return Count(trial.ask(compiler.texts)["mlir"].count("stablehlo.sort"))

    def judge(self, seen, best):
        return Holds(seen) if seen.sorts else Rejected("it does not sort", seen)

    def describe(self, seen, baseline):
        return f"sorts {seen.sorts} times"

    headline = describe


SORTING_TEMPLATES = {
    "sorting/repro.py.j2": "{% macro summary() %}It sorts.{% endmacro %}{% macro main() %}main = print{% endmacro %}",
    "sorting/issue.md.j2": "{% macro claim() %}has a sort{% endmacro %}{% macro evidence() %}{% endmacro %}",
}


def test_a_new_symptom_is_a_class_its_templates_and_a_line_in_the_table(monkeypatch, tmp_path):
    templates = storage.templates()
    monkeypatch.setattr(
        templates, "loader", jinja2.ChoiceLoader([templates.loader, jinja2.DictLoader(SORTING_TEMPLATES)])
    )
    monkeypatch.setitem(SYMPTOMS, "sorting", Sorting)
    function = jax.jit(lambda x: jnp.sort(jnp.sin(x) * 2).astype(np.float16) + 1)
    assert [finding.summary for finding in xlamin.check(function, X).findings] == ["sorts 1 times"]
    result = xlamin.reduce(function, X, symptom="sorting", output=tmp_path / "b", explain=False)
    assert result.status == "confirmed" and "script below has a sort" in (result.bundle / "issue.md").read_text()
    assert "jnp.sin" not in result.repro or "astype" not in result.repro
