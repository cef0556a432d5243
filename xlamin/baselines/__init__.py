"""The table of other ways to compute a Program's values."""

from xlamin.baselines.against import Against
from xlamin.baselines.barrier import Barrier
from xlamin.baselines.base import Baseline, Choice
from xlamin.baselines.constants import Constants
from xlamin.baselines.eager import Eager
from xlamin.baselines.op_by_op import OpByOp
from xlamin.baselines.option import Option
from xlamin.baselines.respelled import Respelled
from xlamin.baselines.select import Select
from xlamin.baselines.split import Split
from xlamin.baselines.stages import Stages
from xlamin.baselines.unrolled import Unrolled
from xlamin.baselines.version import Version
from xlamin.errors import XlaminError

BASELINES = {
    kind.name: kind
    for kind in (
        Eager,
        OpByOp,
        Barrier,
        Respelled,
        Unrolled,
        Split,
        Stages,
        Constants,
        Select,
        Option,
        Version,
        Against,
        Baseline,
    )
}


def find(spec: str, at: tuple[int, ...] = ()) -> Baseline:
    """`spec` is a name, or `name:argument`."""
    name, _, argument = spec.partition(":")
    if name not in BASELINES:
        choices = ", ".join(each for each in BASELINES if each not in (Against.name, Baseline.name))
        raise XlaminError(f"There is no baseline {name!r}. Choose among: {choices}.")
    return BASELINES[name](argument, at)


def restore(choice: Choice) -> Baseline:
    return find(choice.spec, choice.at)
