"""This process has one device. It lowers for an abstract mesh, and workers run the scripts on simulated devices."""

import os
import re
import subprocess
import sys
import textwrap

import jax
import numpy as np
import pytest
from support import SCRIPTS

from xlamin import compat
from xlamin.baselines import find
from xlamin.baselines.base import Clues
from xlamin.baselines.one_device import OneDevice
from xlamin.baselines.shard_map import ShardMap
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.explore import cuts
from xlamin.explore.evidence import Result
from xlamin.explore.examination import Examination
from xlamin.explore.explorer import Explorer
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.buffers import Footprint
from xlamin.measure.collectives import collectives
from xlamin.measure.first_run import FirstRun, first_run
from xlamin.measure.work import Work
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Input
from xlamin.program.parse import load_module, parse
from xlamin.program.sharding import gspmd
from xlamin.program.sharding.mesh import Sharding
from xlamin.program.sharding.ops import device_count, meshes, placed_ops, placement
from xlamin.program.sharding.replication import is_well_defined, may_deadlock
from xlamin.program.sharding.resize import with_axis_size
from xlamin.program.sharding.unshard import one_share
from xlamin.program.size import size
from xlamin.program.text import is_valid, to_stablehlo
from xlamin.program.values import default_range
from xlamin.search import passes
from xlamin.search.check import Marks, SameFaultCheck
from xlamin.search.passes import combiners, cut, devices
from xlamin.search.passes.base import Context
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Rejected
from xlamin.triage import costs, wrong_results
from xlamin.worker.runner import script

HEADER = """
import jax, jax.numpy as jnp, numpy as np
from jax import P, lax
put = lambda x, *spec: lax.with_sharding_constraint(x, jax.NamedSharding(MESH, P(*spec)))
mapped = lambda f, out, **more: jax.shard_map(f, mesh=MESH, in_specs=P("a", "b"), out_specs=out, check_vma=False)
"""
PROGRAMS = {
    "constraints": """
        def fast(x):
            return put(put(jnp.sin(x), ("b", "a"), P.UNCONSTRAINED) @ x, None, "a") + 1
    """,
    "collectives": """
        def body(x):
            return (
                lax.psum(x, "a") + lax.pmax(x, ("a", "b")) + lax.axis_index("b"),
                lax.all_gather(x, ("b", "a"), axis=1, tiled=True),
                lax.psum_scatter(x, "b", tiled=True),
                lax.all_to_all(x, "a", 0, 1, tiled=True),
                lax.ppermute(x, ("a", "b"), [(0, 1), (1, 2), (2, 0)]),
                lax.psum(x, ("a", "b"), axis_index_groups=[[0, 3], [1, 2]]),
            )
        fast = mapped(body, P("b", "a"))
    """,
    "ring": """
        def body(x):
            def step(held, row):
                return lax.ppermute(held * 0.5, "b", [(0, 1), (1, 0)]) + row, held.sum(0)
            held, sums = lax.scan(step, x, x)
            held = lax.while_loop(lambda h: lax.psum(h.sum(), ("a", "b")) < 500, lambda h: 2 * jnp.abs(h), held)
            return lax.psum(lax.cond(lax.axis_index("a") == 0, jnp.sin, jnp.cos, held) + sums, "a")
        fast = mapped(body, P(None, "b"))
    """,
    "partly manual": """
        def body(x):
            return lax.with_sharding_constraint(lax.psum(x, "a") + lax.axis_index("a"), P(None, "b"))
        fast = jax.shard_map(body, mesh=MESH, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
    """,
}
X = np.random.default_rng(0).uniform(0.1, 1, (8, 8)).astype(np.float32)


def lowered(source):
    mesh = jax.sharding.AbstractMesh((2, 2), ("a", "b"), (jax.sharding.AxisType.Auto,) * 2)
    scope = {"MESH": mesh}
    exec(HEADER + textwrap.dedent(source), scope)
    x = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=jax.NamedSharding(mesh, jax.P("a", "b")))
    return jax.jit(scope["fast"]).trace(x).lower(lowering_platforms=("cpu",))


def parsed(store, source):
    return parse(lowered(source).compiler_ir(), store, [X])


class Seeded:
    def seeded(self, wanted):
        return [Input(var, "x", *default_range(var.type)) for var, _ in wanted]

    def real(self, program, wanted):
        return self.seeded(wanted)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_script_and_the_one_device_baseline_give_the_functions_values(name, bench, store):
    original = "import jax, numpy\nMESH = jax.sharding.Mesh(numpy.reshape(jax.devices(), (2, 2)), ('a', 'b'))"
    original += HEADER + textwrap.dedent(PROGRAMS[name]) + "fast = jax.jit(fast)"
    program = parsed(store, PROGRAMS[name])
    assert is_well_defined(program)
    reread = parse(load_module(to_stablehlo(program)), store, [X])
    assert to_stablehlo(reread) == to_stablehlo(program)
    repro = bench.lift(OneDevice().apply(reread))
    assert repro.simulated_devices == 4
    with bench.trial(repro) as trial:
        trial.ask(script.add, "original", "its key", original, reuse=False)
        assert trial.agreement("slow", "original").differing == trial.agreement("fast", "original").differing == 0


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_move_on_a_sharded_program_is_valid(name, store):
    program, table = parsed(store, PROGRAMS[name]), passes.STANDARD
    tables = (*table.opening, *table.grained, *table.structural, *table.polish)
    moves = [(each.__name__, move()) for each in dict.fromkeys(tables) for move in each(program, Context(Seeded()))]
    smaller = [(move, new) for move, new in moves if new and new.outputs and size(new) < size(program)]
    assert {"one_device", "replicate_values"} <= {move for move, _ in smaller}
    assert [move for move, new in smaller if not is_valid(new)] == []


