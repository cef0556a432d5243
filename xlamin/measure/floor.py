"""The least gap in a call's time that is worth anyone's attention."""

from weakref import WeakKeyDictionary

from xlamin.measure.lab import Lab

CPU_SECONDS = 3e-4  # waking the thread pool can cost this much, which an empty call does not show
_EMPTY_CALLS = 3  # a gap of a launch or two says nothing of the kernels
_measured: WeakKeyDictionary[Lab, float] = WeakKeyDictionary()


def least_run_gap(lab: Lab) -> float:
    """On an accelerator it follows the cost of a launch and of waiting for it, which each machine has its own of."""
    if not lab.setup.uses_accelerator:
        return CPU_SECONDS
    if lab not in _measured:
        _measured[lab] = _EMPTY_CALLS * lab.call(lab.worker(), "device.empty_call_seconds")
    return _measured[lab]
