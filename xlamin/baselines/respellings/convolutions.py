"""A convolution's attributes, as `lax.conv_general_dilated` takes them."""

import re
from dataclasses import asdict, dataclass

from xlamin.program.graph import Op

SUMMED_IN_OWN_DTYPE = ("float32", "float64", "complex64", "complex128", "int32", "int64")  # XLA widens shorter floats


@dataclass(frozen=True)
class Convolution:
    window_strides: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    lhs_dilation: tuple[int, ...]
    rhs_dilation: tuple[int, ...]
    dimension_numbers: tuple[str, ...]
    feature_group_count: int
    batch_group_count: int
    window: tuple[int, ...]
    input_features: int  # of each group

    def keywords(self, *names: str) -> dict[str, object]:
        """Without the dilations that change nothing."""
        values = asdict(self)
        return {name: values[name] for name in names if not name.endswith("dilation") or set(values[name]) != {1}}


def read(op: Op) -> Convolution | None:
    """None for any other op, and for a convolution that is empty, reverses its window or changes its dtype."""
    if op.kind != "convolution" or "true" in op.attr("window_reversal"):
        return None
    types, spatial = [value.type for value in (*op.operands, *op.results)], len(op.type.shape) - 2
    if not 1 <= spatial <= 3 or any(each.dtype != op.type.dtype or 0 in each.shape for each in types):
        return None
    names = "DHW"[3 - spatial :]
    letters = {"b": "N", "f": "C", "o": "O", "i": "I"} | dict(zip("012", names))
    layouts = re.findall(r"\[(.*?)\]", op.attr("dimension_numbers"))
    numbers = tuple("".join(letters[axis] for axis in layout.split(", ")) for layout in layouts)
    kernel = dict(zip(numbers[1], types[1].shape))
    ones, flat = (1,) * spatial, op.ints("padding") or (0, 0) * spatial
    return Convolution(
        op.ints("window_strides") or ones,
        tuple(zip(flat[::2], flat[1::2])),
        op.ints("lhs_dilation") or ones,
        op.ints("rhs_dilation") or ones,
        numbers,
        op.integer("feature_group_count"),
        op.integer("batch_group_count"),
        tuple(kernel[name] for name in names),
        kernel["I"],
    )
