"""Where the time of one compilation goes."""

from msgspec import Struct


class Compilation(Struct, frozen=True):
    seconds: float = 0.0
    in_passes: float = 0.0  # of those; the rest is mostly code generation
    passes: tuple[tuple[str, float], ...] = ()  # the slowest, with their seconds; none if they were not traced
