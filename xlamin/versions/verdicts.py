"""Defines what `compare` answers."""

from typing import Literal

from msgspec import Struct

from xlamin.capture.recording import Account, Function
from xlamin.judge.values import Disagreement
from xlamin.program.graph import Source
from xlamin.symptoms.verdict import Gap

Results = Literal["same", "differ", "unknown"]
Speed = Literal["faster", "same", "slower", "unknown"]
What = Literal["result", "gradient", "derivative"]
SAME_MODULE = "any inputs, as the module is the same"


class Difference(Struct, frozen=True):
    what: What
    inputs: str  # those that show it, such as "its first call"
    seen: Disagreement | str  # or a sentence, where the types differ
    source: Source | None = None
    label: str = ""  # of the output, such as "result['loss']"

    @property
    def words(self) -> str:
        return f"On {self.inputs}, {self.seen.words(self.label)}." if isinstance(self.seen, Disagreement) else self.seen


class Timed(Struct, frozen=True):
    """Holds the cost of one module of a function, before and after."""

    calls: tuple[int, int]
    gap: Gap | None  # None if the two are one module, which needs no clock
    seconds_in_run: tuple[float, float]
    scratch: tuple[int, int] | None = None  # the bytes of its temporaries


class FunctionVerdict(Struct):
    old: Function | None
    new: Function | None
    difference: Difference | None = None
    doubts: list[str] = []  # why it cannot be called the same
    caveats: list[str] = []
    grounds: list[tuple[str, str]] = []  # what was found equal, and on which inputs
    timed: list[Timed] = []
    is_same_module: bool = False
    is_jaxs_matter: bool = False  # between releases: the module that JAX makes has changed, and that is what costs

    @property
    def name(self) -> str:
        return next(each.name for each in (self.new, self.old) if each)

    @property
    def results(self) -> Results:
        return "differ" if self.difference else "unknown" if self.doubts else "same"

    @property
    def dearest(self) -> Timed | None:
        return max(self.timed, key=lambda each: max(each.seconds_in_run), default=None)

    @property
    def ratio(self) -> float | None:
        """Returns the old call's time over the new one's."""
        if (dearest := self.dearest) is None:
            return None
        return dearest.gap.ratio if dearest.gap else 1.0


class Verdict(Struct):
    names: tuple[str, str]
    functions: list[FunctionVerdict]
    doubts: list[str] = []  # on the results of the run as a whole
    speed: Speed = "unknown"
    why_speed: str = ""
    accounts: tuple[Account, Account] | None = None
    release: str | None = None  # of jax in the old run, if it was another

    @property
    def results(self) -> Results:
        each = {function.results for function in self.functions}
        return "differ" if "differ" in each else "unknown" if "unknown" in each or self.doubts else "same"
