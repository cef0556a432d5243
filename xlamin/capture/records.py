"""Defines what the recorder keeps of a function while the script runs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from xlamin.capture.lifetimes import Lifetimes
from xlamin.capture.programs import Programs
from xlamin.capture.repeats import Repeats
from xlamin.capture.tally import Lowered, Tally


@dataclass
class Record:
    tally: Tally
    programs: Programs
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    repeats: Repeats | None = None  # once any of its calls has been let pass


class Known(NamedTuple):
    """Holds a function's record, and that of one of its lowerings."""

    record: Record
    lowered: Lowered
