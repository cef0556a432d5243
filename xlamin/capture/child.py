"""Runs the user's code once, in a process of its own. That code imports jax itself, as it may set variables first."""

import atexit
import gc
import importlib.util
import os
import resource
import runpy
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import msgspec

from xlamin.capture import files_used, open_files
from xlamin.capture.messages import Instructions
from xlamin.capture.notebook import run_notebook
from xlamin.capture.old_imports import FromCopy
from xlamin.capture.sampler import Activity, Sampler
from xlamin.capture.stopping import XLAMIN_ENDS, Stopped
from xlamin.capture.target import Target
from xlamin.capture.watch import Watch
from xlamin.errors import XlaminError

if TYPE_CHECKING:
    from xlamin.capture.recorder import Recorder


class AfterJaxImport:
    def __init__(self, action: Callable[[], object], sampler: Sampler) -> None:
        self.action, self.sampler = action, sampler

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "jax":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # the script may only be asking whether jax is there
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            sys.meta_path.remove(self)
            with self.sampler.paused(Activity("imports")):
                execute(module)
            with self.sampler.paused(Activity("capture")):
                self.action()

        spec.loader.exec_module = exec_module
        return spec


def _run_target(target: Target) -> None:
    sys.argv = [target.name, *target.arguments]
    sys.path.insert(0, os.getcwd() if target.kind == "module" else str(Path(target.name).resolve().parent))
    if target.kind == "module":
        runpy.run_module(target.name, run_name="__main__", alter_sys=True)
    elif target.kind == "script":
        path = os.path.abspath(target.name)  # as Python gives `__file__`
        sys.modules["__main__"] = main = ModuleType("__main__")
        main.__file__, main.__loader__ = path, SourceFileLoader("__main__", path)
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(main))
    else:
        run_notebook(Path(target.name))


def _users_traceback(error: BaseException) -> str:
    described = traceback.TracebackException.from_exception(error)
    ours = (f"{Path(__file__).parents[1]}/", "<frozen")
    described.stack[:] = [frame for frame in described.stack if not frame.filename.startswith(ours)]
    return "".join(described.format(chain=False)).rstrip()


class _Run:
    """Follows the script from its first line to its last exit handler."""

    def __init__(self, instructions: Instructions, control: Connection, tracing: Connection) -> None:
        self._instructions, self._tracing = instructions, tracing
        self._sampler = Sampler()
        self._watch = Watch(instructions, control, self._sampler)
        self._jax_exit_handlers: list[Callable[[], object]] = []
        self._process = os.getpid()

    @property
    def _recorder(self) -> "Recorder | None":
        return self._watch.recorder

    def run(self) -> None:
        sys.meta_path.insert(0, AfterJaxImport(self._start_recording, self._sampler))
        if self._instructions.copied_repository:
            FromCopy(*self._instructions.copied_repository).install()
        if self._instructions.purpose == "compare":
            files_used.watch_writes()
        self._watch.start()
        self._sampler.start()
        try:
            try:
                self._execute(self._instructions.target)
            finally:
                self._watch.stopper.script_has_returned()
        except Stopped:
            pass
        except SystemExit:
            raise
        except BaseException as failure:
            if os.getpid() != self._process:
                raise
            self._record_failure(failure)
        finally:
            # Python would take these two steps next. Once it has begun to exit, though, it refuses to fork.
            threading._shutdown()  # type: ignore[attr-defined]
            self._fork_tracer()
            atexit._run_exitfuncs()
            self._after_exit_handlers()

    def _execute(self, target: Target) -> None:
        if target.kind != "ir":
            _run_target(target)
            return
        importlib.import_module("jax")
        from xlamin.capture.modules import record_modules

        assert self._recorder
        record_modules(Path(target.name), self._recorder.folder, self._recorder.recording)

    def _record_failure(self, failure: BaseException) -> None:
        importlib.import_module("jax")
        if self._recorder is None:  # the hooks did not fit this jax, which is no fault of the script's
            raise SystemExit(f"xlamin cannot capture with this jax ({failure!r}). Upgrade xlamin.")
        if isinstance(failure, XlaminError):
            self._recorder.recording.error = str(failure)
        elif not self._recorder.recording.stopped:
            self._recorder.recording.traceback = _users_traceback(failure)
            print(self._recorder.recording.traceback, file=sys.stderr)

    def _start_recording(self) -> None:
        from xlamin.capture import hooks
        from xlamin.capture.recorder import Recorder
        from xlamin.capture.recording import CaptureFolder, Recording
        from xlamin.program.values import ValueStore

        if self._watch.stopper.reason is XLAMIN_ENDS:  # the folder may be gone, and must not be made again
            return
        instructions, stopper = self._instructions, self._watch.stopper
        folder = CaptureFolder(Path(instructions.folder), ValueStore(Path(instructions.store)))
        recorder = Recorder(folder, Recording(), instructions.purpose, stopper)
        recorder.install(None if instructions.target.kind == "ir" else self._sampler)
        _report_deaths_of_threads(recorder)
        self._jax_exit_handlers = hooks.take_exit_handlers()
        self._watch.recorder = recorder

    def _fork_tracer(self) -> None:
        """Forks it before the script's exit handlers close what its functions may use, such as a log."""
        tracer = self._recorder and self._recorder.tracer
        if tracer and os.getpid() == self._process and self._watch.stopper.reason is not XLAMIN_ENDS:
            with self._sampler.paused(Activity("capture")), suppress(OSError):  # there is no memory for a fork
                open_files.flush_all()
                tracer.fork(self._tracing)

    def _after_exit_handlers(self) -> None:
        recorder = self._recorder
        if os.getpid() == self._process:
            self._sampler.stop()
            self._watch.end()
            open_files.flush_all()
            if recorder:
                recorder.recording.source_files = files_used.source_files()
                recorder.recording.written = files_used.written_files(
                    self._instructions.folder, self._instructions.store
                )
                with suppress(OSError):  # xlamin has gone, and the folder with it
                    recorder.close()
                if recorder.clock.has_unfinished_call:
                    _exit_without_xla()
        for handler in self._jax_exit_handlers:
            handler()


def _exit_without_xla() -> None:
    """Ends the process while a call still runs, for which JAX's own exit would wait for ever."""
    if (namespace := vars(sys.modules["__main__"])) is not globals():
        namespace.clear()  # so that what the script has left open is closed, as at Python's exit
    gc.collect()
    os._exit(0)


def _report_deaths_of_threads(recorder: "Recorder") -> None:
    original = threading.excepthook

    def excepthook(death: threading.ExceptHookArgs) -> None:
        if death.exc_type not in (SystemExit, Stopped):
            error = f"{death.exc_type.__name__}: {death.exc_value}".splitlines()[0][:200]
            recorder.miss(f"A thread ended with {error}, so what it does later was not seen. Fix that first.")
        original(death)

    threading.excepthook = excepthook


def main() -> None:
    instructions, descriptors = msgspec.json.decode(sys.argv[1], type=Instructions), [*map(int, sys.argv[2:])]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash of XLA's would leave the user's data in a core file
    _Run(instructions, *map(Connection, descriptors)).run()


if __name__ == "__main__":
    main()
