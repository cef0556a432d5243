"""Parses an MLIR module into a Program."""

import itertools
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from xlamin import limits
from xlamin.compat import ir, mlir_context
from xlamin.errors import XlaminError
from xlamin.program.edit import map_values
from xlamin.program.graph import (
    BROADCAST,
    CASE,
    CONTROL_FLOW,
    Block,
    Input,
    Literal,
    Op,
    Program,
    Source,
    Stage,
    Type,
    Value,
    Var,
    free_vars,
    next_id,
)
from xlamin.program.locations import read_location, source_of
from xlamin.program.loops import raise_scans
from xlamin.program.prune import prune
from xlamin.program.sharding.read import read_shardings
from xlamin.program.spelling import TOKEN, parse_dense, parse_string, parse_type
from xlamin.program.values import ValueStore, default_range, exact_literal

CONSTANT = "stablehlo.constant"
_BARRIER = "stablehlo.optimization_barrier"
_IDENTITIES = ("mhlo.copy",)
_IDENTITY_TARGETS = ('"LayoutConstraint"', '"annotate_device_placement"')
_TOKEN_MAKERS = ("stablehlo.create_token", "stablehlo.after_all")
_DONATED = re.compile(r"tf\.aliasing_output|jax\.buffer_donor = true")
_RENAMED = {"mhlo.topk": "chlo.top_k", "mhlo.erf": "chlo.erf", "mhlo.tan": "stablehlo.tan"}
_LAYOUTS = ("result_layout", "source_layout", "xla_shape")  # from HLO; XLA assigns its own
_LOOP_BODY = re.compile(r"closed_call|checkpoint|region_|None")  # calls that eager JAX does not dispatch as one


