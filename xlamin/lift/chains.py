"""Writes chains as the Python loops that they came from."""

from collections.abc import Callable

from xlamin.lift import code, names
from xlamin.lift.names import placeholder
from xlamin.lift.writer import Module, Rule, Statement, Writer, indented, inlined
from xlamin.program.chains import count_of, families
from xlamin.program.edit import renamed
from xlamin.program.graph import JOIN, NTH, RAMP, ROW, Block, Literal, Op, Program, Value, reads, walk
from xlamin.program.private import private_literals


def name_counts(module: Module, program: Program) -> None:
    """Gives each family of chains a constant for its count, at the top of the script."""
    for family in families(program):
        if family[0].id in module.repeats:  # the other side of the comparison has it too
            continue
        name, count = names.unique("N", module.counts) if module.counts else "N", count_of(family[0])
        remark = "repeats; shapes below depend on it" if _sets_shapes(family, program) else "repeats"
        module.counts[name] = f"{name} = {count}  # {remark}"
        module.repeats |= {chain.id: _affine(count_of(chain) - count, 1, name) for chain in family}


def _sets_shapes(family: list[Op], program: Program) -> bool:
    stacks = {var for chain in family for var in chain.results[chain.carries :]}
    if any(op.name == ROW and op.operands[0] not in stacks for chain in family for op in chain.regions[0].ops):
        return True
    arrays = stacks | {op.results[0] for op in walk(program.ops) if op.name == JOIN and op.operands[0] in stacks}
    return any(arrays.intersection(op.operands) for op in walk(program.ops) if op.name not in (ROW, JOIN))


def loop(chain: Op, w: Writer, write_body: Callable[[Block], list[Statement]]) -> list[Statement]:
    """Returns the chain as a Python `for` loop.

    Each result of the chain is a variable that the loop assigns, or a list that it appends to.
    """
    module, n = w.module, chain.carries
    carried, lists = chain.results[:n], chain.results[n:]
    (body,) = renamed(chain, dict(zip(chain.regions[0].params, carried))).regions
    module.indices.append(index := module.nested_name("i"))
    statements = write_body(body)
    module.indices.pop()
    module.stems |= {placeholder(var): "state" for var in carried} | {placeholder(var): "rows" for var in lists}

    updates = dict(zip(body.results, carried))
    appends_after = []
    for rows, value in zip(lists, body.results[n:]):
        if value in updates:
            appends_after.append(Statement((), f"{placeholder(rows)}.append({w.ref(updates[value])})"))
        else:
            statements.append(Statement((), f"{placeholder(rows)}.append({w.ref(value)})"))
    last = statements[-1] if statements else None
    if last and not last.pattern and len(last.targets) == n > 1 and set(last.targets) == updates.keys():
        last.targets = tuple(updates[var] for var in last.targets)
    elif carried:
        statements.append(Statement(carried, code.packed(w.refs(body.results[:n]))))
    lines = [line for statement in (*inlined(statements), *appends_after) for line in statement.lines()]
    header = (
        f"for {index if index in ''.join(lines) else '_'} in range({module.repeats.get(chain.id, count_of(chain))}):"
    )
    return [
        *(Statement((var,), w.ref(first)) for var, first in zip(carried, chain.operands)),
        *(Statement((rows,), "[]") for rows in lists),
        Statement((), "", [header, *indented(lines)]),
    ]


def _affine(start: float, step: float, name: str) -> str:
    term = name if abs(step) == 1 else f"{abs(step)} * {name}"
    if step < 0:
        return f"{start} - {term}" if start else f"-{term}"
    return f"{term} {'-' if start < 0 else '+'} {abs(start)}" if start else term


def _plain(literal: Value) -> float:
    assert isinstance(literal, Literal)
    number = literal.number
    return int(number) if isinstance(number, float) and number.is_integer() and abs(number) < 1e9 else number  # type: ignore[return-value]


def _scalar(expression: str, op: Op) -> str:
    if op.type.kind != "bool" and op.type.numpy.isbuiltin == 1:
        return f"np.{op.type.dtype}({expression})"
    return f"np.array({expression}, {code.dtype(op.type.dtype)})"


def _ramp(op: Op, w: Writer) -> str:
    if private_literals([op]):
        return _scalar("{}.item() + {}.item() * {}".format(*w.refs(op.operands), w.module.indices[-1]), op)
    start, step = map(_plain, op.operands)
    return _scalar(_affine(start, step, w.module.indices[-1]), op)


def _nth(op: Op, w: Writer) -> str:
    position = f"{w.module.indices[-1]} % {len(op.operands)}"
    numbers = [code.number(value.number) for value in op.operands if isinstance(value, Literal)]
    if len(numbers) == len(op.operands) and not private_literals([op]):
        return _scalar(f"[{', '.join(numbers)}][{position}]", op)
    return f"[{', '.join(w.refs(op.operands))}][{position}]"


def _rows(op: Op, w: Writer) -> str:
    """Returns the variable whose rows the op reads. Unlike `Writer.ref`, it does not stack a list into an array."""
    return placeholder(reads(op)[0])


def _row(op: Op, w: Writer) -> str:
    start, step = op.integer("start"), op.integer("step")
    return f"{_rows(op, w)}[{_affine(start, step, w.module.indices[-1]) if step else start}]"


def _join(op: Op, w: Writer) -> str:
    function = "jnp.stack" if len(op.type.shape) == len(op.operands[0].type.shape) else "jnp.concatenate"
    rows = _rows(op, w) if op.operands[0] in w.module.lists else f"list({_rows(op, w)})"
    return code.call(function, rows, axis=op.integer("dimension") or None)


RULES: dict[str, Rule] = {RAMP: _ramp, NTH: _nth, ROW: _row, JOIN: _join}
