"""Reads a windowed reduction's attributes, for the rules that respell one."""

from dataclasses import dataclass

from xlamin.lift.rules.reductions import lone_op
from xlamin.program.graph import Literal, Op

# Each with the name of its function in `lax`.
_COMBINERS = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}
_IDENTITIES = {"add": 0, "multiply": 1}


@dataclass(frozen=True)
class Window:
    combine: str
    window: tuple[int, ...]
    strides: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]


def combiner(op: Op) -> str | None:
    """Returns the name in `lax` of the function by which a reduction combines, or None if it may not be regrouped.

    One that may has a single array, and an initial value that can be used any number of times.
    """
    kind, start = lone_op(op.regions[0]), op.operands[-1]
    if kind not in _COMBINERS or op.type.kind not in ("float", "int", "uint") or not isinstance(start, Literal):
        return None
    if 0 in (*op.operands[0].type.shape, *op.type.shape) or op.operands[0].type.dtype != op.type.dtype:
        return None
    is_widened = op.type.kind == "float" and op.type.numpy.itemsize < 4  # XLA may sum these in float32
    if kind in _IDENTITIES and (start.number != _IDENTITIES[kind] or is_widened):
        return None
    return _COMBINERS[kind]


def read(op: Op) -> Window | None:
    """Returns the attributes of a windowed reduction that is not dilated and may be regrouped, or else None."""
    if op.kind != "reduce_window" or {*op.ints("base_dilations"), *op.ints("window_dilations")} - {1}:
        return None
    window = op.ints("window_dimensions")
    flat = op.ints("padding") or (0, 0) * len(window)
    strides, combine = op.ints("window_strides") or (1,) * len(window), combiner(op)
    return Window(combine, window, strides, tuple(zip(flat[::2], flat[1::2]))) if combine else None
