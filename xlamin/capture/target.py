"""Describes what the user named on the command line: a script, a notebook, a module, IR or a log."""

import ast
import codecs
import hashlib
import importlib.util
import re
import stat
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Literal

from msgspec import Struct

from xlamin import limits
from xlamin.capture.ir_files import holds_module
from xlamin.errors import XlaminError

Kind = Literal["script", "notebook", "module", "ir", "log"]
_BY_SUFFIX: dict[str, Kind] = {".py": "script", ".ipynb": "notebook", ".mlir": "ir", ".hlo": "ir"}
_NEVER_RUN = (".log", ".out", ".err", ".md")
_HEAD_BYTES = 1 << 20


class Target(Struct, frozen=True):
    kind: Kind
    name: str  # a path, or a module's name
    arguments: tuple[str, ...] = ()

    @classmethod
    def of_path(cls, path: Path, arguments: tuple[str, ...] = ()) -> "Target":
        try:
            kind = _kind(path)
        except FileNotFoundError:
            raise XlaminError(f"{path} does not exist. Check the path.") from None
        except OSError as error:
            raise XlaminError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        except UnicodeEncodeError:
            raise XlaminError(f"The path {str(path)!a} is not valid UTF-8. Rename the file.") from None
        if kind in ("script", "notebook"):
            limits.refuse_over(
                path.stat().st_size, limits.SCRIPT_BYTES, f"bytes in a {kind}", "Move its data to a file."
            )
        return cls(kind, str(path), arguments)

    @property
    def stem(self) -> str:
        return self.name if self.kind == "module" else Path(self.name).resolve().stem

    @property
    def path(self) -> Path:
        return _module_file(self.name) if self.kind == "module" else Path(self.name)

    def digest(self) -> str:
        """Returns a digest of the target's content."""
        path, digest = self.path, hashlib.sha256()
        for each in sorted(path.glob("*before_optimizations.txt")) if path.is_dir() else [path]:
            with each.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def _kind(path: Path) -> Kind:
    mode = path.stat().st_mode
    str(path.resolve()).encode()  # it is handed to other processes, and stored, as JSON
    if stat.S_ISDIR(mode):
        return "ir"
    if not stat.S_ISREG(mode):
        raise XlaminError(f"{path} is a pipe or a device, and xlamin reads its input twice. Save it to a file first.")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise XlaminError(f"{path} is UTF-16, as PowerShell's > saves text. Save it as UTF-8.")
    if kind := _BY_SUFFIX.get(path.suffix.lower()):
        return kind
    if path.suffix.lower() not in _NEVER_RUN and _is_script(path, head):
        return "script"
    return "ir" if holds_module(head) and not re.search(rb"with global shapes|Finished XLA", head) else "log"


def _is_script(path: Path, head: bytes) -> bool:
    """Returns whether a file is Python: it has Python's shebang, or it has an import and parses.

    A script is run, so an import alone is not enough: a job's log or a Markdown page may quote one.
    """
    if re.match(rb"#!.*python", head):
        return True
    if not re.search(rb"\bimport \w", head) or path.stat().st_size > limits.SCRIPT_BYTES:
        return False
    try:
        ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return False
    return True


def _module_file(name: str) -> Path:
    """Returns the file that `python -m` would run for this name.

    It imports none of the module's packages, which would run the user's code in this process.
    """
    locations, origin = [str(Path.cwd()), *sys.path], None
    for depth, part in enumerate([*name.split("."), "__main__"]):
        spec = PathFinder.find_spec(part, locations) or (None if depth or not part else importlib.util.find_spec(part))
        if spec is None:
            break
        if not spec.submodule_search_locations:
            origin = spec.origin if depth >= name.count(".") else None
            break
        locations = list(getattr(spec.submodule_search_locations, "_path", spec.submodule_search_locations))
    if not origin or not Path(origin).is_file():
        raise XlaminError(f"There is no module {name} to run. Install it, or run xlamin from the folder that holds it.")
    return Path(origin)
