"""Cleans the texts that come from processes and the machine. What comes from a Program is cleaned in `privacy/`."""

import getpass
import re
import socket
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from xlamin.report.record import Report
from xlamin.symptoms.death import Death

_PATH = re.compile(r"""(?<![\w.)\]*/])(?:~|\.\.?)?(?:/[^\s/"'`:*]+)+/(?=[^\s/])""")
_NUMBER = re.compile(r"(?<![\w.])(?<!\.cc:)(?<!\.h:)\d(?:\w|\.\d|(?<=[eE])[-+])*")  # not a line number in XLA's source
_COMMON_NAMES = ("root", "user", "admin", "runner", "localhost", "jax", "test", "main", "cpu", "gpu", "fast", "slow")


def scrub(text: str) -> str:
    """Returns the text with each path cut to its last part, and with the host's and the user's names replaced.

    A name that is short or common stays.
    """
    text = _PATH.sub("", text)
    names = [socket.gethostname()]
    with suppress(KeyError, OSError):  # a container's user may have no name
        names.append(getpass.getuser())
    for name in names:
        if len(name) > 3 and name not in _COMMON_NAMES:
            text = re.sub(rf"\b{re.escape(name)}\b", "anonymous", text)
    return text


def without_what_data_made(report: Report[Any]) -> Report[Any]:
    """Returns the report without what XLA or the script printed from the user's values, for a repro that needs them."""
    seen = report.reduced
    if isinstance(seen, Death):
        seen = replace(seen, message=_NUMBER.sub("_", seen.message))
    return replace(report, reduced=seen, output="", kernels=[replace(each, hlo="") for each in report.kernels])


def scrubbed(value: Any, fields: tuple[str, ...]) -> Any:
    """Returns the value as plain data, with the text under these keys scrubbed at any depth."""

    def walk(item: Any, inside: bool) -> Any:
        if isinstance(item, dict):
            return {key: walk(each, inside or key in fields) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [walk(each, inside) for each in item]
        return scrub(item) if inside and isinstance(item, str) else item

    return walk(msgspec.to_builtins(value), False)
