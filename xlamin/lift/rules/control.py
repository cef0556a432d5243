"""Writes loops and conditionals."""

from collections.abc import Sequence

from xlamin.lift import chains, code
from xlamin.lift.names import placeholder
from xlamin.lift.writer import Rule, Statement, Writer
from xlamin.program.graph import CASE, SCAN, WHILE, Block, Literal, Op, Value, Var
from xlamin.program.loops import is_counter


def _parameter(name: str, params: Sequence[Var], stem: str, w: Writer) -> tuple[str, list[str]]:
    """Returns one Python parameter for several values, and the line that unpacks it, if one is needed."""
    w.module.stems |= {placeholder(param): stem for param in params}
    if len(params) == 1:
        return w.ref(params[0]), []
    return name, [f"{', '.join(w.refs(params))} = {name}"] if params else []


def _packed(values: Sequence[Value], w: Writer) -> str:
    return code.packed(w.refs(values))


def _scan(op: Op, w: Writer) -> str | list[Statement]:
    (body,), n = op.regions, op.carries
    if op.is_chain:
        return chains.loop(op, w, lambda block: Writer(w.module, block.ops, block.results).statements())
    if len(op.operands) == len(op.results) == n:
        return _fori_loop(op, w)
    carry, unpack_carry = _parameter("carry", body.params[:n], "state", w)
    row, unpack_row = _parameter("xs", body.params[n:], "row", w)
    result = f"({_packed(body.results[:n], w)}, {_packed(body.results[n:], w)})"
    step = w.nested("step", f"{carry}, {row}", unpack_carry + unpack_row, body, result)
    w.pattern = f"({_packed(op.results[:n], w)}, {_packed(op.results[n:], w)})".replace("None", "_")
    length = op.integer("length") if len(op.operands) == n else None
    operands = _packed(op.operands[:n], w), _packed(op.operands[n:], w)
    return code.call("lax.scan", step, *operands, length=length, unroll=op.flag("unroll") or None)


def _fori_loop(op: Op, w: Writer) -> str:
    (body,), kept = op.regions, list(range(op.carries))
    index, low = "_", 0
    for k, start in enumerate(op.operands):
        plain = isinstance(start, Literal) and start.type.dtype == w.module.default_int
        if isinstance(start, Literal) and plain and is_counter(body, k) and not w.is_used(op.results[k]):
            index, low = w.ref(body.params[k]), int(start.text)
            w.module.stems[index] = "i"
            kept.remove(k)
            break
    results = tuple(body.results[k] for k in kept)
    carry, unpack = _parameter("carry", [body.params[k] for k in kept], "state", w)
    step = w.nested("step", f"{index}, {carry}", unpack, Block((), body.ops, results), _packed(results, w))
    if len(kept) < op.carries:
        w.pattern = _packed([op.results[k] for k in kept], w)
    initial = _packed([op.operands[k] for k in kept], w)
    return code.call("lax.fori_loop", low, low + op.integer("length"), step, initial, unroll=op.flag("unroll") or None)


def _while(op: Op, w: Writer) -> str:
    functions = []
    for stem, block in zip(("unfinished", "step"), op.regions):
        carry, unpack = _parameter("carry", block.params, "state", w)
        functions.append(w.nested(stem, carry, unpack, block, _packed(block.results, w)))
    return code.call("lax.while_loop", *functions, _packed(op.operands, w))


def _case(op: Op, w: Writer) -> str:
    (index,), last = op.operands, len(op.regions) - 1
    branches = [w.nested("branch", "", [], block, _packed(block.results, w)) for block in op.regions]
    converted, clamped = w.feeder(index, "convert"), w.feeder(index, "clamp")
    if last == 1 and converted and converted.operands[0].type.kind == "bool":
        return code.call("lax.cond", w.ref(converted.operands[0]), *branches[::-1])
    if clamped and clamped.operands[::2] == (Literal.of(0, "int32"), Literal.of(last, "int32")):
        return code.call("lax.switch", w.ref(clamped.operands[1]), f"[{', '.join(branches)}]")
    if last == 1:  # StableHLO takes the last branch for any index out of range
        return code.call("lax.cond", f"{w.ref(index)} != 0", *branches[::-1])
    return code.call("lax.switch", f"jnp.where({w.ref(index)} < 0, {last}, {w.ref(index)})", f"[{', '.join(branches)}]")


RULES: dict[str, Rule] = {SCAN: _scan, WHILE: _while, CASE: _case, **chains.RULES}
