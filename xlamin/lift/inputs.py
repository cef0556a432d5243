"""The expressions that make a Program's inputs."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from xlamin.lift import code, names
from xlamin.program.graph import Input
from xlamin.program.values import INLINE_ELEMENTS, ValueStore


class InputWriter:
    """With `in_place`, the user's data is read from the store. Otherwise it goes to `arrays`, for inputs.npz."""

    def __init__(self, inputs: Sequence[Input], store: ValueStore, *, in_place: bool = False) -> None:
        self.store, self.in_place = store, in_place
        self.arrays: dict[str, np.ndarray] = {}
        repeats = Counter(each.var.type.shape for each in inputs if each.var.type.shape and not each.key)
        shared = [shape for shape, count in repeats.items() if count > 1]
        self.shapes = {shape: "SHAPE" + f"_{k + 1}" * bool(k) for k, shape in enumerate(shared)}

    def expression(self, each: Input) -> str:
        values = self._stored(each) if each.key else self._seeded(each)
        return code.call("jnp.asarray", values, code.dtype(each.var.type.dtype))

    def _seeded(self, each: Input) -> str:
        type = each.var.type
        shape, low, high = self.shapes.get(type.shape, type.shape), code.number(each.low), code.number(each.high)
        if each.low == each.high:
            return code.call("np.full", shape, low) if type.shape else low
        if type.kind in ("float", "complex"):
            uniform = code.call("rng.uniform", low, high, shape)
            return uniform if type.kind == "float" else f"{uniform} + 1j * {uniform}"
        return code.call(
            "rng.integers", low, int(each.high) + 1, shape, dtype="np.uint64" if each.high >= 2**63 else None
        )

    def _stored(self, each: Input) -> str:
        assert each.key is not None
        array, type = self.store.load(each), each.var.type
        if 0 < math.prod(type.shape) <= INLINE_ELEMENTS:
            return _nested_list(array.tolist() if type.dtype != "float32" else array.astype(str).astype(float).tolist())
        if self.in_place:
            crop = "".join(f":{size}, " for size in type.shape)
            return f"np.load({str(self.store.path(each.key))!r}).view({code.dtype(type.dtype)})[{crop}0]"
        name = names.unique(names.identifier(each.name), {*self.arrays, "file", "allow_pickle"})
        native = type.numpy.isbuiltin == 1
        self.arrays[name] = array if native else np.ascontiguousarray(array).view(f"uint{8 * array.itemsize}")
        return f'np.load(DATA)["{name}"]' + ("" if native else f".view({code.dtype(type.dtype)})")


def _nested_list(values: list | bool | int | float | complex) -> str:
    return f"[{', '.join(map(_nested_list, values))}]" if isinstance(values, list) else code.number(values)
