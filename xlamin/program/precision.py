"""Finds where a Program rounds, and builds the same Program with less rounding."""

import itertools
import re
from collections.abc import Iterator

import jax.numpy as jnp
from msgspec.structs import replace

from xlamin.program.edit import map_ops, map_values
from xlamin.program.graph import CONTROL_FLOW, Literal, Op, Program, Type, Value, Var, next_id, reads, walk

_WIDER = {"float": "float64", "complex": "complex128"}
_TIED_TO_WIDTH = ("bitcast_convert", "custom_call", "next_after", "rng", "rng_bit_generator")
_LAPACK = re.compile(r'^("(?:lapack|blas)_)([sdcz])')
_WIDER_LAPACK = {"s": "d", "d": "d", "c": "z", "z": "z"}
_GPU_SOLVER = re.compile(r'"(cu|hip)solver_\w+_ffi"')  # these take any width under one name
_VECTORS = {  # by routine: the position of each result that holds vectors, and the axis that counts them
    r"(syevd|heevd)_ffi": [(0, -1)],
    r"lapack_[sd]geev_ffi": [(2, -1), (3, -1)],
    r"lapack_[cz]geev_ffi": [(1, -1), (2, -1)],
    r"lapack_.(gesdd|gesvd)_ffi": [(2, -1), (3, -2)],
}

_EXACT = """
    abs bitcast_convert broadcast_in_dim ceil clamp complex concatenate dynamic_slice dynamic_update_slice floor gather
    imag iota maximum minimum negate optimization_barrier pad real remainder reshape reverse round_nearest_afz
    round_nearest_even select sign slice sort top_k transpose
""".split()  # noqa: SIM905
PRODUCTS = ("multiply", "divide", "square")  # XLA divides by a constant by multiplying
MATRIX_PRODUCTS = ("dot", "dot_general", "convolution")
_SUMS = (*MATRIX_PRODUCTS, "fft", "triangular_solve", "cholesky", "custom_call")
_TF32, _BFLOAT16 = 2.0**-10, 2.0**-7


def is_inexact(type: Type) -> bool:
    return type.kind in _WIDER


def epsilon(type: Type) -> float:
    return float(jnp.finfo(type.numpy).eps)


def rounds(op: Op) -> bool:
    """Returns whether the op may round. A floating-point op that is not known to be exact is taken to."""
    if op.name in CONTROL_FLOW or op.kind in _EXACT or not any(is_inexact(var.type) for var in op.results):
        return False
    if op.kind == "convert":
        source = op.operands[0].type
        return is_inexact(source) and epsilon(source) < epsilon(op.type)
    return not op.regions or any(rounds(inner) for region in op.regions for inner in region.ops)


def sums(op: Op) -> bool:
    """Returns whether the op's error goes with the size of its terms, which may be far above that of its result."""
    return rounds(op) and (op.kind in _SUMS or bool(op.regions))


def vector_axes(op: Op) -> list[tuple[int, int]]:
    """Returns the results that hold vectors whose signs are arbitrary, each with the axis that counts the vectors."""
    target = op.attr("call_target_name")
    return next((axes for pattern, axes in _VECTORS.items() if re.search(pattern, target)), [])


def random_outputs(program: Program) -> list[int]:
    """Returns the positions of the outputs that depend on an op which gives other numbers at each call."""
    random: set[Value] = set()
    for op in program.ops:
        if any(each.kind == "rng" for each in walk([op])) or (random and not random.isdisjoint(reads(op))):
            random.update(op.results)
    return [position for position, output in enumerate(program.outputs) if output in random]


def product_epsilon(op: Op, backend: str) -> float:
    """Returns the precision to which the backend may round a matrix product's operands, as TF32 does, or else 0."""
    if op.kind not in MATRIX_PRODUCTS or op.operands[0].type.dtype not in ("float32", "complex64"):
        return 0.0
    if algorithm := op.attr("algorithm"):
        return 0.0 if "lhs_precision_type = f32" in algorithm else _BFLOAT16
    if backend == "cpu" or "HIGHEST" in op.attr("precision_config"):
        return 0.0
    return _TF32 if backend == "gpu" else _BFLOAT16


def in_float64(program: Program) -> Program:
    """Returns the program with the same inputs, but computing in float64 and complex128.

    An op that means something else at another width, as a bitcast does, keeps its own.
    """
    ids, originals = itertools.count(next_id(program)), {op.id: op for op in walk(program.ops)}

    def widened(op: Op) -> list[Op]:
        target = op.attr("call_target_name")
        if _LAPACK.match(target):
            return [op.with_attrs(call_target_name=_LAPACK.sub(lambda m: m[1] + _WIDER_LAPACK[m[2]], target))]
        if op.kind in _TIED_TO_WIDTH and not _GPU_SOLVER.match(target):
            return _at_own_width(op, originals[op.id], ids)
        return [replace(op, attrs=tuple(attr for attr in op.attrs if attr[0] != "algorithm"))]

    wide = map_ops(map_values(program, _wider), widened)
    inputs, converts = [], []
    for narrow, each in zip(program.inputs, wide.inputs):
        given = each.var if each.var == narrow.var else Var(next(ids), narrow.var.type)
        inputs.append(replace(narrow, var=given, donated=False))
        if given != each.var:
            converts.append(_convert(given, each.var, program.ops[0]))
    return replace(wide, inputs=tuple(inputs), ops=(*converts, *wide.ops))


def _wider(value: Value) -> Value:
    if not is_inexact(value.type):
        return value
    dtype = _WIDER[value.type.kind]
    if isinstance(value, Var):
        return Var(value.id, Type(value.type.shape, dtype))
    return replace(Literal.of(value.type.numpy.type(value.number), dtype), private=value.private)


def _at_own_width(wide: Op, original: Op, ids: Iterator[int]) -> list[Op]:
    def stand_ins(values: tuple, narrow_values: tuple) -> tuple:
        pairs = zip(values, narrow_values)
        return tuple(value if value.type == narrow.type else Var(next(ids), narrow.type) for value, narrow in pairs)

    operands, results = stand_ins(wide.operands, original.operands), stand_ins(wide.results, original.results)
    before = [_convert(value, narrow, wide) for value, narrow in zip(wide.operands, operands) if value != narrow]
    after = [_convert(narrow, value, wide) for value, narrow in zip(wide.results, results) if value != narrow]
    return [*before, replace(original, operands=operands, results=results), *after]


def _convert(value: Value, result: Var, beside: Op) -> Op:
    return Op("stablehlo.convert", (value,), (result,), beside.stage, source=beside.source)
