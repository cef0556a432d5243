"""Lists the baselines that can be written into the user's source. An edit is one module, and a line here."""

from collections.abc import Callable
from typing import Any

from xlamin.fix.edits import barrier, donation, option, respelling, rewriting, selecting, unrolling
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Edit

# Each may raise NoEdit. Of two that gain the same, the earlier is offered: an option's name may change with jax.
EDITS: dict[str, Callable[[Any, Suspect], list[Edit]]] = {
    "donated": donation.edits,
    "barrier": barrier.edits,
    "unrolled": unrolling.edits,
    "respelled": respelling.edits,
    "select": selecting.edits,
    "rewritten": rewriting.edits,
    "option": option.edits,
}
