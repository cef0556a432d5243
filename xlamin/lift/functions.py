"""A Program → the Python function that computes it."""

from collections import defaultdict
from collections.abc import Sequence

from xlamin.lift import code, names
from xlamin.lift.names import placeholder
from xlamin.lift.writer import Module, Statement, Writer, function_body
from xlamin.program.comparison import Way
from xlamin.program.graph import CONTROL_FLOW, Input, Op, Program, Value, Var, reads, stages


def parameters(program: Program) -> list[Input]:
    """Captured arrays come first, so that `partial` can bind them."""
    return sorted(program.inputs, key=lambda each: not each.captured)


def define_function(module: Module, name: str, program: Program, way: Way) -> str:
    """Defines the function, after its helpers, and gives its name."""
    module.stems |= {placeholder(each.var): names.identifier(each.name) for each in program.inputs}
    whole = Writer(module, program.ops, program.outputs)
    statements = _by_stage(module, program, way) if way in ("eager", "staged") else whole.statements()
    body = function_body(statements, code.packed(whole.refs(program.outputs)))
    return module.function(name, [each.var for each in parameters(program)], body, share=False)


def _by_stage(module: Module, program: Program, way: Way) -> list[Statement]:
    """One statement a stage: the jnp call that it is, or a call of a jitted helper."""
    runs = stages(program.ops)
    last_reader: dict[Value, int] = defaultdict(int)
    last_reader |= {var: number for number, run in enumerate(runs) for op in run for var in reads(op)}
    last_reader |= dict.fromkeys(program.outputs, len(runs))
    written = []
    for number, run in enumerate(runs):
        results = [var for op in run for var in op.results if last_reader[var] > number]
        statements = Writer(module, run, results).statements()
        one_call = len(statements) == 1 and way == "eager" and all(op.name not in CONTROL_FLOW for op in run)
        written += statements if one_call else [_jitted(module, run, results, statements, share=way == "eager")]
    return written


def _jitted(
    module: Module, run: Sequence[Op], results: list[Var], statements: list[Statement], share: bool
) -> Statement:
    own = {var for op in run for var in op.results}
    taken = [var for var in dict.fromkeys(var for op in run for var in reads(op)) if var not in own]
    body = function_body(statements, code.packed(map(placeholder, results)))
    name = module.function(names.identifier(run[0].stage.name, "stage"), taken, body, "@jax.jit", share)
    return Statement(tuple(results), code.call(name, *map(placeholder, taken)))
