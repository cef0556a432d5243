"""Holds the one order in which a program's other forms are tried, for `check`, `fix` and `reduce` alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, zip_longest

from xlamin.baselines.base import Baseline
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.explore.notes import errors_noted

_MOST_OF_A_KIND = 5
_BEAM = 2  # forms that are taken a step deeper
_MOST_LOSS = 1.5  # a second step seldom makes up for a first that loses more


def screened(
    explorer: Explorer,
    kinds: Iterable[Iterable[Baseline]],
    seconds: float,
    is_enough: Callable[[Result], bool],
    most_of_a_kind: int = _MOST_OF_A_KIND,
) -> Iterator[Result]:
    """Yields the result of the first candidate of each kind. Then it goes on for some seconds, until one is enough.

    It goes on with the other spellings of single ops, a step deeper from the best, the further candidates of each kind
    in turn, and last with those that helped, together.
    """
    pending = [iter(kind) for kind in kinds]
    firsts = [(first, rest) for rest in pending if (first := next(rest, None))]
    results: list[Result] = []
    for result in explorer.explore(first for first, _ in firsts):
        results.append(result)
        yield result

    def goes_on(_: object = None) -> bool:
        # A result that was read from the record counts too, so that each command stops where the first did.
        return sum(each.seconds for each in results[len(firsts) :]) < seconds and not any(map(is_enough, results))

    def further() -> Iterator[Iterable[Baseline]]:
        yield chain.from_iterable(rest for first, rest in firsts if first.is_local)
        yield _deeper(explorer, results)
        others = (islice(rest, most_of_a_kind - 1) for first, rest in firsts if not first.is_local)
        yield filter(None, chain.from_iterable(zip_longest(*others)))

    for candidates in takewhile(goes_on, further()):
        for result in explorer.explore(takewhile(goes_on, candidates)):
            results.append(result)
            yield result
    if seconds and not any(map(is_enough, results)):
        yield from explorer.combine(results)


def _deeper(explorer: Explorer, results: Sequence[Result]) -> Iterator[Baseline]:
    promising = (each for each in results if each.is_usable and each.left < _MOST_LOSS)
    steps = (list(each.baseline.deeper(explorer.program)) for each in sorted(promising, key=lambda each: each.left))
    with errors_noted(explorer.unexamined, "the search for a spelling within another"):
        yield from chain.from_iterable(islice(filter(None, steps), _BEAM))
