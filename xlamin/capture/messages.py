"""Defines what xlamin and the script's process tell each other."""

from msgspec import Struct

from xlamin.capture.target import Target


class Limits(Struct, frozen=True):
    """Holds the limits at which the user has asked for the script to be stopped. By default there are none."""

    repeat_seconds: float | None = None  # with nothing new to see
    most_seconds: float | None = None


class Instructions(Struct, frozen=True):
    """Tells the script's process what to run."""

    target: Target
    folder: str  # for the recording
    limits: Limits
    with_tracer: bool
    watches_every_call: bool  # which slows the script, and shows whether an unsafe edit would be right for this run


class Notice(Struct, tag=True):
    """Holds a sentence for the user."""

    text: str


class LongCall(Struct, tag=True):
    """Asks whether the first call of a program, which has long not returned, ever will."""

    file: str  # of the Program


class CtrlC(Struct, tag=True):
    """Says that the user wants the script stopped, and xlamin to go on."""


class NeverEnds(Struct, tag=True):
    """Says that a worker has shown a LongCall never to end."""

    file: str  # of its Program
