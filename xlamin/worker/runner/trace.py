"""Records a trace with JAX's profiler, and reads from it how long each HLO instruction ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from xlamin import compat

NO_INSTRUCTION = ""  # stands for the instruction of a kernel that the trace does not tie to one
_TPU_OPS_LINE = "XLA Ops"
_GPU_STREAM_LINE = "Stream"


def record(action: Callable[[], object]) -> list[Any]:
    """Runs the action under the profiler, and returns the planes of the trace: the host's, and one for each device."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    session = compat.profiler_session(options)
    try:
        action()
    finally:
        recorded = session.stop()
    return list(jax.profiler.ProfileData.from_serialized_xspace(recorded).planes)


def instruction_times(planes: Sequence[Any], backend: str, calls: int) -> dict[str, tuple[float, float]]:
    """Returns each instruction's seconds in one of the traced calls, and how often it runs in that call."""
    durations: dict[str, list[float]] = defaultdict(list)
    launches: dict[str, Counter[str]] = defaultdict(Counter)
    events = _host_events(planes) if backend == "cpu" else _device_events(planes)
    for instruction, event in sorted(events, key=lambda each: each[1].start_ns):
        durations[instruction].append(event.duration_ns / 1e9)
        launches[instruction][event.name] += 1
    # On a GPU one run of an instruction, such as a sort, can launch several kernels, and some of them repeatedly.
    return {
        instruction: (_undisturbed_seconds(seconds, calls), min(launches[instruction].values()) / calls)
        for instruction, seconds in durations.items()
    }


def _host_events(planes: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    instructions: dict[str, str | None] = {}  # by the event's name, as reading its stats is slow and a loop has many
    for line in (line for plane in planes for line in plane.lines):
        for event in line.events:
            if (name := event.name) not in instructions:
                instructions[name] = dict(event.stats).get("hlo_op")
            if instruction := instructions[name]:  # the other events are the runtime's own
                yield instruction, event


def _device_events(planes: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Yields each event of a GPU or a TPU, with the name of its instruction.

    The host's events are no substitute where a device has none: they time the launches, not the kernels.
    """
    for line in (line for plane in planes if plane.name.startswith("/device:") for line in plane.lines):
        if line.name.startswith(_GPU_STREAM_LINE):
            yield from ((dict(event.stats).get("hlo_op", NO_INSTRUCTION), event) for event in line.events)
        elif line.name == _TPU_OPS_LINE:  # an event's name is the instruction's text, such as "%add.1 = f32[] add(..."
            yield from ((re.split(r"[\s=]", event.name.lstrip("%"))[0], event) for event in line.events)


def _undisturbed_seconds(durations: list[float], calls: int) -> float:
    """Takes each run of a kernel from the call in which it was quickest. Load would make a cold kernel look hot."""
    if len(durations) % calls:
        return sum(durations) / calls
    return float(np.reshape(durations, (calls, -1)).min(axis=0).sum())
