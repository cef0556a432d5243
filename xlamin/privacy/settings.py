"""Cleans the values of `XLA_FLAGS`, `compiler_options` and JAX's settings, which a draft and its script state."""

import shlex
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from xlamin.privacy.public import Public
from xlamin.program.comparison import Option, Options, Setup
from xlamin.program.numbers import stand_in


def public_setup(setup: Setup, public: Public, say: Callable[[str], None]) -> Setup:
    """Returns the setup with public values only. The names are XLA's and JAX's, which refuse any other."""

    def checked(name: str, value: Option) -> Option | None:
        new = _public_value(value, public)
        if new != value:
            outcome = "is left out" if new is None else f"becomes {new}"
            say(f"{name}={value} {outcome}, since it may come from your data. To keep it, spell it in your script.")
        return new

    def options(old: Options) -> Options:
        return {name: new for name, value in old.items() if (new := checked(name, value)) is not None}

    flags = []
    for flag in shlex.split(setup.xla_flags):
        name, equals, value = flag.partition("=")
        if name.startswith("--") and (new := checked(name, value)) is not None:
            flags.append(f"{name}{equals}{new}")
    return replace(
        setup,
        xla_flags=shlex.join(flags),
        config=options(setup.config),
        compiler_options=options(setup.compiler_options),
    )


def _public_value(value: Option, public: Public) -> Option | None:
    """Returns the value, or a round number beside it, or the public items of a list. None if nothing is left."""
    if isinstance(value, bool) or public.has_setting(str(value)):
        return value
    if not isinstance(value, str):
        return stand_in(value)
    for kind in (int, float):
        with suppress(ValueError):
            return str(stand_in(kind(value)))
    return ",".join(filter(public.has_setting, value.split(","))) or None
