"""Defines what xlamin asks of the tracer, and what the tracer replies."""

from typing import Literal

from msgspec import Struct

from xlamin.program.graph import Frame
from xlamin.worker.runner.evaluate import Packed

Transformation = Literal["jvp", "vjp", "vmap"]
VMAP, OWN_FUNCTION = "jax.vmap", "a function of the user's"
TRANSFORMS = (VMAP, "jax.jacfwd", "jax.jacrev", "jax.jacobian")  # each makes a function, which is called later


class CallSite(Struct):
    """Describes one expression that calls a watched function while a captured function is traced."""

    function: str  # its full name, or OWN_FUNCTION
    frame: Frame  # which may be in a library
    users_frame: Frame  # the innermost of the user's that led there
    shapes: list[tuple[int, ...]]  # of the arrays among its first arguments; for a vmap, (length of the mapped axis, 0)
    running: list[Frame] = []  # those in the stacks of its ops; none if it is the whole of the captured function
    calls: int = 0
    is_differentiated: bool = False

    def is_at(self, other: "CallSite") -> bool:
        return (self.function, self.frame) == (other.function, other.frame)


class Substitution(Struct):
    """Has a helper take the calls at some sites, just as a patch would."""

    helper: str  # its source
    sites: list[CallSite]


class TraceRequest(Struct):
    file: str  # of the captured Program whose call is to be traced again
    edited_files: tuple[tuple[str, str], ...] = ()  # each a file of the user's, and one that holds its edited content
    transformation: Transformation | None = None
    only_types: bool = False  # which spares the lowering
    trips: tuple[tuple[int, int], ...] = ()  # loops of the first length make only the second
    watched: tuple[str, ...] = ()  # the functions whose sites are wanted
    substitutions: tuple[Substitution, ...] = ()


class Evaluation(Struct, tag=True):
    """Asks xlamin to run an op whose value a function needs while it is traced."""

    module: str
    arrays: list[Packed]


class Lowering(Struct, frozen=True, tag=True):
    file: str = ""  # of the new Program
    types: list[str] = []  # of the function's results
    positions: list[int] = []  # of main's parameters among the call's arrays
    sites: list[CallSite] = []
    has_run_all_edits: bool = True
    float_places: list[int] = []  # among the call's arrays: a gradient has one output for each
    error: str = ""  # follows "as"
    is_jaxs_refusal: bool = False  # the error is of the kind that JAX raises for an op that has no derivative
    is_out_of_reach: bool = False  # the error is a limit of the tracer's that holds for every such call
