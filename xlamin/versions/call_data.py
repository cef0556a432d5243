"""Tells whether two runs called a function as often, and with the same data."""

from collections import defaultdict

from xlamin.capture.recording import Function, Gist

_ROUNDING = 1e-3  # of an array's scale: its values may come from results that are equal but for rounding


def doubt(old: Function, new: Function, *, is_exact: bool) -> str | None:
    """Returns why the calls cannot be taken to be the same. With `is_exact`, no rounding can have changed any data."""
    if old.calls != new.calls:
        return f"it was called {old.calls:,} times, and now {new.calls:,} times"
    tolerance = 0.0 if is_exact else _ROUNDING
    for number in sorted(old.noted.keys() & new.noted.keys()):
        before, after = old.noted[number], new.noted[number]
        # Arguments may have been added, dropped or moved. Of each type, those of the side with fewer must be there.
        groups: dict[str, tuple[list[Gist], list[Gist]]] = defaultdict(lambda: ([], []))
        for side, gists in enumerate((before, after)):
            for gist in gists.values():
                groups[gist.type][side].append(gist)
        for fewer, more in (sorted(group, key=len) for group in groups.values()):
            if not all(any(_is_close(each, other, tolerance) for other in more) for each in fewer):
                return f"its call number {number:,} had other data in the two runs"
        if is_exact and before != after:
            return f"its call number {number:,} had its data in other places in the two runs"
    return None


def _is_close(a: Gist, b: Gist, tolerance: float) -> bool:
    allowed = tolerance * max(a.scale, b.scale) + tolerance / 100 * abs(a.total)
    return abs(a.total - b.total) <= allowed and abs(a.weighted - b.weighted) <= allowed
