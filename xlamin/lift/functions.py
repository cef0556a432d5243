"""Writes a Program as the Python function that computes it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from xlamin.lift import chains, code, names
from xlamin.lift.names import placeholder
from xlamin.lift.writer import Module, Statement, Writer, function_body
from xlamin.program.comparison import Way
from xlamin.program.graph import CONTROL_FLOW, Block, Input, Op, Program, Value, Var, reads


def parameters(program: Program) -> list[Input]:
    """Returns the inputs in the order of the parameters: captured arrays first, so that `partial` can bind them."""
    return sorted(program.inputs, key=lambda each: not each.captured)


def define_function(module: Module, name: str, program: Program, way: Way) -> str:
    """Defines the function, after its helpers, and gives its name."""
    module.stems |= {placeholder(each.var): names.identifier(each.name) for each in program.inputs}
    chains.name_counts(module, program)
    whole = Writer(module, program.ops, program.outputs)
    statements = (
        _by_stage(module, Block((), program.ops, program.outputs), way)
        if way in ("eager", "staged")
        else whole.statements()
    )
    body = function_body(statements, code.packed(whole.refs(program.outputs)))
    return module.function(name, [placeholder(each.var) for each in parameters(program)], body, share=False)


def _by_stage(module: Module, block: Block, way: Way) -> list[Statement]:
    """Returns the block with one statement for each stage: the jnp call that it is, or a call of a jitted helper."""
    runs = [tuple(run) for _, run in groupby(block.ops, key=lambda op: None if op.is_python else op.stage.id)]
    last_reader: dict[Value, int] = defaultdict(int)
    last_reader |= {var: number for number, run in enumerate(runs) for op in run for var in reads(op)}
    last_reader |= dict.fromkeys(block.results, len(runs))
    written = []
    for number, run in enumerate(runs):
        results = [var for op in run for var in op.results if last_reader[var] > number]
        writer = Writer(module, run, results)
        if run[0].is_chain and run[0].stage.is_loop:
            written += chains.loop(run[0], writer, lambda body: _by_stage(module, body, way))
            continue
        statements = writer.statements()
        one_call = len(statements) == 1 and way == "eager" and all(op.name not in CONTROL_FLOW for op in run)
        if one_call or run[0].is_python:
            written += statements
        else:
            written.append(_jitted(module, run, results, statements, share=way == "eager"))
    return written


def _jitted(
    module: Module, run: Sequence[Op], results: list[Var], statements: list[Statement], share: bool
) -> Statement:
    """Defines a jitted helper for these statements, and returns the statement that calls it.

    Without `share`, the helper compiles each time that it occurs: in a chain, the index is a static argument.
    """
    own = {var for op in run for var in op.results}
    taken = [placeholder(var) for var in dict.fromkeys(var for op in run for var in reads(op)) if var not in own]
    decorator = "@jax.jit"
    if module.indices and not share:
        taken = [*module.indices, *taken]
        decorator = f"@partial(jax.jit, static_argnums={code.packed(map(str, range(len(module.indices))))})"
        decorator += "  # so that each repeat is compiled, as it is under one jit"
    body = function_body(statements, code.packed(map(placeholder, results)))
    name = module.function(names.identifier(run[0].stage.name, "stage"), taken, body, decorator, share)
    return Statement(tuple(results), code.call(name, *taken))
