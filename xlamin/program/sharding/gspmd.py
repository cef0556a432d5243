"""Reads shardings as HLO text spells them. That numbers the devices and has no mesh, so one is found that fits."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from xlamin.program.sharding.mesh import Axes, Mesh, Sharding, position, refuse_if_too_large

_TILED = re.compile(
    r'"\{devices=\[([\d,]+)\](?:<=\[([\d,]+)\](?:T\(([\d,]+)\))?|([\d,]+))( last_tile_dim_replicate)?\}"'
)


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def _tiles(text: str) -> tuple[np.ndarray, int] | None:
    """Returns the device of each tile and the array's rank, or None if the sharding is not tiled."""
    if not (match := _TILED.fullmatch(text)):
        return None
    shape, iota, order, listed, replicated = match.groups()
    refuse_if_too_large(_integers(iota or shape))
    if listed:
        devices = np.array(_integers(listed))
    else:
        devices = np.arange(math.prod(_integers(iota))).reshape(_integers(iota))
        devices = devices.transpose(_integers(order)) if order else devices
    return devices.reshape(_integers(shape)), len(_integers(shape)) - bool(replicated)


def _factorisations(count: int) -> Iterator[Mesh]:
    yield (count,)
    for first in range(2, count):
        if count % first == 0:
            yield from ((first, *rest) for rest in _factorisations(count // first))


def _axes_of(indices: list[int], mesh: Mesh) -> Axes | None:
    """Returns the mesh axes along which each device has the position that `indices` gives it, or None."""
    steps = {axis: indices[math.prod(mesh[axis + 1 :])] for axis in range(len(mesh))}
    axes = tuple(sorted(filter(steps.get, steps), key=lambda axis: -steps[axis]))
    return axes if all(position(mesh, axes, device) == index for device, index in enumerate(indices)) else None


def _fitted(devices: np.ndarray, rank: int, mesh: Mesh) -> Sharding | None:
    indices = np.unravel_index(np.argsort(devices, axis=None), devices.shape)
    dims = tuple(_axes_of(each.tolist(), mesh) for each in indices[:rank])
    return None if None in dims else Sharding(mesh, dims)


def read_all(texts: Iterable[str]) -> dict[str, Sharding] | None:
    """Returns the tiled shardings among these, on the mesh of fewest axes that fits all, or None if no mesh does."""
    tiled = {text: found for text in texts if (found := _tiles(text))}
    counts = {devices.size for devices, _ in tiled.values()}
    if len(counts) > 1:
        return None
    for mesh in sorted(_factorisations(max(counts, default=1)), key=len):
        fits = {text: sharding for text, found in tiled.items() if (sharding := _fitted(*found, mesh))}
        if len(fits) == len(tiled):
            return fits
    return None
