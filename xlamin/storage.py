"""Writes files atomically, reads and writes versioned JSON, and renders the templates."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

import jinja2
import msgspec

from xlamin import format1
from xlamin.errors import XlaminError

FORMAT = 2
PARTIAL = ".partial"

T = TypeVar("T")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xlamin")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a file to write, which takes the place of `path` only once it is whole."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "replace"))


def write_json(path: Path, value: object, *, readable: bool = False) -> None:
    encoded = msgspec.json.encode({"format": FORMAT, **msgspec.to_builtins(value)})
    with replacing(path) as file:
        file.write(msgspec.json.format(encoded, indent=2) + b"\n" if readable else encoded)


class _Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T]) -> T:
    try:
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise XlaminError(f"{path} has format {version}, and this xlamin reads up to {FORMAT}. Upgrade xlamin.")
        if version == 1:
            return msgspec.convert(format1.upgraded(msgspec.json.decode(text)), kind)
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        raise XlaminError(f"{path} is missing. Give a folder that xlamin wrote.") from None
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise XlaminError(f"{path} is damaged ({error}). Restore it, or reduce again into a new folder.") from None


@cache
def templates() -> jinja2.Environment:
    package = Path(__file__).parent
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([package / "templates", package.parent / "templates"]),  # wheel, checkout
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)
