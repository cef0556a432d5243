import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from planted import check
from support import program_of

from xlamin.baselines.eager import Eager
from xlamin.explore import origin
from xlamin.explore.examination import Examination
from xlamin.lift.script import Wording, lift
from xlamin.measure.first_run import first_run
from xlamin.program.comparison import Setup
from xlamin.symptoms.crash import Crash
from xlamin.symptoms.death import Death, death
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.verdict import Holds, Rejected, Unsure
from xlamin.triage import endless
from xlamin.worker.client import Ending, WorkerFailure, last_words

SEGFAULT = "slow = lambda x: os.kill(os.getpid(), 11)"


def test_a_crash_is_confirmed_keeps_its_signature_and_leaves_no_core(bench, tmp_path):
    first = check(bench, Crash(), f"os.chdir({str(tmp_path)!r})\n{SEGFAULT}", effort=Effort.FINAL)
    assert isinstance(first, Holds) and (first.seen.signature, first.seen.processes) == ("SIGSEGV while compiling", 4)
    assert isinstance(check(bench, Crash().keeping(first.seen), "slow = lambda x: os.abort()"), Rejected)
    assert list(tmp_path.iterdir()) == []


def test_triage_knows_that_a_suspect_which_compiled_died_while_running(bench):
    bench.planted = "slow = jax.jit(lambda x: jax.debug.callback(lambda: os.kill(os.getpid(), 11)) or x)"
    run = first_run(bench, program_of(bench.store, lambda x: jnp.sin(x) * 2, np.float32(1)))
    assert death(run.failure).signature == "SIGSEGV while running"


def test_a_crash_is_not_confirmed_against_a_baseline_that_crashes_too(bench):
    assert isinstance(check(bench, Crash(), f"{SEGFAULT}\nfast = slow", effort=Effort.FINAL), Unsure)


def test_a_hang_is_a_crash_and_the_next_trial_is_unharmed(bench):
    with bench.waiting(5):
        assert check(bench, Crash(), "slow = lambda x: time.sleep(999)").seen.signature == "a hang while compiling"
    assert check(bench, Mismatch(), "").why == "the results agree"


def test_signatures_ignore_shapes_and_names_and_leave_out_what_is_no_crash():
    def of(message):
        found = death(WorkerFailure(Ending.EXCEPTION, f"JaxRuntimeError: {message}", compiled=False))
        return found and found.signature

    assert of("INTERNAL: bad f32[3,4]{1,0} at %add.7") == of("INTERNAL: bad f32[9]{0} at %mul.12") != of("INTERNAL: b")
    assert of("RESOURCE_EXHAUSTED: INTERNAL allocator") is of("INVALID_ARGUMENT: the user's") is None
    assert of("UNKNOWN: <unknown>:0: error: 'sdy.reshard' op can't be translated to XLA HLO") is None
    assert of("UNKNOWN: ptxas failed") and of("RESOURCE_EXHAUSTED: Shared memory size limit exceeded")


def test_the_compilers_message_is_quoted_whole_and_without_what_follows_it():
    said = "INTERNAL: RET_CHECK failure (xla/service/pass.cc:12) " + "a long condition " * 20 + "\n  the reason"
    raised = f"JaxRuntimeError: {said}\n--------------------\nFor simplicity, JAX has removed its internal frames"
    assert death(WorkerFailure(Ending.EXCEPTION, raised, compiled=False)).message == f"JaxRuntimeError: {said}"
    log = "a warning\nF0102 03:04:05.678 91 map_util.h:55] Key not found: 7\n*** Check failure stack trace: ***\n @ 0x1"
    assert last_words(log) == "map_util.h:55] Key not found: 7"


def repro_text(store, signature, suspect):
    comparison = Eager().apply(program_of(store, lambda x: jnp.sin(x) * 2, np.float32(1)))
    source = lift(comparison, Setup(), store, Wording("crash", seen=Death(signature))).source
    return source.replace("\nfast = ", f"\nimport os\nslow = lambda x: {suspect}\nfast = ")


def verdict_of(source, capsys, **scope):
    exec(source, {"__name__": "__main__", **scope})
    return capsys.readouterr().out.splitlines()[-1].partition(":")[0]


@pytest.mark.parametrize(
    "suspect, verdict", [("int('a bad shape')", "REPRODUCED"), ("1 / 0", "NOT TESTED"), ("x", "NOT REPRODUCED")]
)
def test_a_repro_knows_its_own_error(store, capsys, suspect, verdict):
    assert verdict_of(repro_text(store, "an internal error while compiling: _ bad shape _", suspect), capsys) == verdict


@pytest.mark.parametrize("suspect, verdict", [("os.kill(os.getpid(), 11)", "REPRODUCED"), ("1 / 0", "NOT TESTED")])
def test_a_repro_knows_its_own_signal(store, capsys, tmp_path, monkeypatch, suspect, verdict):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "repro.py").write_text(repro_text(store, "SIGSEGV while running", suspect))
    assert verdict_of(path.read_text(), capsys, __file__=str(path)) == verdict


def test_a_repro_that_is_no_file_claims_no_crash(store, capsys):
    assert verdict_of(repro_text(store, "SIGSEGV while running", "x"), capsys) == "NOT REPRODUCED"


def cycling(x):
    return lax.while_loop(lambda state: state[1] < 5, lambda state: (state[0] + 1, 1 - state[1]), (0, x))


def receding(x):
    return lax.while_loop(lambda y: y != 0.5, lambda y: y + 1, x)


def merely_long(x):
    return lax.while_loop(lambda y: y < 1e7, lambda y: y + 1, x)


@pytest.mark.parametrize(
    "function, cause",
    [
        (cycling, "its state repeats every 2 trips"),
        (receding, "its condition comes no nearer to turning false"),
        (merely_long, None),
        (lambda x: lax.while_loop(lambda y: y < 5, lambda y: y + 1, x), None),
    ],
)
def test_a_loop_is_endless_if_it_gets_nowhere_without_jit(bench, monkeypatch, function, cause):
    monkeypatch.setattr("xlamin.explore.endless._HOST_SECONDS", 1.5)
    found = endless.without_jit(Examination(bench, program_of(bench.store, function, np.float32(1))), 8)
    assert (found and found.cause) == cause
    assert not found or (found.kind, found.source.line) == ("endless", function.__code__.co_firstlineno + 1)


def test_a_crash_is_traced_to_its_op_even_within_a_loop(bench):
    def f(x):
        y = lax.fori_loop(0, 3, lambda _, c: jnp.tanh(jnp.exp(c) + 1) * 2, jnp.sin(x))
        return jnp.cos(y)

    bench.planted = f"if 'tanh' in str(jax.make_jaxpr(slow)(*make_inputs())): {SEGFAULT}; slow.lower = slow"
    program = program_of(bench.store, f, np.float32([1, 2]))
    assert origin.first_crashing(Examination(bench, program), program, Death("SIGSEGV while compiling")).kind == "tanh"
