"""Writes products, convolutions, transforms and solves."""

from xlamin.lift import code
from xlamin.lift.writer import Rule, Writer
from xlamin.program import attributes
from xlamin.program.graph import Op


def _accuracy(op: Op) -> dict[str, str | None] | None:
    """Returns the keywords for a product's precision and result type, or None where lax would convert an operand."""
    left, right = (value.type for value in op.operands)
    widens = op.type.kind == left.kind and op.type.numpy.itemsize > left.numpy.itemsize
    if left.dtype != right.dtype or not (widens or op.type.dtype == left.dtype):
        return None
    precisions = [f'"{name.lower()}"' for name in attributes.enums(op.attr("precision_config"))]
    return {
        "precision": None if set(precisions) <= {'"default"'} else code.packed(dict.fromkeys(precisions)),
        "preferred_element_type": code.dtype(op.type.dtype) if widens else None,
    }


def _dot(op: Op, w: Writer) -> str | None:
    if not (accuracy := _accuracy(op)):
        return None
    left, right = op.operands
    inner = (len(left.type.shape) - 1,), (0,)
    numbers = op.fields("dot_dimension_numbers")
    contracting, batch = (
        (numbers.get(f"lhs_{role}_dimensions", ()), numbers.get(f"rhs_{role}_dimensions", ()))
        for role in ("contracting", "batching")
    )
    if op.kind == "dot":
        contracting = inner
    ordinary = contracting == inner and batch == ((), ()) and len(right.type.shape) <= 2
    if ordinary and not any(accuracy.values()) and 1 not in left.type.shape[:-2]:
        return f"{w.ref(left)} @ {w.ref(right)}"
    return code.call("lax.dot_general", w.ref(left), w.ref(right), (contracting, batch), **accuracy)


def _dimension_numbers(layout: attributes.ConvolutionLayout) -> str:
    """Returns a convolution's dimension numbers, in letters such as "NHWC" where those can say it.

    They cannot always, since lax numbers the spatial axes in the order that the kernel's letters have.
    """
    spatial = layout.kernel[2:]
    if len(spatial) > 3 or list(spatial) != sorted(spatial):
        return code.call("lax.ConvDimensionNumbers", *layout)
    roles = (first + "DHW"[3 - len(spatial) :] for first in ("NC", "OI", "NC"))
    return str(tuple("".join(letter for _, letter in sorted(zip(*pair))) for pair in zip(layout, roles)))


def _convolution(op: Op, w: Writer) -> str | None:
    if any(op.ints("window_reversal")) or not (accuracy := _accuracy(op)):
        return None
    numbers = _dimension_numbers(attributes.convolution_layout(op.attr("dimension_numbers")))
    spatial = len(op.type.shape) - 2
    ones, flat = (1,) * spatial, op.ints("padding") or (0, 0) * spatial
    options: dict[str, object] = {
        name: op.ints(name) for name in ("lhs_dilation", "rhs_dilation") if op.ints(name) not in ((), ones)
    }
    options |= {name: op.integer(name) for name in ("feature_group_count", "batch_group_count") if op.integer(name) > 1}
    arguments = *w.refs(op.operands), op.ints("window_strides") or ones, list(zip(flat[::2], flat[1::2]))
    return code.call("lax.conv_general_dilated", *arguments, dimension_numbers=numbers, **options, **accuracy)


def _fft(op: Op, w: Writer) -> str:
    return code.call("lax.fft", w.ref(op.operands[0]), repr(op.enum("fft_type")), op.ints("fft_length"))


def _triangular_solve(op: Op, w: Writer) -> str:
    flags = {name: op.flag(name) for name in ("left_side", "lower", "unit_diagonal")}
    transpose = op.enum("transpose_a")
    flags |= {"transpose_a": transpose != "NO_TRANSPOSE", "conjugate_a": transpose == "ADJOINT"}
    return code.call("lax.linalg.triangular_solve", *w.refs(op.operands), **{k: v or None for k, v in flags.items()})


ATTRIBUTES = """
    precision_config dot_dimension_numbers dimension_numbers window_strides padding lhs_dilation rhs_dilation
    window_reversal feature_group_count batch_group_count fft_type fft_length left_side lower unit_diagonal transpose_a
"""
RULES: dict[str, Rule] = {
    "stablehlo.convolution": _convolution,
    "stablehlo.dot": _dot,
    "stablehlo.dot_general": _dot,
    "stablehlo.fft": _fft,
    "stablehlo.triangular_solve": _triangular_solve,
}
