"""Defines what xlamin and the script's process tell each other."""

from typing import Literal

from msgspec import Struct

from xlamin.capture.target import Target

# What the recording is for. All but "read" leave a tracer. For "unsafe edits" every call is watched, which slows the
# script, and shows whether such an edit would be right for this run. For "compare" the data of the calls is noted.
Purpose = Literal["read", "examine", "unsafe edits", "compare"]


class Limits(Struct, frozen=True):
    """Holds the limits at which the user has asked for the script to be stopped. By default there are none."""

    repeat_seconds: float | None = None  # with nothing new to see
    most_seconds: float | None = None


class Instructions(Struct, frozen=True):
    """Tells the script's process what to run."""

    target: Target
    folder: str  # for the recording
    store: str  # for its arrays
    limits: Limits
    purpose: Purpose
    copied_repository: tuple[str, str] | None  # its real folder, and that of the copy in which the script runs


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
