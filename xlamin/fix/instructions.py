"""What a rehearsal's process is told. Reading it must not import jax, before which the script may set variables."""

from msgspec import Struct

from xlamin.capture.target import Target


class Instructions(Struct, frozen=True):
    target: Target
    function: str
    capture_seconds: float
    is_reference: bool = False  # it stores inputs and results, which the other runs use and are compared with
    without_jit: bool = False  # for `function`
