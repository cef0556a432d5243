"""Writes an op that calls a Python function, whose source it carries. Only a baseline's side holds one.

Its region, if it has one, is a function that the helper takes as its first argument.
"""

import re

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Op

HELPER = "xlamin.helper"


def _helper(op: Op, w: Writer) -> str:
    source = op.attr("source").rstrip()
    name = w.module.define(op.attr("name"), source, lambda name: re.sub(r"^def \w+", f"def {name}", source))
    keywords = [op.attr("keywords")] if op.attr("keywords") else []
    inner = [
        w.nested("op", ", ".join(w.refs(block.params)), [], block, code.packed(w.refs(block.results)))
        for block in op.regions
    ]
    call = code.call(name, *inner, *w.refs(op.operands), *keywords)
    return f"jax.device_put({call})" if op.flag("on_host") else call


RULES: dict[str, Rule] = {HELPER: _helper}