class _Functions(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise XlaminError(f"The module uses the function @{name}, but does not define it. Give the whole module.")


def load_module(text: str | bytes) -> Any:
    with mlir_context():
        try:
            return ir.Module.parse(text)
        except ir.MLIRError as error:
            reason = " ".join(str(error).split())[:300]
            raise XlaminError(f"This is not valid StableHLO ({reason}). Give a module as JAX prints it.") from None


def _functions(module: Any) -> dict[str, Any]:
    declared = (f for f in module.body.operations if f.operation.name == "func.func")
    found = _Functions({f.name.value: f.operation for f in declared if len(f.regions[0].blocks)})
    if len(found) == 1:
        found["main"] = next(iter(found.values()))
    if "main" not in found:
        raise XlaminError("The module has no function named main. Give a whole module as JAX prints it.")
    return found


def count_ops(module: Any) -> int:
    """Counts the StableHLO operations under main, with calls inlined, each region once, and returns left out."""
    functions = _functions(module)

    @cache
    def called(name: str, depth: int) -> int:
        return inside(functions[name], depth)

    def inside(parent: Any, depth: int) -> int:
        limits.refuse_over(depth, limits.NESTING, "nested calls and regions", "Reduce an inner function instead.")
        children = (op.operation for region in parent.regions for block in region.blocks for op in block.operations)
        return sum(
            called(op.attributes["callee"].value, depth + 1) if op.name == "func.call" else 1 + inside(op, depth + 1)
            for op in children
            if not op.name.endswith(".return")
        )

    return called("main", 0)


def parse(
    module: Any, store: ValueStore, arguments: Sequence[Any] | None = None, *, keeps_outputs: bool = False
) -> Program:
    """Returns the module as a Program. `arguments` are main's, tokens aside; without them the inputs are seeded.

    An output that is an input, a constant or a repeat is dropped, unless it `keeps_outputs`.
    """
    limits.refuse_over(count_ops(module), limits.OPS, "ops", "Reduce a part of the program, such as one layer.")
    program = read_shardings(_Parser(module, store, read_lines=arguments is not None).program(arguments), module)
    if not keeps_outputs:
        return prune(raise_scans(prune(program)))
    return _without_needless_barriers(prune(raise_scans(prune(_with_barriers_on_outputs(program)))))


def _with_barriers_on_outputs(program: Program) -> Program:
    """Makes each output the result of an op of its own, which pruning keeps."""
    first, stage = next_id(program), Stage(1 + max((op.stage.id for op in program.ops), default=0), "result")
    barriers = [Op(_BARRIER, (each,), (Var(first + k, each.type),), stage) for k, each in enumerate(program.outputs)]
    return replace(program, ops=(*program.ops, *barriers), outputs=tuple(op.results[0] for op in barriers))


def _without_needless_barriers(program: Program) -> Program:
    count = len(program.ops) - len(program.outputs)
    ops, outputs = list(program.ops[:count]), list[Value]()
    computed: set[Value] = {result for op in ops for result in op.results}
    for barrier in program.ops[count:]:
        (value,) = barrier.operands
        if value in computed:
            computed.remove(value)
            outputs.append(value)
        else:
            ops.append(barrier)
            outputs.append(barrier.results[0])
    return replace(program, ops=tuple(ops), outputs=tuple(outputs))


class _Parser:
    def __init__(self, module: Any, store: ValueStore, read_lines: bool) -> None:
        self.functions = _functions(module)
        self.store = store
        self.ids = itertools.count()
        self.constants: dict[str, Input] = {}
        self.locate = cache(read_location)
        self.source_of = cache(partial(source_of, read_lines=read_lines))

    def var(self, value: Any) -> Var:
        return Var(next(self.ids), parse_type(str(value.type)))

    def program(self, arguments: Sequence[Any] | None) -> Program:
        main = self.functions["main"]
        block = main.regions[0].blocks[0]
        params = [(param, self.var(param)) for param in block.arguments if str(param.type) != TOKEN]
        size = sum(var.type.bytes for _, var in params)
        limits.refuse_over(size, limits.INPUT_BYTES, "bytes of input", "Call the function with a smaller batch.")
        attrs = main.attributes["arg_attrs"] if "arg_attrs" in main.attributes else [""] * len(block.arguments)  # noqa: SIM401
        inputs = []
        for position, (param, var) in enumerate(params):
            captured = "jax.const" in str(attrs[param.arg_number])
            named = re.match(r'loc\("([^"]*)"', str(param.location))
            name = parse_string(named[1]) if named else "table" if captured else "x"
            if arguments is None:
                inputs.append(Input(var, name, *default_range(var.type), captured=captured))
            else:
                array = np.asarray(arguments[position]).astype(var.type.numpy, copy=False)
                inputs.append(self.store.input(var, name, array, captured=captured))
            if _DONATED.search(str(attrs[param.arg_number])):
                inputs[-1] = replace(inputs[-1], donated=True)
        scope: dict[Any, Any] = dict.fromkeys(block.arguments, Literal.of(False, "bool")) | dict(params)
        ops, outputs = self.block(block, scope, None, None)
        returned = list(block.operations)[-1].operands
        arrays = [value for value, original in zip(outputs, returned) if str(original.type) != TOKEN]
        return Program((*self.constants.values(), *inputs), tuple(ops), tuple(_flat(arrays)))

    def block(
        self, block: Any, scope: dict[Any, Any], within: Stage | None, outer: Source | None, is_backward: bool = False
    ) -> tuple[list[Op], list[Any]]:
        """Returns the block's ops and results. `within` is the stage of the call that it is inlined from."""
        ops: list[Op] = []
        stage, last_key, last_name = within, None, ""
        for view in block.operations:
            op = view.operation
            operands = [scope[operand] for operand in op.operands]
            if op.name.endswith(".return"):
                return ops, operands
            if (folded := self.folded(op, operands)) is not None:
                scope.update(zip(op.results, folded))
                continue
            key, primitive, stack = self.locate(str(op.location))
            # An op in a region has the whole stack already, and one in a called function only the part within it.
            callers = outer.stack if outer else ()
            source = self.source_of(stack if set(callers) <= set(stack) else stack + callers)
            callee = _callee(op)
            same = key == last_key if key else last_name == BROADCAST
            if stage is None or not (within or same):
                name = re.sub(r"[_.]\d+$", "", callee) if callee else primitive or op.name.partition(".")[2]
                stage = Stage(
                    next(self.ids),
                    name,
                    source and source.without_stack,
                    False,
                    is_backward or "transpose(" in (key or ""),
                )
            last_key, last_name = key, op.name
            if callee:
                body = self.functions[callee].regions[0].blocks[0]
                # A jit that only calls another is no stage: the inner one is what the user wrote.
                is_all = block == self.functions["main"].regions[0].blocks[0] and len(block.operations) == 2
                inherited = within or (None if is_all or _LOOP_BODY.match(callee) else stage)
                inlined, results = self.block(
                    body, dict(zip(body.arguments, operands)), inherited, source, stage.is_backward
                )
                ops += inlined
            else:
                if op.name == CASE and ops and ops[-1].kind in ("convert", "clamp") and [*ops[-1].results] == operands:
                    ops[-1] = replace(ops[-1], stage=stage)  # lax.cond and lax.switch make this op themselves
                ops += self.operation(op, operands, scope, stage, source)
                results = list(ops[-1].results)
                if len(op.results) == 1 and isinstance(op.result.type, ir.TupleType):
                    results = [results]
            scope.update(zip(op.results, results))
        raise XlaminError("A block of the module has no return. Give a whole module as JAX prints it.")

    def folded(self, op: Any, operands: list[Any]) -> list[Any] | None:
        """Returns the results of an MLIR op that needs no Op, such as a constant or a tuple, and None for any other."""
        target = str(op.attributes["call_target_name"]) if op.name == "stablehlo.custom_call" else ""
        if op.name in _IDENTITIES or target in _IDENTITY_TARGETS:
            return operands
        if op.name in _TOKEN_MAKERS:
            return [Literal.of(False, "bool")]
        if op.name == "stablehlo.tuple":
            return [operands]
        if op.name == "stablehlo.get_tuple_element":
            return [operands[0][op.attributes["index"].value]]
        if op.name != CONSTANT:
            return None
        value = _constant_text(op)
        if value in self.constants:
            return [self.constants[value].var]
        var = self.var(op.result)
        limits.refuse_over(var.type.bytes, limits.INPUT_BYTES, "bytes of input", "Use smaller constants.")
        array = parse_dense(value, var.type)
        if not var.type.shape and (literal := exact_literal(array, var.type)):
            return [literal]
        self.constants[value] = self.store.input(var, "table", array, captured=True)
        return [var]

    def operation(
        self, op: Any, operands: list[Value], scope: dict[Any, Any], stage: Stage, source: Source | None
    ) -> list[Op]:
        name, attributes = op.name, op.attributes
        if name == "stablehlo.composite":
            name, attributes = attributes["name"].value, _composite_attributes(op)
        names = (each if isinstance(each, str) else each.name for each in attributes)
        attrs = {key: str(attributes[key]) for key in sorted(names) if key not in _LAYOUTS}
        called = attributes["called_computations"] if "called_computations" in attrs else ()
        functions = "\n".join(self.functions[each.value].get_asm(use_local_scope=True) for each in called)
        regions = []
        for region in op.regions:
            params = tuple(self.var(param) for param in region.blocks[0].arguments)
            scope.update(zip(region.blocks[0].arguments, params))
            inner, results = self.block(region.blocks[0], scope, None, source, stage.is_backward)
            body = Block(params, tuple(inner), tuple(results))
            regions.append(body if name in (*CONTROL_FLOW, "stablehlo.if") else self.with_own_constants(body, stage))
        before = []
        if name == "stablehlo.if":
            index = Var(next(self.ids), Type((), "int32"))
            before = [Op("stablehlo.convert", tuple(operands), (index,), stage, source=source)]
            name, operands, regions = CASE, [index], regions[::-1]
        if not all(isinstance(operand, Value) for operand in operands):
            raise XlaminError(f"{name} takes a tuple, which is not supported. Give a module as JAX prints it.")
        types = [part for result in op.results for part in _tuple_parts(result.type)]
        made = tuple(Var(next(self.ids), parse_type(str(type))) for type in types)
        name = _RENAMED.get(name, name)
        if name == "chlo.top_k" and attrs.pop("largest", "true") == "false":
            name, attrs["largest"] = "mhlo.topk", "false"
        return [
            *before,
            Op(name, tuple(operands), made, stage, tuple(attrs.items()), tuple(regions), source, functions),
        ]

    def with_own_constants(self, block: Block, stage: Stage) -> Block:
        """Returns the block with the array constants that it reads as ops of its own.

        XLA lets only loops and branches close over an array, and not a reduction or a sort.
        """
        outside = set(free_vars(block))
        used = {value: each.var for value, each in self.constants.items() if each.var in outside}
        if not used:
            return block
        own: dict[Value, Var] = {var: Var(next(self.ids), var.type) for var in used.values()}
        constants = (Op(CONSTANT, (), (own[var],), stage, (("value", value),)) for value, var in used.items())
        body = map_values(Program((), block.ops, block.results), lambda value: own.get(value, value))
        return Block(block.params, (*constants, *body.ops), body.outputs)


def _constant_text(op: Any) -> str:
    if "complex" not in str(op.result.type):
        return str(op.attributes["value"])
    # The bindings cannot hand over a complex attribute. Printing an op takes time in the size of its function.
    return re.sub(r"^.*?stablehlo.constant (\{.*?\} )?", "", op.get_asm(use_local_scope=True), count=1)


def _tuple_parts(type: Any) -> list[Any]:
    return [type.get_type(k) for k in range(type.num_types)] if isinstance(type, ir.TupleType) else [type]


def _composite_attributes(op: Any) -> dict[str, Any]:
    if "composite_attributes" not in op.attributes:
        return {}
    return {each.name: each.attr for each in op.attributes["composite_attributes"]}


def _callee(op: Any) -> str:
    """Returns the name of the function to inline in the op's place, or "" if there is none.

    A composite that names a CHLO op is not inlined, since XLA treats it as that op.
    """
    if op.name == "stablehlo.composite" and not op.attributes["name"].value.startswith("chlo."):
        return op.attributes["decomposition"].value
    return op.attributes["callee"].value if op.name == "func.call" else ""


def _flat(values: list[Any]) -> list[Value]:
    return [leaf for value in values for leaf in (_flat(value) if isinstance(value, list) else [value])]
