"""Writes the expressions that make a Program's inputs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from xlamin.lift import code, names
from xlamin.program.graph import Input, Literal
from xlamin.program.values import ValueStore


class InputWriter:
    """Writes the expression that makes each input.

    With `in_place`, the user's data is read from the store. Otherwise it goes to `arrays`, for inputs.npz.
    """

    def __init__(self, inputs: Sequence[Input], store: ValueStore, *, in_place: bool = False) -> None:
        self.store, self.in_place = store, in_place
        self.arrays: dict[str, np.ndarray] = {}
        repeats = Counter(each.var.type.shape for each in inputs if each.var.type.shape and not each.key)
        shared = [shape for shape, count in repeats.items() if count > 1]
        self.shapes = {shape: f"SHAPE_{k + 1}" if k else "SHAPE" for k, shape in enumerate(shared)}

    def expression(self, each: Input) -> str:
        values = self._stored(each) if each.key else self._seeded(each)
        return code.call("jnp.asarray", values, code.dtype(each.var.type.dtype))

    def _seeded(self, each: Input) -> str:
        type = each.var.type
        shape, low, high = self.shapes.get(type.shape, type.shape), code.number(each.low), code.number(each.high)
        cycle = [code.number(float(text)) for text in each.cycle]
        if len(cycle) > 1:
            return code.call("np.resize", f"[{', '.join(cycle)}]", shape)
        if cycle:
            return code.call("np.full", shape, *cycle) if type.shape else cycle[0]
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
        type = each.var.type
        if not self.in_place:
            return self.withheld(each.name, self.store.load(each))
        crop = "".join(f":{size}, " for size in type.shape)
        return f"np.load({str(self.store.path(each.key))!r}).view({code.dtype(type.dtype)})[{crop}0]"

    def scalar(self, name: str, literal: Literal) -> str:
        return self.withheld(name.lower(), np.array(literal.number, literal.type.numpy)) + "[()]"

    def withheld(self, name: str, array: np.ndarray) -> str:
        """Puts the array in inputs.npz, and gives the expression that reads it."""
        name = names.unique(names.identifier(name), {*self.arrays, "file", "allow_pickle"})
        if array.dtype.isbuiltin == 1 or array.dtype.kind == "U":
            self.arrays[name] = array
            return f'np.load(DATA)["{name}"]'
        self.arrays[name] = np.array(array).view(f"uint{8 * array.itemsize}")  # .npy cannot name bfloat16 and its kin
        return f'np.load(DATA)["{name}"].view({code.dtype(array.dtype.name)})'
