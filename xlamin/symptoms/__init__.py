"""Which difference between two sides counts. A symptom is one module, its folder of templates, and a line here."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.crash import Crash
from xlamin.symptoms.memory import Memory
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.run import Run
from xlamin.symptoms.users_test import UsersTest

# In the order in which triage looks for them.
SYMPTOMS: dict[str, type[Criterion[Any]]] = {
    kind.name: kind
    for kind in (
        Crash,
        Mismatch,
        Run,
        Compile,
        Memory,
        UsersTest,
    )
}


class _Named(Struct):
    symptom: str = ""
    report: "_Named | None" = None  # a sample holds its report


def read_typed(path: Path, kind: Any, named_in: Path | None = None) -> Any:
    """A stored `kind[Seen]`, whose type of observation is that of the symptom which it names."""
    named = storage.read_json(named_in or path, _Named)
    if (name := (named.report or named).symptom) not in SYMPTOMS:
        raise XlaminError(f"{path} is damaged, or was written by a newer xlamin. Restore it, or upgrade xlamin.")
    return storage.read_json(path, kind[SYMPTOMS[name].seen])
