"""Defines a baseline: another way to compute a program's values. A cure, a culprit and a workaround are each one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

from msgspec import Struct

from xlamin.capture.tracing import Substitution
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.marks import How
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program, Source, walk


@dataclass(frozen=True)
class Clues:
    """Holds what is known of where a program's fault may be."""

    kernels: Sequence[Kernel] = ()  # hottest first; empty where run time is not the question
    backend: str = "cpu"
    buffers: Sequence[int] = ()  # where memory is the question: the ids of the ops behind the largest temporaries
    options: Sequence["Baseline"] = ()  # and the options for memory that this compiler knows
    gathering: Sequence[int] = ()  # the ids of the ops for which the partitioner gathers a large array unasked
    replaced: Sequence[int] = ()  # the ids of the large inputs that the script replaces by results
    line: Source | None = None  # at which a crash or a wrong result begins


class Plainness(IntEnum):
    """Ranks baselines by how little a maintainer must read to believe the gap."""

    NO_JIT = 0
    SMALL_EDIT = 1
    OPTION = 2
    HELPER = 3


class Choice(Struct, frozen=True):
    """Identifies a Baseline in a form that can be stored."""

    spec: str
    at: tuple[int, ...] = ()


@dataclass(frozen=True)
class Baseline:
    """Defines what every baseline can do, with defaults for its subclasses.

    Used directly, it stands for no baseline at all: for a crash that nothing avoids, and for the user's own test.
    """

    argument: str = ""
    at: tuple[int, ...] = ()  # the ids of the values that it acts on, which edits keep

    name: ClassVar[str] = "none"
    # Whose matter a gap against this baseline is.
    matter: ClassVar[str] = "This looks like a performance bug in XLA: it is given the same ops both ways."
    advice: ClassVar[str] = ""  # how users get this baseline in their own code; `places` follow it
    is_narrow: ClassVar[bool] = False  # it changes one thing, so it can serve as a cure
    is_offered: ClassVar[bool] = True  # users can name it with --baseline
    finds: ClassVar[tuple[str, ...]] = ()  # the symptoms for which triage tries it unasked
    cures: ClassVar[tuple[str, ...]] = ()  # those for which it is tried as a cure, or as an edit
    least_ratios: ClassVar[Mapping[str, float]] = {}  # by symptom, where its win must be larger than the symptom asks
    is_built_ahead: ClassVar[bool] = True  # it runs in the suspect's worker, so it can compile beside others
    plainness: ClassVar[Plainness] = Plainness.HELPER
    undoes: ClassVar[tuple[How, ...]] = ()  # the marks that its win shows to be at fault
    is_local: ClassVar[bool] = False  # it computes some ops another way, so a cut of them tells what it can gain
    is_xlas_matter: ClassVar[bool] = True  # otherwise its win is the user's to fix, and gets no draft
    spares_work: ClassVar[bool] = False  # so it may win even where the kernels are efficient
    needs_own_script: ClassVar[bool] = False  # it cannot be added to a trial as a further side
    changes_only_the_jit: ClassVar[bool] = False  # what is traced stays the same
    needs_all_trips: ClassVar[bool] = False  # its edit cannot be measured on shortened loops

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.argument}" if self.argument else self.name

    @property
    def choice(self) -> Choice:
        return Choice(self.spec, self.at)

    @property
    def phrase(self) -> str:
        """Returns the words that complete "slower than it is ...".

        They go into generated code, so they hold no unchecked text of the user's.
        """
        return "any other way"

    @property
    def short_phrase(self) -> str:
        """Returns a phrase that fits in a title."""
        return self.phrase

    @property
    def is_telling(self) -> bool:
        """Returns whether two programs that it cures have the same fault."""
        return self.is_narrow

    @property
    def shows_in_hlo(self) -> bool:
        """Returns whether it can gain only by changing the optimised module."""
        return self.is_built_ahead

    @property
    def label(self) -> str:
        """Returns its shortest name."""
        return self.name

    @property
    def flags(self) -> str:
        """Returns it as XLA_FLAGS spells it, if it is a compiler option."""
        return ""

    @property
    def release(self) -> str | None:
        """Returns the other release of jax that runs it, if there is one."""
        return None

    @property
    def parts(self) -> Sequence["Baseline"]:
        """Returns the baselines that it joins, if some of them alone may do."""
        return [self]

    @property
    def keeps_arithmetic(self) -> bool:
        """Returns whether it computes by the same ops, so that only rounding can differ."""
        return self.plainness is not Plainness.HELPER

    @property
    def project(self) -> str:
        """Returns the project to which a draft against this baseline is addressed."""
        return "XLA"

    @property
    def assumption(self) -> str:
        """Returns a sentence on what its edit needs of other data and callers. A safe edit needs nothing."""
        return ""

    @property
    def substitutions(self) -> tuple[Substitution, ...]:
        """Returns what the tracer must replace to make it, if it cannot be made from a Program."""
        return ()

    def candidates(self, program: Program, clues: Clues) -> Iterator["Baseline"]:
        """Yields the forms of this baseline that could act on the program, the most promising first."""
        yield self

    def apply(self, program: Program) -> Comparison | None:
        """Returns the Comparison of the program with this baseline.

        Returns None where both sides would be the same, or where what it acts on is gone.
        """
        return Comparison(program, "none")

    def add_to(self, trial: Trial, side: str) -> bool:
        """Gives a trial this baseline as a further side, if it applies to the trial's program."""
        comparison = trial.repro.comparison and self.apply(trial.repro.comparison.program)
        if comparison:
            trial.add(side, comparison)
        return comparison is not None

    def shortfall(self, bench: Bench, program: Program) -> float:
        """Returns the factor by which the program's arrays must grow before this could cure it.

        It is 0 where that is not known without a clock.
        """
        return 0.0

    def joined(self, other: "Baseline") -> "Baseline | None":
        """Returns a baseline that applies this candidate and the other at once, or None if they cannot act together."""
        return None

    def deeper(self, program: Program) -> Iterator["Baseline"]:
        """Yields the forms that go a step further from this one."""
        return iter(())

    def widened(self, whole: Program) -> "Baseline":
        """Returns the form for the whole program of one that won on a cut. It acts on all the ops that are alike."""
        return self

    def line(self, program: Program) -> Source | None:
        """Returns the first line at which it acts."""
        return next((op.source for op in walk(program.ops) if op.id in self.at), None)

    def places(self, program: Program) -> tuple[str, ...]:
        """Returns the places at which it acts, in the user's names."""
        return ()

    def least_dispatch_seconds(self, program: Program) -> float:
        """Returns its overhead in a call."""
        return 0.0

    def can_be_timed(self, bench: Bench, program: Program) -> bool:
        """Returns whether a difference in time would say anything of XLA."""
        return True

    def least_run_seconds(self, bench: Bench, program: Program) -> float:
        """Returns the time that a suspect must take for this to be worth timing."""
        return self.least_dispatch_seconds(program)

    def least_compile_seconds(self, program: Program) -> float:
        return 0.0
