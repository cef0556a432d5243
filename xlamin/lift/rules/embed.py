"""The rule of last resort: the op as StableHLO text, which the script lowers in place."""

import textwrap

from xlamin.lift import code, names
from xlamin.lift.writer import Writer
from xlamin.program.graph import Input, Op, Program, reads
from xlamin.program.text import to_stablehlo


def embed(op: Op, w: Writer) -> str:
    taken = list(dict.fromkeys(reads(op)))
    text = to_stablehlo(Program(tuple(Input(var, "x", 0, 0) for var in taken), (op,), op.results))
    quoted = textwrap.indent(text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"'), "    ")
    results = "".join(f"    ({var.type.shape}, {code.dtype(var.type.dtype)}),\n" for var in op.results)
    stem = names.identifier(op.attr("call_target_name") or op.kind) + "_op"
    name = w.module.define(stem, text, lambda name: f'{name} = stablehlo(\n    """\n{quoted}    """,\n{results})')
    w.module.embedded.append(op)
    w.prelude, w.pattern = [], ""
    return code.call(name, *w.refs(taken))
