"""Holds the user's command line, from which the commands that we suggest are made."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from xlamin.capture.target import Target


@dataclass(frozen=True)
class Invocation:
    target: Target
    options: Mapping[str, str | None]  # by name
    baseline: str | None = None
    old: Target | None = None  # the script that it is compared with

    @property
    def has_source(self) -> bool:
        return self.target.kind not in ("ir", "log")

    def command(self, verb: str, **chosen: str | bool | None) -> str:
        """Returns the command line. An option that is True is a flag."""
        names = [each.name for each in (self.old, self.target) if each]
        paths = [f"./{name}" if name.startswith("-") else name for name in names]
        subject = ["-m", *names] if self.target.kind == "module" else paths
        options = []
        for key, value in {**chosen, **self.options}.items():
            if value and (verb, key) != ("compare", "target"):
                options += [f"--{key.replace('_', '-')}", *([] if value is True else [value])]
        arguments = ["--", *self.target.arguments] if self.target.arguments else []
        return shlex.join(["xlamin", verb, *subject, *options, *arguments])
