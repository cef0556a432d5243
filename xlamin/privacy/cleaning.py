"""Cleans a fault before its search begins. Everything that is posted is made from the result."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from xlamin.explore.fault import Fault
from xlamin.privacy.attributes import with_public_attributes
from xlamin.privacy.names import function_name, with_public_names
from xlamin.privacy.public import Public
from xlamin.privacy.settings import public_setup
from xlamin.privacy.values import with_public_values
from xlamin.program.graph import Program


def cleaned_fault(fault: Fault[Any], script: str, say: Callable[[str], None]) -> Fault[Any]:
    """Returns the fault with only what is shown to be public, and says which settings that has changed."""
    files = [script, *(frame.path for frame in fault.source.stack)] if fault.source else [script]
    public = Public([fault.original, fault.start], files)
    return replace(
        fault,
        function=function_name(fault.function, public),
        setup=public_setup(fault.setup, public, say),
        original=cleaned(fault.original, public),
        start=cleaned(fault.start, public),
    )


def cleaned(program: Program, public: Public) -> Program:
    """Returns the program with public names and attributes only, and its other values marked for `inputs.npz`."""
    return with_public_names(with_public_attributes(with_public_values(program, public), public), public)
