from planted import check

from xlamin.symptoms import Crash, Mismatch
from xlamin.symptoms.crash import death
from xlamin.symptoms.verdict import Effort, Holds, Rejected, Unsure
from xlamin.worker.client import Ending, WorkerFailure

SEGFAULT = "slow = lambda x: os.kill(os.getpid(), 11)"


def test_a_crash_is_confirmed_keeps_its_signature_and_leaves_no_core(lab, tmp_path):
    first = check(lab, Crash(), f"os.chdir({str(tmp_path)!r})\n{SEGFAULT}", effort=Effort.FINAL)
    assert isinstance(first, Holds) and (first.seen.signature, first.seen.processes) == ("SIGSEGV while compiling", 4)
    assert isinstance(check(lab, Crash().keeping(first.seen), "slow = lambda x: os.abort()"), Rejected)
    assert list(tmp_path.iterdir()) == []


def test_a_crash_is_not_confirmed_against_a_baseline_that_crashes_too(lab):
    assert isinstance(check(lab, Crash(), f"{SEGFAULT}\nfast = slow", effort=Effort.FINAL), Unsure)


def test_a_hang_is_a_crash_and_the_next_trial_is_unharmed(lab):
    with lab.waiting(5):
        assert check(lab, Crash(), "slow = lambda x: time.sleep(999)").seen.signature == "a hang while compiling"
    assert check(lab, Mismatch(), "").why == "the results agree"


def test_signatures_ignore_shapes_and_names_and_leave_out_what_is_no_crash():
    def of(message):
        found = death(WorkerFailure(Ending.EXCEPTION, message, compiled=False))
        return found and found.signature

    assert of("INTERNAL: bad f32[3,4]{1,0} at %add.7") == of("INTERNAL: bad f32[9]{0} at %mul.12") != of("INTERNAL: b")
    assert of("RESOURCE_EXHAUSTED: INTERNAL allocator") is of("TypeError: the user's") is None
