"""Tells from a Python stack what the script is doing: importing, tracing, compiling, or running ops outside jit.

Like `hooks`, this file knows the names of private JAX functions.
"""

from collections.abc import Callable, Collection
from types import CodeType, FrameType

from xlamin.capture.sampler import Activity
from xlamin.capture.stacks import is_jaxs_file, is_users_code, package_of

CAPTURE = "capture"  # xlamin's own work, and the jitted calls, which have a clock of their own
_COMPILING = ("lower_jaxpr_to_module", "compile_or_get_cached")
_COPYING = ("_value", "__array__", "device_get", "block_until_ready")
# What libraries use while they walk a model, and which dispatches nothing.
_NOT_OPS = ("/tree_util.py", "/tree.py", "/traceback_util.py", "/config.py", "/core.py", "/util.py", "/basearray.py")


class Classifier:
    """Tells the Activity of a sampled stack from the roles of its frames.

    `marks` gives the role of some functions of xlamin's own, and `is_users_jit` reads JAX's record of a jit.
    """

    def __init__(self, marks: dict[CodeType, str], is_users_jit: Callable[[object], bool]) -> None:
        self._roles = {id(code): (code, role) for code, role in marks.items()}  # a code's own hash is slow
        self._is_users_jit = is_users_jit

    def __call__(self, frame: FrameType | None, event: str) -> Activity:
        if frame and event == "call" and self._role(frame) not in ("op", "dispatched", "users jit", "call"):
            frame = frame.f_back  # the time was spent before this function began
        roles = [event] if event in ("trace", "compile") else []  # which JAX is about to begin
        place: tuple[CodeType | None, int] = None, 0
        called = None  # the outermost frame below the user's line
        while frame:
            role = self._role(frame)
            called = frame if role != "user" and place[0] is None else called
            if role == "dispatched":
                names = frame.f_locals
                if "call" not in roles and (repeats := names["self"].repeats_of(names["jitted"])):
                    return Activity(CAPTURE, repeats=repeats)
                role = "op"
            roles.append(role)
            if role == "user" and place[0] is None:
                place = frame.f_code, frame.f_lineno
            frame = frame.f_back
        kind, library = _kind(roles), package_of(called.f_code.co_filename) if called else None
        return Activity(kind, *place, library or "" if kind == "python" else "")

    def _role(self, frame: FrameType) -> str:
        code = frame.f_code
        if id(code) not in self._roles:
            self._roles[id(code)] = code, _role_of(code)
        if (role := self._roles[id(code)][1]) == "jit":
            return "users jit" if self._is_users_jit(frame.f_locals.get("jit_info")) else "ops jit"
        return role


def _role_of(code: CodeType) -> str:
    path, name = code.co_filename, code.co_name
    if path.startswith("<frozen importlib"):
        return "import"
    if not is_jaxs_file(path) or path.endswith(_NOT_OPS):
        return "user" if is_users_code(code) else "other"
    if name == "backends" and path.endswith("xla_bridge.py"):  # it starts them, which is no op
        return "import"
    if name == "cache_miss":
        return "jit"
    if name.startswith("trace_to_jaxpr") and not name.endswith("nounits"):  # that one runs ops, under an eager grad
        return "trace"
    return "compile" if name in _COMPILING else "copy" if name in _COPYING else "op"


def _kind(roles: list[str]) -> str:
    """Returns the activity of a stack whose roles are given from the innermost frame on."""
    below_user: Collection[str] = roles[: roles.index("user")] if "user" in roles else roles
    if "callback" in roles:
        return CAPTURE
    if "import" in below_user:
        return "imports"
    outermost = next((role for role in reversed(roles) if role in ("trace", "users jit", "call", "ops jit")), None)
    if outermost == "ops jit":
        return "compiling ops" if "compile" in roles or "trace" in roles else "unjitted"
    if "compile" in roles:
        return "compiling"
    if "trace" in roles:
        return "tracing"
    if outermost:
        return CAPTURE
    if "wait" in below_user:
        return "waiting"
    return "copying" if "copy" in below_user else "unjitted" if "op" in below_user else "python"