@pytest.mark.parametrize("each", [devices.drop_constraints, devices.shorten_shard_maps, devices.fewer_devices])
def test_a_move_on_devices_makes_some_program_smaller(each, store):
    programs = [parsed(store, source) for source in PROGRAMS.values()]
    built = ((program, move()) for program in programs for move in each(program, Context(Seeded())))
    assert any(new and size(new) < size(program) for program, new in built)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_sharded_function_gives_the_same_values_without_the_outer_jit(name, bench, store):
    with bench.trial(bench.lift(Comparison(parsed(store, PROGRAMS[name]), "eager"))) as trial:
        assert trial.agreement().differing == 0


@pytest.mark.parametrize("baseline", ["eager", "op-by-op", "stages"])
def test_a_baseline_in_pieces_repeats_unsharded_work_on_every_device_as_jit_does(baseline, bench, store):
    program = parsed(store, "fast = lambda x: (x + 1, jnp.sin(jnp.arange(8.0)))")
    counting = "\nprint([len(each.devices()) for side in (slow, fast) for each in side(*make_inputs())])"
    source = bench.lift(find(baseline).apply(program)).source + counting
    run = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[4, 4, 4, 4]"


@pytest.mark.parametrize("criterion", [Mismatch(), Run()], ids=lambda each: each.name)
def test_triage_goes_op_by_op_through_a_shard_map_on_one_device(criterion, bench, store, monkeypatch):
    compared = []

    def check(self, bench, repro, effort, best=None):
        compared.append(repro.comparison)
        return Rejected("no difference")

    def measured(explorer, baseline):
        compared.append(baseline.apply(explorer.program))
        return Result(baseline.choice, Gap(((1.0, 1.0),) * 5))

    monkeypatch.setattr(type(criterion), "check", check)
    monkeypatch.setattr(Explorer, "_measured", measured)
    monkeypatch.setattr(cuts, "first_run", lambda *_, **__: slow)
    slow, look = FirstRun(footprint=Footprint(), seconds=1.0), wrong_results.look if criterion.is_grave else costs.look
    assert not list(look(Examination(bench, parsed(store, PROGRAMS["ring"]), run=slow), criterion))
    assert [device_count(each.program) for each in compared if each.way == "host"] == [1]


def test_a_repro_of_a_slowdown_that_is_still_sharded_keeps_the_collective(bench, store):
    programs = {name: parsed(store, source) for name, source in PROGRAMS.items()}
    found = {name: collectives(bench, program) for name, program in programs.items()}
    name = next(name for name in found if found[name])
    other = next(other for other in found if not found[name][0].is_kept_by(found[other]))
    check = SameFaultCheck(bench, Run(), OneDevice(), Marks(collective=found[name][0]), None)
    assert check(programs[other], Effort.QUICK).why == f"it has lost the original's {found[name][0].opcode}"
    assert "has lost" not in getattr(check(programs[name], Effort.QUICK), "why", "")


def test_kernels_of_a_sharded_function_claim_no_rate(bench, store):
    kernels = first_run(bench, parsed(store, PROGRAMS["constraints"])).kernels
    assert kernels and {kernel.work for kernel in kernels} == {Work()}


def test_fewer_devices_keep_their_blocks_and_their_ring(bench, store):
    program = parsed(
        store, 'fast = mapped(lambda x: lax.ppermute(x, ("a", "b"), [(0, 1), (1, 2), (2, 3), (3, 0)]), P("a", "b"))'
    )
    smaller = with_axis_size(program, 1, 1)
    assert meshes(smaller) == [(2,)]
    assert smaller.inputs[0].var.type.shape == smaller.outputs[0].type.shape == (8, 4)
    assert '"x", [(0, 1), (1, 0)]' in bench.lift(OneDevice().apply(smaller)).source


def test_one_devices_share_has_the_shapes_of_a_block(store):
    share = one_share(parsed(store, 'fast = mapped(lambda x: lax.psum(jnp.sin(x), "a"), P(None, "b"))'))
    assert (device_count(share), [op.kind for op in share.ops]) == (1, ["sine"])
    assert share.inputs[0].var.type.shape == (4, 4)


