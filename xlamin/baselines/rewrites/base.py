"""Defines a rewrite: a helper that takes the calls of a function of JAX's, and a test of where to try it.

The helper's source is what the tracer measures and what a patch holds, so it must stand alone. Outside jit it
makes the original call, since there its loops and branches would compile again each time.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xlamin.baselines.helper_source import source_of
from xlamin.capture.tracing import CallSite
from xlamin.program.graph import SCAN, Op
from xlamin.program.sites import stack_of


class Region(NamedTuple):
    """Holds a call site with what it gives in the captured Program."""

    site: CallSite
    ops: Sequence[Op]
    scratch: int  # the bytes of the whole function's temporaries
    backend: str

    @property
    def scans(self) -> list[Op]:
        """Returns the loops that this very call makes. Under a gradient there are two for each."""
        scans = (op for op in self.ops if op.name == SCAN)
        return [op for op in scans if (stack := stack_of(op)) and stack[0].span == self.site.frame.span]


Settings = dict[str, int]  # defaults for the helper's keywords


@dataclass(frozen=True)
class Rewrite:
    name: str
    stands_for: tuple[str, ...]  # the functions whose calls the helper can take
    helper: Callable[..., Any]
    helps: tuple[str, ...]  # symptoms
    phrase: str  # follows "with"
    cause: str  # the documented behaviour that costs so much
    settings: Callable[[Region], Iterable[Settings]]  # those worth trying there, which may be none
    assumption: str = ""  # a sentence on what it needs of other data and callers; a safe rewrite has none
    keeps_arithmetic: bool = False  # as JAX promises of a checkpoint, so no test of its accuracy is needed

    def source(self, settings: Settings) -> str:
        text = source_of(self.helper)
        for name, value in settings.items():
            text = text.replace(f"{name}=None", f"{name}={value}", 1)
        return text


def plainly_if(condition: object) -> list[Settings]:
    return [{}] if condition else []
