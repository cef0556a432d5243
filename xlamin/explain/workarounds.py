"""Lists the ways around a fault that were measured on the user's whole function, with its real inputs."""

from msgspec import Struct

from xlamin import policy
from xlamin.baselines.base import Baseline
from xlamin.baselines.option import Option
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.program.graph import Program
from xlamin.symptoms.verdict import Gap


class Workaround(Struct, frozen=True):
    kind: str  # a baseline's name
    advice: str
    places: tuple[str, ...] = ()  # these hold the user's names, so they stay apart from our words
    before: float | None = None  # the cost, for a symptom that has a size
    after: float | None = None


def workarounds(fault: Fault, explorer: Explorer) -> list[Workaround]:
    """Returns the best of each kind of baseline in the evidence, the best first."""
    results, seen, program = list(explorer.evidence), explorer.seen, fault.original
    if fault.start == program and not explorer.evidence.of(fault.other_way):
        results.append(
            Result(fault.other_way.choice, fault.seen if isinstance(seen, Gap) else Gap.of_symptom(stays=False))
        )
    best: dict[str, Workaround] = {}
    for result in sorted(results, key=lambda each: each.left):
        baseline = result.baseline
        if baseline.advice and result.share_of(seen) >= policy.HELPS:
            costs = (seen.slow, seen.slow * result.left) if isinstance(seen, Gap) else ()
            words = Option(baseline.argument).advice_under(fault.setup) if baseline.flags else advice(baseline, program)
            best.setdefault(baseline.name, Workaround(baseline.name, words, baseline.places(program), *costs))
    return list(best.values())


def advice(baseline: Baseline, program: Program) -> str:
    """Returns the baseline's advice. One that ends in a colon leads up to places, which an IR file may not have."""
    if baseline.advice.endswith(":") and not baseline.places(program):
        return f"{baseline.advice.removesuffix(':')} a place for which the program gives no source line."
    return baseline.advice
