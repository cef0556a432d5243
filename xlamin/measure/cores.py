"""Counts the cores that xlamin may use."""

import loky


def usable_cores() -> int:
    """Returns the machine's count of cores, or less where a scheduler's affinity or a container's quota limits it."""
    return loky.cpu_count()
