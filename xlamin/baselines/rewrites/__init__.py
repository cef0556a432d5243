"""Lists the rewrites: other ways to write one call of JAX's. A rewrite is one helper, and a line here."""

from xlamin.baselines.rewrites import checkpoints, elimination, jacobians, mapping, scanning, searching, triangular
from xlamin.baselines.rewrites.base import Rewrite

# Those that match more narrowly come first, as they are likelier to win where they do.
REWRITES: dict[str, Rewrite] = {
    each.name: each
    for each in (
        *(elimination.SOLVE, triangular.CHOLESKY, triangular.SUBSTITUTION),
        *(searching.SEARCH, searching.DIGITIZE, jacobians.OTHER_MODE),
        *(scanning.IN_TURN, checkpoints.SCAN, checkpoints.FORI_LOOP),
        *(mapping.IN_TURN, mapping.IN_BATCHES, mapping.AT_ONCE, checkpoints.BLOCK),
    )
}
