"""Lists the symptoms, which are the kinds of difference between two sides that count.

A symptom is one module, its folder of templates, and a line here.
"""

from pathlib import Path
from typing import Any

from msgspec import Struct

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.symptoms import compile, crash, memory, mismatch, run, users_test
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.gap import GapCriterion

# In the order in which triage looks for them.
SYMPTOMS: dict[str, type[Criterion[Any]]] = {
    kind.name: kind
    for kind in (
        crash.Crash,
        mismatch.Mismatch,
        run.Run,
        compile.Compile,
        memory.Memory,
        users_test.UsersTest,
    )
}

# Those that compare two costs.
COSTS = {name: kind for name, kind in SYMPTOMS.items() if issubclass(kind, GapCriterion)}


class _Named(Struct):
    symptom: str = ""
    report: "_Named | None" = None  # a sample holds its report


def read_typed(path: Path, kind: Any, named_in: Path | None = None) -> Any:
    """Reads a stored `kind[Seen]`, with the type of observation of the symptom that the file names.

    With `named_in`, the name is read from that file instead.
    """
    named = storage.read_json(named_in or path, _Named)
    if (name := (named.report or named).symptom) not in SYMPTOMS:
        raise XlaminError(f"{path} is damaged, or was written by a newer xlamin. Restore it, or upgrade xlamin.")
    return storage.read_json(path, kind[SYMPTOMS[name].seen])
