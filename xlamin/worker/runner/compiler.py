"""Asks the compiler what it did: dumps, passes and profiles."""

import math
import re
import shlex
import time
from collections import defaultdict
from typing import Any

import jax

from xlamin import compat
from xlamin.worker.runner import device, script, trace

_PIPELINE = re.compile(r"(.+) \(jit_\S*\)$")  # the event of a pipeline of passes is named after the module too
_IN_A_PASS = re.compile(r"Compil|PTX")  # on a GPU, some passes compile kernels to choose among them
_NAMES = re.compile(r'%[\w.-]+|, metadata=\{(?:[^}"]|"[^"]*")*\}')
_MOST_PASSES = 3


def _lowered(side: str = "slow") -> Any:
    return script.sides[side].lower(*script.inputs)


def dump_everything(folder: str) -> None:
    """Makes XLA dump each module into the folder, with no source paths. It works only before the backend starts."""
    flags = f"--xla_dump_to={shlex.quote(folder)} --xla_dump_hlo_as_text"
    if jax.__version_info__ >= (0, 12, 2):  # it dumps LLVM IR only if asked, and old releases abort on this flag
        flags += " --xla_dump_emitter_re=llvm"
    device.apply_settings(flags, {"jax_traceback_in_locations_limit": 0})


def footprint(side: str) -> tuple[int, int]:
    """Returns the bytes of a side's inputs and outputs, with a donated buffer once, and those of its temporaries."""
    lowered = _lowered(side)
    arrays = jax.tree.leaves((script.inputs, lowered.out_info))
    analysis = lowered.compile().memory_analysis()
    given = sum(math.prod(each.shape) * each.dtype.itemsize for each in arrays)
    return (given - analysis.alias_size_in_bytes, analysis.temp_size_in_bytes) if analysis else (given, 0)


def compile_suspect(with_passes: bool) -> tuple[float, float, list[tuple[str, float]]]:
    """Compiles the suspect, and returns the seconds that XLA took, those in its passes, and the slowest passes.

    The suspect's first call will not compile it again.
    """
    lowered, seconds = _lowered(), []

    def compile_it() -> None:
        start = time.perf_counter()
        lowered.compile()
        seconds.append(time.perf_counter() - start)

    if not with_passes:
        compile_it()
        return seconds[0], 0.0, []
    in_passes, passes = 0.0, defaultdict[str, float](float)
    for line in (line for plane in trace.record(compile_it) for line in plane.lines):
        events = sorted(line.events, key=lambda event: (event.start_ns, -event.duration_ns))
        pipelines, end = {found[1] for event in events if (found := _PIPELINE.match(event.name))}, 0.0
        for event in events:
            if not _PIPELINE.match(event.name):
                if event.start_ns < end and event.name not in pipelines and not _IN_A_PASS.match(event.name):
                    passes[event.name] += event.duration_ns / 1e9
            elif event.start_ns >= end:
                in_passes, end = in_passes + event.duration_ns / 1e9, event.start_ns + event.duration_ns
    return seconds[0], in_passes, sorted(passes.items(), key=lambda each: -each[1])[:_MOST_PASSES]


def optimized() -> str:
    return _lowered().compile().as_text()


def compiles_as_suspect(side: str) -> bool:
    """Returns whether XLA optimises this side to the suspect's own instructions."""

    def instructions(name: str) -> list[str]:
        header, *lines = _lowered(name).compile().as_text().splitlines()
        unnamed = (_NAMES.sub("", line) for line in lines if " = " in line)
        return [*re.findall(r"input_output_alias=.*?\) \}", header), *unnamed]

    return hasattr(script.sides[side], "lower") and instructions(side) == instructions("slow")


def accepts(options: dict[str, Any]) -> bool:
    """Returns whether this compiler accepts the options, which come and go between releases."""
    try:
        jax.jit(lambda x: x, compiler_options=options).lower(*script.inputs[:1] or [1.0]).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def texts() -> dict[str, str]:
    """Returns the suspect's StableHLO and HLO. Nothing is compiled, so even one that crashes the compiler has these."""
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


def profile(calls: int) -> dict[str, tuple[float, float]]:
    """Returns each of the suspect's instructions with its seconds, and how often it runs, in one call."""
    suspect = script.sides["slow"]
    if jax.default_backend() == "gpu":
        # A command buffer launches many kernels as one graph, and the trace does not tie those to their instructions.
        suspect = _lowered().compile(compiler_options={"xla_gpu_enable_command_buffer": ""})
    jax.block_until_ready(suspect(*script.arguments("slow")))
    arguments = [script.arguments("slow") for _ in range(calls)]  # copying them would show as kernels

    def run() -> None:
        while arguments:
            jax.block_until_ready(suspect(*arguments.pop()))

    return trace.instruction_times(trace.record(run), jax.default_backend(), calls)
