"""Writes a Program as a function in which a worker takes over chosen ops, within loops too."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from xlamin.lift import code
from xlamin.lift.functions import define_function
from xlamin.lift.names import PLACEHOLDER, placeholder
from xlamin.lift.rules import new_module
from xlamin.lift.script import preamble
from xlamin.lift.writer import Rule, Writer, Written
from xlamin.program.comparison import Setup
from xlamin.program.graph import CONTROL_FLOW, WHILE, Op, Program, needs_x64, walk
from xlamin.program.values import ValueStore


def lift_watched(program: Program, setup: Setup, store: ValueStore, notes: Mapping[int, Any]) -> dict[str, Any]:
    """Returns the code with which a worker runs the program and watches some of its ops.

    `notes` says by id which ops are watched, and what the worker is told of each.
    Such an op becomes `watch(position, compute, {id: operand})`, and a loop `drive(position, test, step, state)`.
    """
    positions = {id: position for position, id in enumerate(notes)}

    def watching(rule: Rule, op: Op, writer: Writer) -> Written:
        expression = rule(op, writer)
        if not isinstance(expression, str) or op.id not in positions:
            return expression
        if op.name == WHILE:
            return f"drive({positions[op.id]}, {expression.partition('(')[2]}"
        mentioned = dict.fromkeys(PLACEHOLDER.findall(expression))
        names = [name for name in mentioned if name in variables]
        operands = ", ".join(f"{variables[name]}: {name}" for name in names)
        if len(names) < len(mentioned) or module.indices:  # it needs a nested function or an index of its own scope
            compute = f"lambda {', '.join(names)}: ({expression})"
        else:  # Python's time to compile a function grows with its lambdas times its variables
            compute = module.function("compute", names, [f"return {expression}"])
        return code.call("watch", positions[op.id], compute, f"{{{operands}}}")

    ops = list(walk(program.ops, CONTROL_FLOW))
    defined = [*program.body.params, *(var for op in ops for var in op.results)]
    defined += (var for op in ops if op.name in CONTROL_FLOW for region in op.regions for var in region.params)
    variables = {placeholder(var): var.id for var in defined}
    x64 = setup.x64 or needs_x64(program)
    module = new_module(x64=x64)
    module.rules = {name: partial(watching, rule) for name, rule in module.rules.items()}
    module.fallback = partial(watching, module.fallback)
    module.helpers |= {"watch": "", "drive": ""}  # so that no variable takes their names
    return {
        "function": define_function(module, "watched", program, "jit"),
        "source": preamble(module, program, setup, store),
        "notes": list(notes.values()),
        "has_loops": any(op.name in CONTROL_FLOW for op in ops),
        "x64": x64,
    }
