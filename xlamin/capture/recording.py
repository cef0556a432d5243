"""Defines the recording, which holds what a capture saw, and the folder that keeps it."""

from pathlib import Path

from msgspec import Struct, field

from xlamin import policy, storage
from xlamin.program.comparison import Setup
from xlamin.program.graph import Frame, Input, Program, Source
from xlamin.program.values import ValueStore

BY_IDENTITY = "object "  # begins the digest of a field that equals only itself
PARTS = ("imports", "tracing", "compiling", "jitted", "unjitted", "callbacks", "python")


class Cost(Struct):
    """Holds what one line of the user's spent on one kind of work."""

    kind: str  # one of PARTS; or "compiling ops" and "copying", which are within "compiling" and "unjitted"
    source: Source | None
    seconds: float = 0.0
    count: int = 0
    library: str = ""  # in whose Python the time went


class Compiling(Struct):
    """Holds what XLA compiled in a run, ops outside jit included. What came from a persistent cache is not counted."""

    seconds: float = 0.0
    count: int = 0
    too_quick: float = 0.0  # of those seconds: under `least_seconds` each, so the cache would not keep them
    with_callbacks: float = 0.0  # of those seconds, on a jax that does not cache such functions
    least_seconds: float = 0.0
    folder_is_set: bool = False
    is_cache_on: bool = False
    hits: int = 0
    samples: list[tuple[str, float]] = []  # files that each hold an executable, with the seconds that it took


class Account(Struct):
    """Says how the script's seconds divide. What capture itself cost is left out."""

    seconds: dict[str, float]  # of each of PARTS
    lines: list[Cost] = []  # the dearest first
    reads: list[Cost] = []  # the line that most often read a value right after a jitted call
    ops: int = 0  # that were dispatched one by one
    most_compilations_of_an_op: int = 0
    overhead: float = 0.0  # of capture
    compiling: Compiling = field(default_factory=Compiling)

    @property
    def total(self) -> float:
        return sum(self.seconds.values())

    @property
    def keeps_compiling_ops(self) -> bool:
        return self.most_compilations_of_an_op >= policy.MANY_COMPILATIONS_OF_AN_OP

    @property
    def has_many_loose_ops(self) -> bool:
        return self.keeps_compiling_ops or self.ops >= policy.LEAST_LOOSE_OPS


class Placement(Struct, frozen=True, array_like=True):
    """Holds digests of where an array lies. They are empty unless it is committed to its devices."""

    sharding: str = ""
    layout: str = ""


class Signature(Struct):
    """Describes one compilation's arguments, as jit's cache sees them."""

    seconds: float  # to trace, lower and compile
    arrays: dict[str, str]  # such as "x": "~float32[3]", where ~ marks a weak type
    statics: dict[str, str] = {}  # digests of their reprs
    by_identity: list[str] = []  # the statics that equal only themselves
    new_function: bool = False
    structures: dict[str, str] = {}  # digests of the arguments' pytrees
    placements: dict[str, Placement] = {}
    module: str = ""  # a digest of the lowered module, its array constants aside
    options: str = ""  # the compiler's
    fields: dict[str, str] = {}  # digests of the functions and plain values within the arguments, by their paths
    made_at: dict[str, Source] = {}  # the line that made an argument or a part of it


class Replaced(Struct, frozen=True):
    """Names an input that is not donated, though the script lets it go and passes a result of the call in its place."""

    input: int  # the id of its variable in the Program
    position: int | None  # of the argument that holds it; None if that is passed by keyword
    argument: str


class Gist(Struct, frozen=True, array_like=True):
    """Holds a few numbers by which an array can be told from another."""

    type: str
    total: float
    weighted: float  # a sum in which each element has a weight of its own
    scale: float  # about what those sums would move by, if each element moved by its own size


class Holder(Struct, frozen=True):
    """Names an argument of a call."""

    position: int | None  # None if it is passed by keyword
    name: str


class LibraryCall(Struct, frozen=True):
    library: str
    source: Source  # the user's line


