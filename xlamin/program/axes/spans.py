"""Updates the attributes that span a resized dimension. Each rule gets the op's new operand and result types."""

from collections.abc import Callable

from xlamin.program.graph import Op, Type


def _shared_out(total: int, low: int, high: int) -> tuple[int, int]:
    """Returns the low and high padding that make up a new total, in the proportions of the old."""
    new_low = round(total * low / (low + high)) if low + high else 0
    return new_low, total - new_low


def _window(op: Op, operand: Type, result: Type) -> Op:
    old, rank = op.operands[0].type.shape, len(operand.shape)
    ones, flat = (1,) * rank, op.ints("padding") or (0, 0) * rank
    strides, dilations = (op.ints(name) or ones for name in ("window_strides", "window_dilations"))
    windows, padding = [], []
    for axis, window in enumerate(op.ints("window_dimensions")):
        size, edges = operand.shape[axis], flat[2 * axis : 2 * axis + 2]
        if size != old[axis]:
            window = size if window == old[axis] else min(window, size)
            covered = (result.shape[axis] - 1) * strides[axis] + (window - 1) * dilations[axis] + 1
            edges = _shared_out(max(0, covered - size), *edges)
        windows.append(window)
        padding.append(list(edges))
    return op.with_attrs(window_dimensions=windows, padding=f"dense<{padding}> : tensor<{rank}x2xi64>")


def _pad(op: Op, operand: Type, result: Type) -> Op:
    edges = zip(op.ints("edge_padding_low"), op.ints("edge_padding_high"))
    filled = (size + max(0, size - 1) * gaps for size, gaps in zip(operand.shape, op.ints("interior_padding")))
    padding = [
        (low, high) if low + high == size - own else _shared_out(max(0, size - own), low, high)
        for (low, high), size, own in zip(edges, result.shape, filled)
    ]
    return op.with_attrs(edge_padding_low=[low for low, _ in padding], edge_padding_high=[high for _, high in padding])


def _fft(op: Op, operand: Type, result: Type) -> Op:
    signal = result if op.enum("fft_type") == "IRFFT" else operand
    return op.with_attrs(fft_length=signal.shape[-len(op.ints("fft_length")) :])


ATTRIBUTES: dict[str, Callable[[Op, Type, Type], Op]] = {
    "reduce_window": _window,
    "pad": _pad,
    "fft": _fft,
    "top_k": lambda op, operand, result: op.with_attrs(k=result.shape[-1]),
}
