"""The table of other ways to compute a Program's values."""

from xlamin.baselines.against import Against
from xlamin.baselines.allocator import Allocator
from xlamin.baselines.barrier import Barrier
from xlamin.baselines.base import Baseline, Choice
from xlamin.baselines.by_numpy import Numpy
from xlamin.baselines.constants import Constants
from xlamin.baselines.donated import Donated
from xlamin.baselines.eager import Eager
from xlamin.baselines.one_device import OneDevice
from xlamin.baselines.op_by_op import OpByOp
from xlamin.baselines.option import Option
from xlamin.baselines.reordered import Reordered
from xlamin.baselines.respelled import Respelled
from xlamin.baselines.rewritten import Rewritten
from xlamin.baselines.select import Select
from xlamin.baselines.shard_map import ShardMap
from xlamin.baselines.split import Split
from xlamin.baselines.stages import Stages
from xlamin.baselines.unrolled import Unrolled
from xlamin.baselines.version import Version
from xlamin.errors import XlaminError

# In the order in which they are tried: those that users know come first.
BASELINES = {
    kind.name: kind
    for kind in (
        *(OneDevice, ShardMap, Eager, OpByOp, Select, Constants, Reordered, Respelled, Unrolled, Barrier, Numpy),
        *(Stages, Option, Split, Rewritten, Version, Donated, Allocator, Against, Baseline),
    )
}


def finding(symptom: str) -> list[Baseline]:
    """Returns the kinds of baseline that triage tries for this symptom."""
    return [kind() for kind in BASELINES.values() if symptom in kind.finds]


def curing(symptom: str) -> list[Baseline]:
    """Returns the kinds of baseline that may cure this symptom."""
    return [kind() for kind in BASELINES.values() if symptom in kind.cures]


def find(spec: str, at: tuple[int, ...] = ()) -> Baseline:
    """`spec` is a name, or `name:argument`."""
    name, _, argument = spec.partition(":")
    if name not in BASELINES:
        raise _unknown(name)
    return BASELINES[name](argument, at)


def named_by_user(spec: str) -> Baseline:
    if not (baseline := find(spec)).is_offered:
        raise _unknown(baseline.name)
    return baseline


def _unknown(name: str) -> XlaminError:
    offered = (kind.name for kind in BASELINES.values() if kind.is_offered and kind not in (Against, Baseline))
    return XlaminError(f"There is no baseline {name!r} to compare with. Choose among: {', '.join(offered)}.")


def restore(choice: Choice) -> Baseline:
    return find(choice.spec, choice.at)
