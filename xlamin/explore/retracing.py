"""Asks the tracer in the script's process what a patch or a substitution makes of a captured function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from xlamin import scratch
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.tracing import Lowering, TraceRequest
from xlamin.measure.budget import Budget
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_values
from xlamin.program.graph import Input, Value, Var
from xlamin.program.pairing import id_past, shifted


@dataclass
class Retracer:
    ask: Callable[[TraceRequest, float], bytes | None]
    folder: CaptureFolder
    budget: Budget
    _known: dict[bytes, Lowering] = field(default_factory=dict)

    def lower(self, request: TraceRequest, contents: Mapping[Path, bytes] | None = None) -> Lowering:
        """`contents` holds the user's files as a patch would leave them."""
        if not contents:
            if (key := msgspec.json.encode(request)) not in self._known:
                self._known[key] = self._reply(request)
            return self._known[key]
        with scratch.folder() as folder:
            copies = {path: folder / f"{k}-{path.name}" for k, path in enumerate(contents)}
            for path, copy in copies.items():
                copy.write_bytes(contents[path])
            edited = tuple((str(path), str(copy)) for path, copy in copies.items())
            return self._reply(replace(request, edited_files=edited))

    def _reply(self, request: TraceRequest) -> Lowering:
        self.budget.check()
        reply = self.ask(request, self.budget.left)
        self.budget.check()
        return msgspec.json.decode(reply, type=Lowering) if reply else Lowering(error="the script's process has died")

    def comparison(self, before: Lowering, patched: Lowering) -> Comparison:
        """Returns the two programs over the same inputs, with the unpatched one as the suspect."""
        program = self.folder.read_program(before.file)
        other = shifted(self.folder.read_program(patched.file), shift := id_past(program))
        own = {_identity(each, before.positions, 0): each for each in program.inputs}
        same: dict[Value, Value] = {}
        added = []
        for each in other.inputs:
            if match := own.get(_identity(each, patched.positions, shift)):
                same[each.var] = match.var
            else:
                added.append(each)
        inputs = (*program.inputs, *added)
        other = map_values(other, lambda value: same.get(value, value))
        return Comparison(replace(program, inputs=inputs), "jit", other=replace(other, inputs=inputs))


def _identity(each: Input, positions: list[int], shift: int) -> object:
    """An argument is known by its place in the call, and a constant by its content."""
    parameter = each.var.id - shift  # the k-th parameter of main has the id k
    if parameter < len(positions):
        return positions[parameter]
    return replace(each, var=Var(0, each.var.type), name="")
