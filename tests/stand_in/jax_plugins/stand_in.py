"""Makes JAX's CPU backend a device that only one process may hold, and whose memory is limited.

STAND_IN_DEVICE  a file. The holder locks it, and a process that is refused adds a line to it.
STAND_IN_BYTES   the limit that the device reports, beside the bytes of its live arrays. It is not enforced.
STAND_IN_STICKY  if set, clearing the backends does not free the device, as CUDA's context outlives JAX's client.
"""

import fcntl
import os
import sys

import jax
from jax._src import xla_bridge

_held = []


def initialize():
    if "STAND_IN_DEVICE" not in os.environ:
        return
    start, clear = xla_bridge._init_backend, xla_bridge._clear_backends

    def take_and_start(platform):
        if platform == "cpu" and not _held and not _stays_off_the_device():
            _take()
        return start(platform)

    def clear_and_free():
        clear()
        if _held and "STAND_IN_STICKY" not in os.environ:
            _held.pop().close()

    xla_bridge._init_backend, xla_bridge._clear_backends = take_and_start, clear_and_free
    jax.Device.memory_stats = _memory_stats


def _stays_off_the_device():
    """Returns whether the process itself has asked for the CPU. The variable is how xlamin asks for this backend."""
    return jax.config.jax_platforms == "cpu" and "JAX_PLATFORMS" not in os.environ


def _take():
    device = open(os.environ["STAND_IN_DEVICE"], "a")  # noqa: SIM115
    try:
        fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with device:
            print("refused:", " ".join(sys.orig_argv)[:120], file=device)
        raise RuntimeError("the stand-in device is in use by another process") from None
    _held.append(device)


def _memory_stats(_):
    in_use = sum(array.nbytes for array in jax.live_arrays())
    return {"bytes_limit": int(os.environ.get("STAND_IN_BYTES", 16 << 30)), "bytes_in_use": in_use}
