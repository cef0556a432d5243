"""Writes a decorator that swaps single ops of a jitted function for the spellings that were measured.

An op may come from a library, from `vmap` or from a gradient, so that no line of the user's could be rewritten to
give it. The decorator finds it in the traced function instead, by its primitive, parameters and types.
"""

import ast
import dataclasses
import itertools
import textwrap
from collections.abc import Sequence

from msgspec.structs import replace

from xlamin.baselines.respellings.base import Call, Graph
from xlamin.fix.edits.base import require
from xlamin.lift import code
from xlamin.lift.rules import new_module
from xlamin.lift.writer import Module, Writer, function_body
from xlamin.program.graph import Op, Program, Value, Var, needs_x64, next_id

_MOST_SPELLINGS = 6  # each is three lines of the patch
# `old` and `new` are traced in each call, as their types hold the mesh that is in force.
_DECORATOR = '''\
def respelled(function):
    """Has `function` compute each `usual` op, on arrays of these shapes, as `faster` does. Derivatives stay."""
{definitions}
    def swapped(part, old, new):
        key = lambda op: (op.primitive, op.params | {{"preferred_element_type": 0}}, [v.aval for v in op.invars])
        inside = lambda op: op.replace(params=jax.tree.map(lambda each: swapped(each, old, new), op.params))
        is_old = lambda op: key(op) == key(old) and [v.aval for v in op.outvars] == [v.aval for v in new.outvars]
        swap = lambda op: new.replace(invars=op.invars, outvars=op.outvars) if is_old(op) else inside(op)
        return part.map_jaxpr(lambda j: j.replace(eqns=[*map(swap, j.eqns)])) if hasattr(part, "map_jaxpr") else part
    @functools.wraps(function)
    def run(*args, **kwargs):
        traced, results = jax.make_jaxpr(lambda: function(*args, **kwargs), return_shape=True)()
        for old, new, *arrays in {table}:
            (new := jax.custom_jvp(new)).defjvp(functools.partial(jax.jvp, old))
            traced = swapped(traced, *(jax.make_jaxpr(each)(*arrays).eqns[-1] for each in (old, jax.jit(new))))
        return jax.tree.unflatten(jax.tree.structure(results), jax.core.eval_jaxpr(traced.jaxpr, traced.consts))
    return run
'''


def decorator_source(calls: Sequence[tuple[Op, Call]], program: Program) -> str:
    """Returns the decorator's source. Ops that are written alike and have the same types share one spelling."""
    module, graph, rows = new_module(x64=needs_x64(program)), Graph(program), dict[str, None]()
    for op, call in calls:
        rows[_row(module, op, call, graph)] = None
    require(not module.embedded, "the op has no form in JAX's own functions")
    require(len(rows) <= _MOST_SPELLINGS, "the op has too many different shapes")
    definitions = "\n".join(map(_compact, module.helpers.values()))
    return _DECORATOR.format(definitions=textwrap.indent(definitions, "    "), table=f"[{', '.join(rows)}]")


def _row(module: Module, op: Op, call: Call, graph: Graph) -> str:
    """Defines the op and its spelling as functions of the same arrays, and returns their entry in the table."""
    ids = itertools.count(next_id(graph.program))
    given = [Var(next(ids), value.type) if isinstance(value, Var) else value for value in call.operands]
    others = op.operands[len(given) :]  # such as the positions that an argmax takes
    makers = [graph.made[value] for value in others if value in graph.made]
    require(op.operands[: len(given)] == call.operands, "the spelling does not take the op's own arrays")
    require(all(maker.kind == "iota" for maker in makers), "the spelling does not take all the op's arrays")
    usual = [*makers, replace(op, operands=(*given, *others))]
    faster = dataclasses.replace(call, operands=tuple(given)).ops(op, ids)
    params = [value for value in given if isinstance(value, Var)]
    names = [_defined(module, *each, params, call.results) for each in (("usual", usual), ("faster", faster))]
    arrays = (code.call("jax.ShapeDtypeStruct", var.type.shape, f'"{var.type.dtype}"') for var in params)
    return code.sequence([*names, *arrays])


def _defined(module: Module, name: str, ops: list[Op], params: list[Var], results: Sequence[Value]) -> str:
    writer = Writer(module, ops, results)
    body = function_body(writer.statements(), code.packed(writer.refs(results)))
    return module.function(name, writer.refs(params), body)


def _compact(source: str) -> str:
    """Returns a function without its docstring and blank lines, and as a lambda if it only returns a value."""
    (definition,) = ast.parse(source).body
    assert isinstance(definition, ast.FunctionDef)
    first, lines = definition.body[0], source.splitlines()
    if isinstance(first, ast.Return):
        returned = "\n".join(lines[first.lineno - 1 :]).strip().removeprefix("return ")
        return f"{definition.name} = lambda {ast.unparse(definition.args)}: {returned}"
    if ast.get_docstring(definition):
        del lines[first.lineno - 1 : first.end_lineno]
    return "\n".join(filter(str.strip, lines))
