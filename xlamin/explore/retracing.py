"""Asks the tracer what a patch or a substitution makes of a captured function."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from xlamin import scratch
from xlamin.capture import sealing
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.tracing import Evaluation, Lowering, TraceRequest
from xlamin.judge.joining import Placed, joined
from xlamin.measure.bench import Bench
from xlamin.measure.budget import OutOfTime
from xlamin.program.comparison import Comparison
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import evaluate


@dataclass
class Retracer:
    connection: Connection
    folder: CaptureFolder
    bench: Bench  # for the ops whose values a trace needs
    _evaluated: dict[bytes, list[evaluate.Packed]] = field(default_factory=dict)
    _known: dict[bytes, Lowering] = field(default_factory=dict)

    def lower(self, request: TraceRequest, contents: Mapping[Path, bytes] | None = None) -> Lowering:
        """Returns the tracer's lowering for a request.

        `contents` holds the user's files as a patch would leave them.
        """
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
        if not sealing.is_possible():
            return Lowering(error="tracing it again safely takes Linux and its library libseccomp")
        self.bench.budget.check()
        try:
            self.connection.send_bytes(msgspec.json.encode(request))
            return self._await_lowering()
        except (OSError, EOFError):
            return Lowering(error="the script's process did not end in order")
        except WorkerFailure as failure:
            self.connection.close()
            return Lowering(error=f"a constant of it could not be computed ({failure.first_line})")
        except BaseException:
            self.connection.close()  # or the next reply would be to this request
            raise

    def _await_lowering(self) -> Lowering:
        while self.connection.poll(self.bench.budget.left):
            message = self.connection.recv_bytes()
            reply = msgspec.json.decode(message, type=Lowering | Evaluation)
            if isinstance(reply, Lowering):
                return reply
            if message not in self._evaluated:
                self._evaluated[message] = self.bench.ask(evaluate.results, reply.module, reply.arrays)
            self.connection.send_bytes(msgspec.json.encode(self._evaluated[message]))
        raise OutOfTime

    def comparison(self, before: Lowering, patched: Lowering) -> Comparison:
        """Returns the two programs over the same inputs, with the unpatched one as the suspect."""
        old, new = (Placed(self.folder.read_program(each.file), each.positions) for each in (before, patched))
        both = joined(old, new)
        return Comparison(both.before, "jit", other=both.after)
