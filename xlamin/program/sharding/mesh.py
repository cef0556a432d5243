"""Describes meshes of devices, and how an array lies on one.

Axes have numbers here, so that none of the user's names is kept.
"""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from xlamin import limits

Mesh = tuple[int, ...]  # the size of each axis
Axes = tuple[int, ...]  # positions in a Mesh, the most significant first
Dims = tuple[Axes | None, ...]  # the axes that split each dimension of an array; None leaves the choice to XLA


class Sharding(Struct, frozen=True, array_like=True):
    mesh: Mesh
    dims: Dims

    def divides(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.dims) and all(n % span(self.mesh, axes) == 0 for n, axes in zip(shape, self.dims))


def refuse_if_too_large(mesh: Iterable[int]) -> None:
    limits.refuse_over(math.prod(mesh), limits.DEVICES, "devices", "Lower the function for a smaller mesh.")


def axis_name(axis: int) -> str:
    return "xyzw"[axis] if axis < 4 else f"axis{axis}"


def span(mesh: Mesh, axes: Iterable[int] | None) -> int:
    """Returns how many devices lie along these axes."""
    return math.prod(mesh[axis] for axis in axes or ())


def used_axes(dims: Dims) -> set[int]:
    return {axis for axes in dims for axis in axes or ()}


def lanes(mesh: Mesh, axes: Axes) -> list[list[int]]:
    """Returns the ids of the devices, in groups that differ only along these axes."""
    ids = np.arange(math.prod(mesh)).reshape(mesh)
    others = [axis for axis in range(len(mesh)) if axis not in axes]
    return ids.transpose(*others, *axes).reshape(-1, span(mesh, axes)).tolist()


def position(mesh: Mesh, axes: Axes, device: int) -> int:
    """Returns what `lax.axis_index(axes)` gives on this device."""
    coordinates, index = np.unravel_index(device, mesh), 0
    for axis in axes:
        index = index * mesh[axis] + int(coordinates[axis])
    return index
