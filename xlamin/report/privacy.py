"""Keeps paths, user names and host names out of what leaves `.work/`, and the user's values out of the draft."""

import getpass
import re
import socket
from contextlib import suppress
from typing import Any

import msgspec

from xlamin.program.numbers import is_plain

_PATH = re.compile(r"""(?<![\w.)\]*/])(?:~|\.\.?)?(?:/[^\s/"'`:*]+)+/(?=[^\s/])""")
_CONSTANT = re.compile(r"(?<=constant\()(?:[^()]|\([^()]*\))*(?=\))|(?<=dense<)[^<>]*(?=>)")
_COMMON_NAMES = ("root", "user", "admin", "runner", "localhost", "jax", "test", "main", "cpu", "gpu", "fast", "slow")


def scrub(text: str) -> str:
    """A path keeps only its last part."""
    text = _PATH.sub("", text)
    names = [socket.gethostname()]
    with suppress(KeyError, OSError):  # a container's user may have no name
        names.append(getpass.getuser())
    for name in names:
        if len(name) > 3 and name not in _COMMON_NAMES:
            text = re.sub(rf"\b{re.escape(name)}\b", "anonymous", text)
    return text


def without_constants(text: str) -> str:
    """HLO or StableHLO in which only plain scalars are spelled. The others read as those that XLA elides."""

    def elided(match: re.Match[str]) -> str:
        with suppress(ValueError):
            if match[0] in ("true", "false") or is_plain(float(match[0])):
                return match[0]
        return "{...}"

    return _CONSTANT.sub(elided, text)


def scrubbed(value: Any, fields: tuple[str, ...]) -> Any:
    """Plain data, with the text under these keys scrubbed at any depth."""

    def walk(item: Any, inside: bool) -> Any:
        if isinstance(item, dict):
            return {key: walk(each, inside or key in fields) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [walk(each, inside) for each in item]
        return scrub(item) if inside and isinstance(item, str) else item

    return walk(msgspec.to_builtins(value), False)
