"""Times what JAX's persistent cache does in place of a compilation."""

import time
from pathlib import Path

from xlamin import compat


def seconds_to_load(paths: list[str]) -> list[float | None]:
    """Returns for each serialised executable the seconds to unpack and load it, or None if it cannot be loaded here."""
    found: list[float | None] = []
    for path in paths:
        load = compat.cache_entry(Path(path).read_bytes())
        start = time.perf_counter()
        try:
            load()
            found.append(time.perf_counter() - start)
        except RuntimeError:  # such as one for more devices than this process has
            found.append(None)
    return found
