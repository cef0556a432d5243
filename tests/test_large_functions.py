"""What is done to a function of many ops is done once, and grows no faster than the function."""

import ast

import jax
import jax.numpy as jnp
import numpy as np
from support import program_of

from xlamin.baselines.op_by_op import OpByOp
from xlamin.measure import bench as bench_module
from xlamin.measure.arbiter import Arbiter
from xlamin.measure.bench import Bench
from xlamin.measure.first_run import first_run
from xlamin.worker.runner import watched

LEAVES = list(np.random.default_rng(0).normal(size=(40, 8)).astype(np.float32))


def decay(*leaves):
    return jax.tree.map(lambda leaf: leaf - 0.01 * jnp.sin(leaf), leaves)


def test_ops_that_are_alike_are_watched_through_one_function(bench):
    script = Arbiter(bench, program_of(bench.store, decay, *LEAVES)).narrow
    nodes = list(ast.walk(ast.parse(script["source"])))
    helpers = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name.startswith("compute")]
    assert (len(script["notes"]), len(helpers)) == (3 * len(LEAVES), 3)
    assert not any(isinstance(node, ast.Lambda) for node in nodes)


def test_a_comparison_with_numpy_neither_compiles_nor_fingerprints_the_suspect_again(bench, monkeypatch):
    program, fingerprinted = program_of(bench.store, decay, *LEAVES[1:]), []
    fingerprint = bench_module.fingerprint
    monkeypatch.setattr(bench_module, "fingerprint", lambda each: fingerprinted.append(each) or fingerprint(each))
    with Bench(bench.setup, bench.store, bench.budget) as fresh:
        first_run(fresh, program)
        with fresh.trial(fresh.lift(OpByOp().apply(program))) as trial:
            trial.ask(watched.use_numpy_for, "fast", Arbiter(fresh, program).narrow)
            assert trial.first_call("slow") == 0
            assert not trial.agreement().differing
    assert len(fingerprinted) == 1
