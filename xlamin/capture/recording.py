"""What a capture saw."""

from pathlib import Path

from msgspec import Struct

from xlamin import storage
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program, Source
from xlamin.program.values import ValueStore


class Signature(Struct):
    """One compilation's arguments, as jit's cache sees them."""

    seconds: float  # to trace and compile
    arrays: dict[str, str]  # such as "x": "~float32[3]", where ~ marks a weak type
    statics: dict[str, str] = {}  # reprs, without addresses
    by_identity: list[str] = []  # the statics that equal only themselves
    new_function: bool = False


class Variant(Struct):
    """One Program of a function. A function has several if it was called with several signatures."""

    file: str
    setup: Setup
    ops: int
    calls: int = 0
    run_seconds: float = 0.0
    compile_seconds: float = 0.0
    devices: int = 1
    notes: list[str] = []
    problem: str | None = None  # why there is no Program


class Function(Struct):
    name: str
    source: Source | None
    calls: int = 0
    compilations: int = 0
    trace_seconds: float = 0.0
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    signatures: list[Signature] = []  # the first few
    variants: list[Variant] = []


class Recording(Struct):
    functions: list[Function] = []
    saving: bool = False
    traceback: str | None = None  # the script's own
    error: str | None = None  # ours, about the input
    notes: list[str] = []
    missed: list[str] = []  # what may have gone unseen, each with the way to cover it


class CaptureFolder:
    """Where a capture keeps its recording, its Programs and their data."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = ValueStore(path / "values")
        self.index = path / "recording.json"

    def recording(self) -> Recording:
        return storage.read_json(self.index, Recording) if self.index.exists() else Recording()

    def program(self, variant: Variant) -> Program:
        return storage.read_json(self.path / variant.file, Program)
