"""Prints a Program as StableHLO text."""

import itertools
from collections.abc import Iterable

import numpy as np

from xlamin.compat import STAGE_SCOPE
from xlamin.errors import XlaminError
from xlamin.program.chains import as_compiled
from xlamin.program.edit import map_ops
from xlamin.program.graph import SCAN, SHARD_MAP, Block, Input, Literal, Op, Program, Value, Var, next_id, walk
from xlamin.program.locations import spell_stack
from xlamin.program.loops import as_while
from xlamin.program.parse import load_module
from xlamin.program.sharding.spell import as_sdy, module_head, spell_sharding
from xlamin.program.spelling import spell_dense, spell_string, spell_type
from xlamin.program.values import INLINE_ELEMENTS, ValueStore


def to_stablehlo(program: Program, store: ValueStore | None = None, *, locations: bool = False) -> str:
    """Returns the program as the text of a StableHLO module.

    Captured arrays are parameters marked `jax.const`, but small stored ones are constants if `store` is given. With
    `locations`, the text keeps the stages and source lines.
    """
    program = as_compiled(program)
    ids = itertools.count(next_id(program))
    program = map_ops(program, lambda op: as_while(op, ids) if op.name == SCAN else [op])
    head, program = module_head(program), as_sdy(program)
    printer, params, constants = _Printer(locations), [], []
    for each in program.inputs:
        if store and each.captured and each.key and np.prod(each.var.type.shape) <= INLINE_ELEMENTS:
            constants.append(f"%v{each.var.id} = stablehlo.constant {spell_dense(store.load(each), each.var.type)}")
        else:
            params.append(f"{_param(each.var)} {_attributes(each)} loc({spell_string(each.name)})")
    lines = [
        *head,
        *dict.fromkeys(op.functions for op in walk(program.ops) if op.functions),
        f"func.func public @main({', '.join(params)}) -> ({_types(program.outputs)}) {{",
        *constants,
        *printer.block(Block((), program.ops, program.outputs), "func.return"),
        "}}",
    ]
    return load_module("\n".join(lines)).operation.get_asm(enable_debug_info=locations, use_local_scope=True) + "\n"


def is_valid(program: Program) -> bool:
    """Returns whether MLIR's verifier accepts the program, and each input's sharding divides its shape."""
    if not all(each.sharding.divides(each.var.type.shape) for each in program.inputs if each.sharding):
        return False
    try:
        to_stablehlo(program)
    except XlaminError:
        return False
    return True


def _types(values: Iterable[Value]) -> str:
    return ", ".join(spell_type(value.type) for value in values)


def _param(var: Var) -> str:
    return f"%v{var.id}: {spell_type(var.type)}"


def _attributes(each: Input) -> str:
    attributes = []
    if each.captured:
        attributes.append("jax.const = true")
    elif each.donated:
        attributes.append("jax.buffer_donor = true")
    if each.sharding:
        attributes.append(f"sdy.sharding = {spell_sharding(each.sharding)}")
    return f"{{{', '.join(attributes)}}}" if attributes else ""


def _location(op: Op) -> str:
    name = spell_string(f"{STAGE_SCOPE}{abs(op.stage.id)}/{op.stage.name.replace('/', '_')}")
    if op.source is None:
        return f"loc({name})"
    return f"loc({name}({spell_stack(op.source)}))"


class _Printer:
    def __init__(self, locations: bool) -> None:
        self.locations = locations
        self.constants = itertools.count()

    def names(self, values: Iterable[Value], lines: list[str]) -> str:
        def name(value: Value) -> str:
            if not isinstance(value, Literal):
                return f"%v{value.id}"
            constant = f"%c{next(self.constants)}"
            array = np.array(value.number, value.type.numpy)
            lines.append(f"{constant} = stablehlo.constant {spell_dense(array, value.type)} loc(unknown)")
            return constant

        return ", ".join(map(name, values))

    def block(self, block: Block, terminator: str) -> list[str]:
        lines = []
        if block.params:
            lines.append(f"^bb0({', '.join(_param(param) + ' loc(unknown)' for param in block.params)}):")
        for op in block.ops:
            operands = self.names(op.operands, lines)
            ending = "sdy.return" if op.name == SHARD_MAP else "stablehlo.return"
            regions = ", ".join("{\n" + "\n".join(self.block(region, ending)) + "\n}" for region in op.regions)
            attrs = ", ".join(f"{spell_string(name)} = {value}" for name, value in op.attrs)
            lines.append(
                f'{self.names(op.results, lines)} = "{op.name}"({operands}) {f"({regions})" if regions else ""} '
                f"{{{attrs}}} : ({_types(op.operands)}) -> ({_types(op.results)}) "
                + (_location(op) if self.locations else "loc(unknown)")
            )
        results = self.names(block.results, lines)
        return [*lines, f'"{terminator}"({results}) : ({_types(block.results)}) -> () loc(unknown)']
