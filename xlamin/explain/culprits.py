"""Finds the smallest change to XLA's passes or options that removes the symptom, with the results still right."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from msgspec import Struct

from xlamin import scratch
from xlamin.baselines.option import DISABLE, Option, backend_options
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench
from xlamin.policy import CURES, HELPS
from xlamin.program.comparison import Options, Setup
from xlamin.symptoms.verdict import Seen
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compiler

_ENOUGH = 3
_DUMP = re.compile(r"\.\d{4}\..*\.after_(.+)\.before_(.+)\.txt$")
# Those most often at fault, in the order in which they are tried and named. Noise never decides that order.
_SUSPECTS = ("fusion$", "fus", "fold", "librar", "topk", "rewrit", "reduc", "simp", "layout", "copy")
# Without these, each inner jit of the script stays a call and hides its ops from the pass that is really at fault.
_PLUMBING = re.compile(r"^pipeline-|inlin|call.graph")
# Without these the program is no longer sharded as it asks, so a symptom that goes with them has not been cured.
_PARTITIONING = re.compile(r"shard|spmd|sdy|partition", re.IGNORECASE)


class Culprit(Struct, frozen=True):
    name: str  # a pass or an option with its value, or several joined by commas
    ratio_without: float | None
    removed: float  # the share of the gap; 1 for a symptom that has no size
    options: Options
    removed_in_original: float | None = None

    @property
    def option(self) -> Option:
        return Option(" ".join(part if "=" in part else f"{DISABLE}={part}" for part in self.name.split(",")))


def pass_names(bench: Bench, repro: Repro, options: Options | None = None) -> list[str]:
    """Returns the names of XLA's passes that change this program and are worth disabling, the likeliest first.

    They are read from the compiler's own dump, as it would silently accept a name that it lacks.
    """
    with scratch.folder() as folder:
        crashed = True
        with suppress(WorkerFailure), bench.trial(repro) as trial:
            trial.ask(compiler.dump_passes, folder=str(folder), options=bench.setup.keeping_disabled(options or {}))
            crashed = False
        steps = [match.groups() for path in sorted(folder.iterdir()) if (match := _DUMP.search(path.name))]
    names = [after for after, _ in steps] + [before for _, before in steps[-1:] if crashed]
    usable = [name for name in dict.fromkeys(names) if re.fullmatch(r"[\w.+-]+", name) and not _PLUMBING.search(name)]
    usable = [name for name in usable if not _PARTITIONING.search(name)]
    return sorted(usable, key=lambda name: [not re.search(each, name, re.IGNORECASE) for each in _SUSPECTS])


def find_culprits(
    explorer: Explorer, original: Explorer | None = None, least_in_original: float = HELPS
) -> tuple[list[Culprit], str]:
    """Returns the culprits, the best first, and words for what was tried. Each must help the `original` too."""
    bench, named, is_finished = explorer.bench, list[Culprit](), False

    def cures(result: Result) -> bool:
        return result.share_of(explorer.seen) >= CURES

    def name(result: Result) -> None:
        in_original = (original.share(result.baseline) or 0.0) if original else None
        if in_original is None or in_original >= least_in_original:
            named.append(_culprit(explorer.seen, result, in_original, bench.setup))

    def name_first(results: Iterable[Result]) -> None:
        for result in takewhile(lambda _: not named, results):
            if result.share_of(explorer.seen) >= HELPS:
                name(result)

    with bench.budget.at_most(bench.budget.left):
        passes = [Option(f"{DISABLE}={name}") for name in pass_names(bench, explorer.repro)]
        switches = [Option(each) for each in backend_options(bench.setup.backend)]
        for result in explorer.explore([*passes[:1], *switches[:1], *passes[1:], *switches[1:]]):
            is_promising = result.share_of(explorer.seen) >= HELPS / 2  # one burst of load can halve a share
            if is_promising and cures(steady := explorer.steadied(result)):
                name(steady)
            if len(named) == _ENOUGH:
                break
        singles = list(explorer.evidence)
        name_first(each for each in singles if not cures(each))
        # Noise can add parts to a combination, so one pass that removes much says more than several that remove all.
        if not (named or any(map(cures, singles))) and (several := explorer.fewest(_all_off(explorer), cures)):
            name_first(map(explorer.steadied, explorer.explore(Option(several.baseline.argument).parts)))
            name_first([several])
        is_finished = True
    tried = sum(" " not in each.choice.spec for each in explorer.evidence)
    return named, f"{tried} passes and options were tried" + ("" if is_finished else " before time ran out")


def _all_off(explorer: Explorer) -> list[Option]:
    """Returns every pass and switch that can be turned off, with the passes that act only once the switches are."""
    usable = [Option(each.baseline.argument) for each in explorer.evidence if each.is_usable]
    switches = [each for each in usable if each.argument.endswith(("=", "=false"))]
    names = pass_names(explorer.bench, explorer.repro, Option.all_of(switches).options)
    passes = dict.fromkeys(
        [*(each for each in usable if each.shows_in_hlo), *(Option(f"{DISABLE}={name}") for name in names)]
    )
    return [*switches, *(option for option, result in zip(passes, explorer.explore(passes)) if result.is_usable)]


def _culprit(seen: Seen, result: Result, in_original: float | None, setup: Setup) -> Culprit:
    option, share = Option(result.baseline.argument), min(1.0, result.share_of(seen))
    without = round(1 + (1 - share) * (seen.ratio - 1), 3) if seen.ratio else None
    options = setup.keeping_disabled(option.options)
    return Culprit(option.label, without, round(share, 3), options, in_original and round(min(1.0, in_original), 3))
