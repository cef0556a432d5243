"""Lists the baselines: the other ways to compute a Program's values. Other packages know one only by its fields."""

from xlamin.baselines import (
    against,
    allocator,
    barrier,
    by_numpy,
    constants,
    donated,
    eager,
    one_device,
    op_by_op,
    option,
    reordered,
    respelled,
    rewritten,
    rolled,
    select,
    shard_map,
    split,
    stages,
    unrolled,
    version,
)
from xlamin.baselines.base import Baseline, Choice
from xlamin.errors import XlaminError

# In the order in which they are tried: those that users know come first.
BASELINES = {
    kind.name: kind
    for kind in (
        *(donated.Donated, one_device.OneDevice, shard_map.ShardMap, eager.Eager, op_by_op.OpByOp, select.Select),
        *(constants.Constants, reordered.Reordered, respelled.Respelled, unrolled.Unrolled, barrier.Barrier),
        *(by_numpy.Numpy, stages.Stages, option.Option, split.Split, rewritten.Rewritten, version.Version),
        *(rolled.Rolled, allocator.Allocator, against.Against, Baseline),
    )
}


def finding(symptom: str) -> list[Baseline]:
    """Returns the kinds of baseline that triage tries for this symptom."""
    return [kind() for kind in BASELINES.values() if symptom in kind.finds]


def curing(symptom: str) -> list[Baseline]:
    """Returns the kinds of baseline that may cure this symptom."""
    return [kind() for kind in BASELINES.values() if symptom in kind.cures]


def find(spec: str, at: tuple[int, ...] = ()) -> Baseline:
    """Returns the baseline that `spec` names, as `name` or `name:argument`."""
    name, _, argument = spec.partition(":")
    if name not in BASELINES:
        raise _unknown(name)
    return BASELINES[name](argument, at)


def named_by_user(spec: str) -> Baseline:
    if not (baseline := find(spec)).is_offered:
        raise _unknown(baseline.name)
    return baseline


def _unknown(name: str) -> XlaminError:
    offered = (kind.name for kind in BASELINES.values() if kind.is_offered and kind not in (against.Against, Baseline))
    return XlaminError(f"There is no baseline {name!r} to compare with. Choose among: {', '.join(offered)}.")


def restore(choice: Choice) -> Baseline:
    return find(choice.spec, choice.at)