def test_an_input_in_place_of_a_value_is_sharded_as_that_was(store):
    program = parsed(store, "fast = lambda x: jnp.cos(jnp.sin(x).T)")
    (stand_in,) = cut.remove_ops(program, [program.ops[1]], Context(Seeded()).stand_ins(program)).inputs
    assert stand_in.sharding == Sharding((2, 2), ((1,), (0,)))


@pytest.mark.parametrize(
    "body",
    [
        'lambda x: lax.psum(x, "b")',
        'lambda x: lax.fori_loop(0, 3, lambda _, y: (y[1], y[0] + x), (lax.psum(x, "a"),) * 2)[0]',
        'lambda x: lax.psum(lax.while_loop(lambda y: y.sum() < 99, lambda y: lax.psum(y, "b"), x), "a")',
    ],
)
def test_a_replicated_result_on_which_devices_may_disagree_is_not_well_defined(body, store):
    assert not is_well_defined(parsed(store, f'fast = mapped({body}, P(None, "b"))'))


def test_only_a_collective_behind_a_condition_that_varies_may_deadlock(store):
    source = 'fast = mapped(lambda x: lax.cond(lax.axis_index("a") > 0, {}, jnp.cos, x), P("a", "b"))'
    assert may_deadlock(parsed(store, source.format('lambda y: lax.psum(y, "a")')))
    assert not may_deadlock(parsed(store, source.format("jnp.sin")))


def test_a_shard_map_is_read_from_hlo_text(store):
    source = 'fast = mapped(lambda x: (lax.psum(jnp.sin(x), "a"), x + lax.axis_index("b")), P("b", "a"))'
    from_hlo = parse(load_module(compat.hlo_to_stablehlo(lowered(source).as_text("hlo"))), store)
    assert [(op.name, placement(op)) for op in placed_ops(from_hlo)] == [
        (op.name, placement(op)) for op in placed_ops(parsed(store, source))
    ]
    assert is_valid(from_hlo)


@pytest.mark.parametrize("has_shardy", [True, False])
def test_hlo_text_keeps_its_shardings(has_shardy, store):
    text = lowered('fast = lambda x: put(x + 1, "b")').as_text("hlo")
    if not has_shardy:
        text = re.sub(r", frontend_attributes=.*", "", text)
    program = parse(load_module(compat.hlo_to_stablehlo(text)), store)
    assert program.inputs[0].sharding == Sharding((2, 2), ((0,), (1,)))
    assert 'sdy.sharding_constraint %1 <@mesh_2x2, [{"y"}, {}]>' in to_stablehlo(program)


def test_numbered_devices_get_the_mesh_of_fewest_axes():
    whole, halves = '"{devices=[1,6]<=[6]}"', '"{devices=[2,1,3]<=[3,2]T(1,0) last_tile_dim_replicate}"'
    assert gspmd.read_all([whole]) == {whole: Sharding((6,), ((), (0,)))}
    assert gspmd.read_all([whole, halves])[halves] == Sharding((3, 2), ((1,), ()))
    assert gspmd.read_all(['"{devices=[4]0,3,1,2}"']) is None
    with pytest.raises(XlaminError, match="devices"):
        gspmd.read_all(['"{devices=[1000000000]<=[1000000000]}"'])


def test_a_nested_shard_map_is_refused_by_name(store):
    source = """
        inner = jax.shard_map(jnp.sin, in_specs=P(None, "b"), out_specs=P(None, "b"), axis_names={"b"})
        fast = jax.shard_map(inner, mesh=MESH, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
    """
    with pytest.raises(XlaminError, match="a shard_map within a shard_map"):
        parsed(store, source)


def test_a_comparator_loses_its_ops_one_bypass_at_a_time(store):
    program = parse(load_module((SCRIPTS / "rank_by_digits.mlir").read_text()), store)
    while moves := [move() for move in combiners.bypass_in_combiners(program, Context(Seeded()))]:
        program = min(moves, key=size)
        assert is_valid(program)
    assert [op.kind for op in program.ops[-1].regions[0].ops] == ["compare"]


@pytest.mark.end_to_end
def test_an_op_for_which_the_partitioner_gathers_is_tried_under_shard_map(tmp_path):
    weld = SCRIPTS / "sharded" / "weld_inspection.py"
    dumping = os.environ | {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": f"--xla_dump_to={tmp_path / 'dump'}"}
    subprocess.run([sys.executable, weld], env=dumping, check=True, capture_output=True)
    (optimized,) = (tmp_path / "dump").glob("*jit_inspect*after_optimizations.txt")
    if " all-gather" not in optimized.read_text():
        pytest.skip("this jax does not gather the batch")
    (function,) = capture(Target("script", str(weld)), folder := CaptureFolder(tmp_path), "cpu", 20, 300).functions
    program = folder.program(variant := function.variants[0])
    with Bench(variant.setup, folder.store, Budget(600)) as bench:
        (baseline,) = ShardMap().candidates(program, Clues(gathering=first_run(bench, program).gathering))
        comparison = baseline.apply(program)
        assert baseline.places(program) == ("weld_inspection.py:22",) and not collectives(bench, comparison.other)
        with bench.trial(bench.lift(comparison)) as trial:
            assert trial.agreement().differing == 0
