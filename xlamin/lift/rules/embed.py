"""Writes an op that no other rule can as StableHLO text, which the script lowers in place."""

import textwrap

import numpy as np
from msgspec.structs import replace

from xlamin.lift import code, names
from xlamin.lift.writer import Writer
from xlamin.program.graph import Input, Op, Program, reads, walk
from xlamin.program.parse import CONSTANT
from xlamin.program.private import private_literals
from xlamin.program.text import to_stablehlo

VERBATIM = "xlamin.verbatim"  # marks an op whose rule was found to compute something else


def embed(op: Op, w: Writer) -> str:
    taken = list(dict.fromkeys(reads(op)))
    bare = replace(op, attrs=tuple(each for each in op.attrs if each[0] != VERBATIM))
    text = to_stablehlo(Program(tuple(Input(var, "x", 0, 0) for var in taken), (bare,), op.results))
    results = "".join(f"    ({var.type.shape}, {code.dtype(var.type.dtype)}),\n" for var in op.results)

    def definition(name: str) -> str:
        holds_data = private_literals([op]) or any(each.name == CONSTANT for each in walk([op]))
        if holds_data and w.module.data:
            module = f"str({w.module.data.withheld(name, np.array(text))})"
        else:
            quoted = textwrap.indent(text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"'), "    ")
            module = f'"""\n{quoted}    """'
        return f"{name} = stablehlo(\n    {module},\n{results})"

    name = w.module.define(names.identifier(op.attr("call_target_name") or op.kind) + "_op", text, definition)
    w.module.embedded.append(op)
    w.prelude, w.pattern = [], ""
    return code.call(name, *w.refs(taken))
