"""Asks the compiler what it did: dumps, passes and profiles."""

import glob
import os
import re
import tempfile
from collections import defaultdict
from typing import Any

import jax

from xlamin import compat
from xlamin.worker.runner import script
from xlamin.worker.runner.stepwise import prepare


def _lowered() -> Any:
    return script.namespace["slow"].lower(*script.namespace["inputs"])


def texts() -> dict[str, str]:
    """The suspect before XLA sees it, so even one that crashes the compiler has these."""
    lowered = _lowered()
    return {"mlir": lowered.as_text(), "hlo": lowered.as_text("hlo")}


def import_hlo(side: str, text: str) -> None:
    """Adds a side that is compiled from HLO text alone. It compiles in its first call."""
    arguments = [jax.device_put(x) for x in compat.main_arguments(_lowered(), script.namespace["inputs"], {})]
    compiled: list[Any] = []

    def run(*_: Any) -> Any:
        if not compiled:
            with script.counting_as_compilation():
                compiled.append(compat.compile_hlo(text))
        return compiled[0](*arguments)

    script.namespace[side] = run


def dump_passes(folder: str) -> None:
    """Leaves a file for each pass that changes the suspect, up to a crash if there is one."""
    _lowered().compile(compiler_options={"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".*"})


def _profile(run: Any, calls: int) -> dict[str, float]:
    """Seconds a call by HLO instruction."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    run()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            for _ in range(calls):
                run()
        (path,) = glob.glob(os.path.join(folder, "**", "*.xplane.pb"), recursive=True)
        data = jax.profiler.ProfileData.from_file(path)
    seconds: dict[str, float] = defaultdict(float)
    planes = [plane for plane in data.planes if plane.name.startswith("/device:")] or list(data.planes)
    for event in (event for plane in planes for line in plane.lines for event in line.events):
        if name := dict(event.stats).get("hlo_op"):
            seconds[name] += event.duration_ns / 1e9 / calls
    return seconds


def profile(program: dict[str, Any], calls: int, options: dict[str, Any]) -> dict[str, Any]:
    """Compiles the program with each op in a name scope of its own, so that kernels lead back to ops."""
    scope, arguments = prepare(program)
    captured = len(scope["CAPTURED"])

    def f(*inputs: Any) -> Any:
        local = scope | dict(zip(program["parameters"], [*arguments[:captured], *inputs]))
        for step in program["steps"]:
            with jax.named_scope(f"op{step['makes'][0]}"):
                exec(step["code"], local)
        return eval(program["result"], local)

    compiled = jax.jit(f, compiler_options=options).lower(*arguments[captured:]).compile()
    seconds = _profile(lambda: jax.block_until_ready(compiled(*arguments[captured:])), calls)
    return {"seconds": seconds, "hlo": compiled.as_text()}


def environment() -> dict[str, Any]:
    device = jax.devices()[0]
    return {
        "jax": jax.__version__,
        "jaxlib": jax.lib.__version__,
        "backend": jax.default_backend(),
        "backends": compat.working_backends(),
        "device": device.device_kind,
        "platform": re.sub(r"^cpu$|^<unknown>$", "", compat.backend_version()),
    }
