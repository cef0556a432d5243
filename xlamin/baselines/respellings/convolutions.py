"""Reads a convolution's attributes, as `lax.conv_general_dilated` takes them."""

from dataclasses import asdict, dataclass

from xlamin.program import attributes
from xlamin.program.graph import Op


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
        """Returns the named attributes as keyword arguments, without the dilations that change nothing."""
        values = asdict(self)
        return {name: values[name] for name in names if not name.endswith("dilation") or set(values[name]) != {1}}


def read(op: Op) -> Convolution | None:
    """Returns the attributes of a convolution, or None for any other op.

    It is None too for a convolution that the rules cannot take, such as one that is empty, reverses its window or
    changes its dtype.
    """
    if op.kind != "convolution" or any(op.ints("window_reversal")):
        return None
    types, spatial = [value.type for value in (*op.operands, *op.results)], len(op.type.shape) - 2
    if not 1 <= spatial <= 3 or any(each.dtype != op.type.dtype or 0 in each.shape for each in types):
        return None
    if op.type.kind == "bool" or op.type.dtype.startswith(("float8", "float4")):
        return None
    layout = attributes.convolution_layout(op.attr("dimension_numbers"))
    order = sorted(range(spatial), key=lambda k: layout.kernel[2 + k])  # lax counts spatial axes as the kernel has them
    names = "".join("DHW"[3 - spatial + order.index(k)] for k in range(spatial))
    numbers = (sorted(zip(axes, first + names)) for axes, first in zip(layout, ("NC", "OI", "NC")))
    kernel, flat = [types[1].shape[axis] for axis in layout.kernel], op.ints("padding") or (0, 0) * spatial

    def by_axis(name: str) -> tuple[int, ...]:
        return tuple((op.ints(name) or (1,) * spatial)[k] for k in order)

    return Convolution(
        by_axis("window_strides"),
        tuple((flat[2 * k], flat[2 * k + 1]) for k in order),
        by_axis("lhs_dilation"),
        by_axis("rhs_dilation"),
        tuple("".join(letter for _, letter in each) for each in numbers),
        op.integer("feature_group_count"),
        op.integer("batch_group_count"),
        tuple(kernel[2 + k] for k in order),
        kernel[1],
    )
