"""What the user named on the command line."""

import hashlib
import importlib.util
import re
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Literal

from msgspec import Struct

from xlamin import limits
from xlamin.errors import XlaminError

Kind = Literal["script", "notebook", "module", "ir", "log"]
_BY_SUFFIX: dict[str, Kind] = {".py": "script", ".ipynb": "notebook", ".mlir": "ir", ".hlo": "ir", ".log": "log"}
_HEAD_BYTES = 1 << 16


class Target(Struct, frozen=True):
    kind: Kind
    name: str  # a path, or a module's name
    arguments: tuple[str, ...] = ()

    @classmethod
    def of_path(cls, path: Path, arguments: tuple[str, ...] = ()) -> "Target":
        if not path.exists():
            raise XlaminError(f"{path} does not exist. Check the path.")
        kind = "ir" if path.is_dir() else _BY_SUFFIX.get(path.suffix.lower()) or _kind_by_content(path)
        if kind in ("script", "notebook"):
            limits.refuse_over(
                path.stat().st_size, limits.SCRIPT_BYTES, f"bytes in a {kind}", "Move its data to a file."
            )
        return cls(kind, str(path), arguments)

    @property
    def stem(self) -> str:
        return self.name if self.kind == "module" else Path(self.name).resolve().stem

    def digest(self) -> str:
        """Changes when the content does."""
        path = _module_file(self.name) if self.kind == "module" else Path(self.name)
        digest = hashlib.sha256()
        for each in sorted(path.glob("*before_optimizations.txt")) if path.is_dir() else [path]:
            with each.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def _kind_by_content(path: Path) -> Kind:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    if re.search(r"^(HloModule |module |\"builtin.module\"|\s*func\.func )", head, re.MULTILINE):
        return "ir"
    is_python = re.search(r"\A#!.*python|^(import \w|from [\w.]+ import )", head, re.MULTILINE)
    return "script" if is_python and "Finished " not in head else "log"


def _module_file(name: str) -> Path:
    """Found without importing its packages, which would run the user's code in this process."""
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
