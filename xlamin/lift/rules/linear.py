"""Products, convolutions, transforms and solves."""

import re

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program.graph import Op


def _accuracy(op: Op) -> dict[str, str | None]:
    precisions = [f'"{name.lower()}"' for name in re.findall(r"precision (\w+)", op.attr("precision_config"))]
    return {
        "precision": None if set(precisions) <= {'"default"'} else code.packed(dict.fromkeys(precisions)),
        "preferred_element_type": None if op.type.dtype == op.operands[0].type.dtype else code.dtype(op.type.dtype),
    }


def _dot(op: Op, w: Writer) -> str | None:
    left, right = op.operands
    if op.attr("algorithm") or left.type.dtype != right.type.dtype:
        return None
    numbers, accuracy = op.fields("dot_dimension_numbers"), _accuracy(op)
    contracting, batch = (
        (numbers.get(f"lhs_{role}_dimensions", ()), numbers.get(f"rhs_{role}_dimensions", ()))
        for role in ("contracting", "batching")
    )
    ordinary = contracting == ((len(left.type.shape) - 1,), (0,)) and batch == ((), ()) and len(right.type.shape) <= 2
    if op.kind == "dot" or (ordinary and not any(accuracy.values()) and 1 not in left.type.shape[:-2]):
        return f"{w.ref(left)} @ {w.ref(right)}"
    return code.call("lax.dot_general", w.ref(left), w.ref(right), (contracting, batch), **accuracy)


def _convolution(op: Op, w: Writer) -> str | None:
    layouts = re.findall(r"\[(.*?)\]", op.attr("dimension_numbers"))
    spatial = len(op.type.shape) - 2
    if "true" in op.attr("window_reversal") or spatial > 3 or op.operands[0].type.dtype != op.operands[1].type.dtype:
        return None
    letters = {"b": "N", "f": "C", "o": "O", "i": "I"} | dict(zip("012", "DHW"[3 - spatial :]))
    numbers = tuple("".join(letters[axis] for axis in layout.split(", ")) for layout in layouts)
    ones, flat = (1,) * spatial, op.ints("padding") or (0, 0) * spatial
    options: dict[str, object] = {
        name: op.ints(name) for name in ("lhs_dilation", "rhs_dilation") if op.ints(name) not in ((), ones)
    }
    options |= {name: op.integer(name) for name in ("feature_group_count", "batch_group_count") if op.integer(name) > 1}
    arguments = *w.refs(op.operands), op.ints("window_strides") or ones, list(zip(flat[::2], flat[1::2]))
    return code.call("lax.conv_general_dilated", *arguments, dimension_numbers=numbers, **options, **_accuracy(op))


def _fft(op: Op, w: Writer) -> str:
    return code.call("lax.fft", w.ref(op.operands[0]), repr(op.enum("fft_type")), op.ints("fft_length"))


def _triangular_solve(op: Op, w: Writer) -> str:
    flags = {name: op.flag(name) for name in ("left_side", "lower", "unit_diagonal")}
    transpose = op.enum("transpose_a")
    flags |= {"transpose_a": transpose != "NO_TRANSPOSE", "conjugate_a": transpose == "ADJOINT"}
    return code.call("lax.linalg.triangular_solve", *w.refs(op.operands), **{k: v or None for k, v in flags.items()})


RULES: dict[str, Rule] = {
    "stablehlo.convolution": _convolution,
    "stablehlo.dot": _dot,
    "stablehlo.dot_general": _dot,
    "stablehlo.fft": _fft,
    "stablehlo.triangular_solve": _triangular_solve,
}
