"""Writes the float64 function by which a repro shows which of its two sides is right."""

from collections.abc import Iterable
from typing import NamedTuple

from xlamin.lift.functions import define_function
from xlamin.lift.inputs import InputWriter
from xlamin.lift.rules import new_module
from xlamin.program.comparison import Comparison
from xlamin.program.precision import in_float64
from xlamin.program.sharding.unshard import unsharded
from xlamin.program.size import host_dispatches

_MOST_HOST_DISPATCHES = 20_000  # a few seconds' worth


class Reference(NamedTuple):
    source: str  # the function, after its helpers. It takes the captured arrays first, and must run with x64 on
    name: str
    on_host: bool


def runs_on_host(comparison: Comparison) -> bool:
    """Returns whether the reference leaves its loops uncompiled, so that it cannot share a fault in one."""
    return comparison.way == "host" or host_dispatches(comparison.program.ops) < _MOST_HOST_DISPATCHES


def lift_reference(comparison: Comparison, taken: Iterable[str], data: InputWriter | None) -> Reference:
    module = new_module(x64=True, portable=comparison.way == "elsewhere")
    module.data = data
    module.helpers |= dict.fromkeys(taken, "")
    name = define_function(module, "in_float64", in_float64(unsharded(comparison.program)), "jit")
    return Reference("\n\n\n".join(filter(None, module.helpers.values())), name, runs_on_host(comparison))
