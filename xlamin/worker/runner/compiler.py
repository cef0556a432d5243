"""Asks the compiler what it did: dumps, passes and profiles."""

import glob
import os
import tempfile
from collections import defaultdict
from typing import Any

import jax

from xlamin import compat
from xlamin.worker.runner import script


def _lowered(side: str = "slow") -> Any:
    return script.sides[side].lower(*script.inputs)


def dump_everything(folder: str) -> None:
    """Only before the backend has started. The dumps then hold no paths."""
    os.environ["XLA_FLAGS"] = f"--xla_dump_to={folder} --xla_dump_hlo_as_text"
    jax.config.update("jax_traceback_in_locations_limit", 0)


def scratch_bytes(side: str) -> int:
    """What a jitted side allocates in each call besides its results."""
    analysis = _lowered(side).compile().memory_analysis()
    return analysis.temp_size_in_bytes if analysis else 0


def texts() -> dict[str, str]:
    """The suspect before XLA sees it, so even one that crashes the compiler has these."""
    lowered = _lowered()
    return {"mlir": lowered.as_text(), "hlo": lowered.as_text("hlo")}


def import_hlo(side: str, text: str) -> None:
    """Adds a side that is compiled from HLO text alone. It compiles in its first call."""
    arguments = [jax.device_put(x) for x in compat.main_arguments(_lowered(), script.inputs, {})]
    compiled: list[Any] = []

    def run(*_: Any) -> Any:
        if not compiled:
            with script.counting_as_compilation():
                compiled.append(compat.compile_hlo(text))
        return compiled[0](*arguments)

    script.sides[side] = run


def dump_passes(folder: str, options: dict[str, Any]) -> None:
    """Leaves a file for each pass that changes the suspect, up to a crash if there is one."""
    _lowered().compile(compiler_options=options | {"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".*"})


def profile(calls: int) -> dict[str, Any]:
    """The suspect's optimised HLO, and the seconds a call of each of its instructions."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    script.call("slow")
    arguments = [script.arguments("slow") for _ in range(calls)]  # copying them would show as kernels
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            while arguments:
                jax.block_until_ready(script.sides["slow"](*arguments.pop()))
        (path,) = glob.glob(os.path.join(folder, "**", "*.xplane.pb"), recursive=True)
        data = jax.profiler.ProfileData.from_file(path)
    seconds: dict[str, float] = defaultdict(float)
    planes = [plane for plane in data.planes if plane.name.startswith("/device:")] or list(data.planes)
    for event in (event for plane in planes for line in plane.lines for event in line.events):
        if name := dict(event.stats).get("hlo_op"):
            seconds[name] += event.duration_ns / 1e9 / calls
    return {"seconds": seconds, "hlo": _lowered().compile().as_text()}
