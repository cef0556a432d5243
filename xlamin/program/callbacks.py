"""Cuts away the ops that cannot travel to another process."""

import re

from msgspec.structs import replace

from xlamin.program.edit import map_ops
from xlamin.program.graph import Input, Op, Program, walk
from xlamin.program.prune import prune
from xlamin.program.values import default_range

# Custom calls that jaxlib itself registers. Any other needs the user's process: its Python, library or kernel.
_BUILT_IN = re.compile(
    r"lapack_|blas_|cpu_|ducc_|dynamic_ducc|__op\$|mhlo\.|stablehlo\."
    r"|(cu|hip)(solver|blas|sparse|hybrid_|dnn_rnn|_)|(cuda|rocm)_|__cudnn"
    r"|(ApproxTopK|AllocateBuffer|CreateBuffer|TopK|Qr|Eigh|LuDecomposition|ProductOfElementaryHouseholderReflectors)$"
)
_HOST_OPS = ("stablehlo.send", "stablehlo.recv", "stablehlo.infeed", "stablehlo.outfeed")


def _stays_home(op: Op) -> str:
    target = op.attr("call_target_name").strip('"')
    return op.name if op.name in _HOST_OPS else target if target and not _BUILT_IN.match(target) else ""


def cut_callbacks(program: Program) -> tuple[Program, list[str]]:
    """Returns the program with seeded inputs in place of the ops that cannot travel, and a description of each."""
    stuck = [op for op in walk(program.ops) if _stays_home(op)]
    inputs = (Input(var, "callback", *default_range(var.type)) for op in stuck for var in op.results)
    cut = map_ops(program, lambda op: [] if _stays_home(op) else [op])
    names = (_stays_home(op) + (f" at {op.source}" if op.source else "") for op in stuck)
    return prune(replace(cut, inputs=(*program.inputs, *inputs))), list(dict.fromkeys(names))
