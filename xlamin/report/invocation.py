"""The user's command line, for the commands that we suggest."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from xlamin.capture.target import Target


@dataclass(frozen=True)
class Invocation:
    target: Target
    options: Mapping[str, str | None]  # by name
    baseline: str | None = None

    @property
    def has_source(self) -> bool:
        return self.target.kind not in ("ir", "log")

    def command(self, verb: str, **chosen: str | bool | None) -> str:
        """Returns the command line. An option that is True is a flag."""
        name = self.target.name
        subject = ["-m", name] if self.target.kind == "module" else [f"./{name}" if name.startswith("-") else name]
        options = []
        for key, value in {**chosen, **self.options}.items():
            if value:
                options += [f"--{key.replace('_', '-')}", *([] if value is True else [value])]
        arguments = ["--", *self.target.arguments] if self.target.arguments else []
        return shlex.join(["xlamin", verb, *subject, *options, *arguments])
