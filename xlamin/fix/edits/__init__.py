"""The table of the baselines that can be written into the user's source. An edit is one module, and a line here."""

from collections.abc import Callable
from typing import Any

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.fix.edits import barrier, donation, option, respelling, rewriting, selecting, unrolling
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Edit

# Each may raise NoEdit. Of two that gain the same, the earlier is offered: an option's name may change with jax.
EDITS: dict[type[Baseline], Callable[[Any, Suspect], list[Edit]]] = {
    baselines.Donated: donation.edits,
    baselines.Barrier: barrier.edits,
    baselines.Unrolled: unrolling.edits,
    baselines.Respelled: respelling.edits,
    baselines.Select: selecting.edits,
    baselines.Rewritten: rewriting.edits,
    baselines.Option: option.edits,
}
