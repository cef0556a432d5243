"""Writes a Program as one statement for each op.

It serves workers that look at single values, or name the op behind a kernel.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from xlamin.lift import code
from xlamin.lift.functions import parameters
from xlamin.lift.names import PLACEHOLDER, placeholder
from xlamin.lift.rules import new_module
from xlamin.lift.script import preamble
from xlamin.lift.writer import Module, Writer
from xlamin.program.chains import unrolled
from xlamin.program.comparison import Setup
from xlamin.program.graph import CONTROL_FLOW, Op, Program
from xlamin.program.values import ValueStore


def lift_steps(program: Program, setup: Setup, store: ValueStore, *, enter_regions: bool = False) -> dict[str, Any]:
    """Returns the code with which a worker runs the program op by op.

    With `enter_regions`, each branch and the first trip of each loop also run on their own.
    """
    module, program = new_module(x64=setup.x64), unrolled(program)
    steps = list(_steps(module, program.ops, enter_regions))
    outputs = Writer(module, (), ()).refs(program.outputs)
    last_use = {name: step for step in steps for name in PLACEHOLDER.findall(step["code"]) if name not in outputs}
    for name, step in last_use.items():
        step["frees"].append(name)
    return {
        "preamble": preamble(module, program, setup, store),
        "parameters": [placeholder(each.var) for each in parameters(program)],
        "steps": steps,
        "result": code.sequence(outputs),
    }


def _steps(module: Module, ops: Sequence[Op], enter_regions: bool) -> Iterator[dict[str, Any]]:
    for op in ops:
        writer = Writer(module, [op], op.results)
        if enter_regions and op.name in CONTROL_FLOW:
            for region in op.regions:
                for k, param in enumerate(region.params):
                    first = writer.ref(op.operands[k]) + ("[0]" if k >= op.carries else "")
                    yield {"code": f"{placeholder(param)} = jnp.asarray({first})", "makes": [param.id], "frees": []}
                yield from _steps(module, region.ops, enter_regions)
        (statement,) = writer.statements()
        makes, has_regions = [var.id for var in op.results], op.name in CONTROL_FLOW
        yield {"code": "\n".join(statement.lines()), "makes": makes, "frees": [], "has_regions": has_regions}
