"""Lists the general actions. Each acts on any op that has the axis, window or type that it needs."""

from xlamin.baselines.actions import permuting, pieces, splitting, taps, types

ACTIONS = {
    rule.name: rule
    for rule in (
        *(types.WIDE, types.REAL_PARTS, taps.RULE, splitting.SHORT_AXIS, splitting.GROUPS),
        *(pieces.RULE, splitting.COMPONENTS, splitting.ROWS, permuting.RULE),
    )
}
# What users may call an action on one kind of op.
SPECIAL_CASES = {"window-shifts": taps.RULE, "filter-sums": taps.RULE, "wide-dot": types.WIDE, "wide-top-k": types.WIDE}