class Variant(Struct):
    """Describes one Program of a function. A function has several if it was called with several signatures."""

    file: str
    setup: Setup
    ops: int
    calls: int = 0
    run_seconds: float = 0.0
    compile_seconds: float = 0.0
    devices: int = 1
    notes: list[str] = []
    problem: str | None = None  # why there is no Program
    replaced: list[Replaced] = []
    library_call: LibraryCall | None = None  # that makes most of its ops
    unfinished_seconds: float = 0.0  # of a call in which the script was stopped
    has_callbacks: bool = False  # which the Program lacks
    module: str = ""  # a digest that is the same for the variants which differ only in their data
    positions: list[int] = []  # of main's parameters among the call's arrays
    array_count: int = 0  # of the call, also those that it does not read
    result_names: list[str] = []  # JAX's, which spell their places in the pytree
    callers: list[Frame] = []  # the user's frames outside the jit, as its first call was made
    late: list[Input] = []  # the arguments of a late call; kept only for `compare`

    @property
    def call_seconds(self) -> float:
        """Returns the time of one call in the script, or else for how long the only one had run."""
        return self.run_seconds / self.calls if self.calls else self.unfinished_seconds


class Function(Struct):
    """Holds what was seen of one jitted function: its counts, its times and its variants.

    The stack of `source` holds the user's expression that made the jit, if there is one, then their first call.
    """

    name: str
    source: Source | None
    calls: int = 0
    compilations: int = 0
    trace_seconds: float = 0.0
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    signatures: list[Signature] = []  # the first few
    variants: list[Variant] = []
    lower_seconds: float = 0.0
    # "jit"; a library that called jit, such as "equinox"; or "pmap", "shard_map", "scan", "while", "cond" or "jax"
    jitted_by: str = "jit"
    library: str | None = None  # whose function it is, if the user can neither edit it nor its jit
    are_objects_reused: bool = False  # an older function object was called after a newer one was made
    callbacks: list[Cost] = []  # their seconds are within `run_seconds`
    unfinished_seconds: float = 0.0
    called_at: list[Frame] = []  # the first few of the user's lines that called it, the latest last
    unread_calls: int = 0  # that were only counted, so their data is not known
    noted: dict[int, dict[int, Gist]] = {}  # for `compare`: the data of some calls, by their numbers and places
    # These two are known only where every call was watched.
    outliving: list[Holder] | None = None  # the arguments that the script still held after some call's statement
    has_steady_constants: bool | None = None  # it always traced to the very same module for the same types

    @property
    def running_seconds(self) -> float:
        """Returns the time of all its calls, with that of one which was cut off."""
        return self.run_seconds + self.unfinished_seconds

    @property
    def callback_seconds(self) -> float:
        return sum(each.seconds for each in self.callbacks)


class Recording(Struct):
    functions: list[Function] = []
    stopped: str | None = None  # why the script was not left to end
    traceback: str | None = None  # the script's own
    error: str | None = None  # ours, about the input
    notes: list[str] = []
    missed: list[str] = []  # what may have gone unseen, each with the way to cover it
    account: Account | None = None  # only a script's run has one
    has_failed: bool = False  # the script ended with an error
    source_files: list[str] = []  # the user's, that it imported
    written: list[str] = []  # files; known only for `compare`


class CaptureFolder:
    """Gives access to the folder in which a capture keeps its recording, its Programs and their data."""

    def __init__(self, path: Path, store: ValueStore | None = None) -> None:
        self.path = path
        self.store = store or ValueStore(path / "values")
        self.index = path / "recording.json"
        self.jax_processes = path / "jax-processes"  # the id of each process of the script's that has used JAX

    def recording(self) -> Recording:
        return storage.read_json(self.index, Recording) if self.index.exists() else Recording()

    def program(self, variant: Variant) -> Program:
        return self.read_program(variant.file)

    def read_program(self, file: str) -> Program:
        return storage.read_json(self.path / file, Program)
