"""Describes how a worker ended, in a form that is the same for the same crash in a smaller program."""

import re
import textwrap

from xlamin.symptoms.verdict import Seen
from xlamin.worker.client import Ending, WorkerFailure, useful_part

_LONGEST_MESSAGE, _LONGEST_HEADLINE = 1500, 200
_COMPILERS_STATUS = re.compile(r"\w*RuntimeError: (INTERNAL|UNKNOWN|RESOURCE_EXHAUSTED: Shared memory)")
_OUT_OF_MEMORY = re.compile(
    r"RESOURCE_EXHAUSTED(?!: Shared memory)|bad_alloc|[Oo]ut of memory|MemoryError|allocat\w+ (failed|memory)"
)
_REFUSED = re.compile(r"UNKNOWN: .*error: '[\w.]+' op ")  # MLIR's way to say that it does not take an op
_ENDINGS = {Ending.EXCEPTION: "an internal error", Ending.HANG: "a hang", Ending.EXIT: "a fatal error"}
_PREFIX = re.compile(r"^\w*RuntimeError: |^\S+:\d+\] ")
_PARTICULAR = re.compile(
    r"loc\(.*?\)|%[\w.-]+|\w+\[[\d,]*\](\{[\d,]*\})?|(?<![\w.])/\S+|0x[0-9a-f]+|\b\d+(e[-+]\d+)?\b"
)


class Death(Seen, frozen=True, omit_defaults=True):
    signature: str = ""  # the same for the same crash in a smaller program; empty if it ran
    hangs: bool = False
    processes: int = 1
    message: str = ""  # the compiler's own words

    @property
    def never_returns(self) -> bool:
        return self.hangs

    @property
    def ending(self) -> str:
        """Returns how and when the worker ended, such as "SIGSEGV while running"."""
        return self.signature.partition(":")[0]

    @property
    def headline(self) -> str:
        """Returns the start of the compiler's message, or of the signature for a stored crash that has none."""
        text = self.message or self.signature.partition(": ")[2]
        return textwrap.shorten(_PREFIX.sub("", text.partition("\n")[0]), _LONGEST_HEADLINE, placeholder=" ...")

    @property
    def is_in_compiler(self) -> bool:
        return self.ending.endswith("compiling")

    @property
    def signal_name(self) -> str:
        return found[0] if (found := re.match(r"SIG\w+", self.signature)) else ""

    @property
    def raises(self) -> bool:
        return self.signature.startswith(_ENDINGS[Ending.EXCEPTION])

    def is_like(self, other: "Death") -> bool:
        """Returns whether both are the same crash.

        An error is known by its message alone, since a bundle of format 1 records every error as "while running".
        """
        if self.raises and other.raises:
            return self.signature.partition(":")[2] == other.signature.partition(":")[2]
        return self.signature == other.signature

    @property
    def phrase(self) -> str:
        """Returns the longest stretch of the message that holds no shape, name or number.

        A repro knows the crash by it.
        """
        return max(re.split(r"(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", self.signature.partition(": ")[2]), key=len).strip()


def death(failure: WorkerFailure) -> Death | None:
    """Returns the crash that a worker's failure shows, or None if it is no crash of XLA's."""
    is_xlas = failure.ending is not Ending.EXCEPTION or _COMPILERS_STATUS.match(failure.message)
    if not is_xlas or failure.signal_name == "SIGKILL" or _OUT_OF_MEMORY.search(failure.message):
        return None
    if _REFUSED.search(failure.message):
        return None
    message = useful_part(failure.message)
    general = _PARTICULAR.sub("_", _PREFIX.sub("", message.partition("\n")[0]))
    ending = f"{failure.signal_name or _ENDINGS[failure.ending]} while {'running' if failure.compiled else 'compiling'}"
    if len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE].rpartition(" ")[0] + " ..."
    return Death(f"{ending}: {general[:100]}" if general else ending, failure.ending is Ending.HANG, message=message)
