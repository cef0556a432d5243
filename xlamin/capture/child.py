"""The process in which the user's code runs. It leaves importing jax to that code, which may set variables first."""

import atexit
import importlib.util
import os
import runpy
import sys
import threading
import time
import traceback
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import msgspec

from xlamin.capture.notebook import run_notebook
from xlamin.capture.substitutes import Substitutes
from xlamin.capture.target import Target
from xlamin.errors import XlaminError

if TYPE_CHECKING:
    from xlamin.capture.recorder import Recorder

_WATCH_SECONDS = 0.25


class AfterJaxImport:
    def __init__(self, action: Callable[[], object]) -> None:
        self.action = action

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "jax":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # the script may only be asking whether jax is there
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            sys.meta_path.remove(self)
            execute(module)
            self.action()

        spec.loader.exec_module = exec_module
        return spec


def run_target(target: Target) -> None:
    sys.argv = [target.name, *target.arguments]
    sys.path.insert(0, os.getcwd() if target.kind == "module" else str(Path(target.name).resolve().parent))
    (substitutes := Substitutes(target.substitutes)).install()
    if target.kind == "module":
        runpy.run_module(target.name, run_name="__main__", alter_sys=True)
    elif target.kind == "script":
        path = os.path.abspath(target.name)  # as Python gives `__file__`
        sys.modules["__main__"] = main = ModuleType("__main__")
        main.__file__, main.__loader__ = path, SourceFileLoader("__main__", path)
        exec(compile(substitutes.content_of(path).read_bytes(), path, "exec"), vars(main))
    else:
        run_notebook(Path(target.name), substitutes.content_of(target.name))


def _users_traceback(error: BaseException) -> str:
    described = traceback.TracebackException.from_exception(error)
    ours = (f"{Path(__file__).parents[1]}/", "<frozen")
    described.stack[:] = [frame for frame in described.stack if not frame.filename.startswith(ours)]
    return "".join(described.format(chain=False)).rstrip()


def _watch(recorder: "Recorder") -> None:
    """Keeps the recording on disk fresh, and ends the script when there is no more to wait for."""
    recording, clock = recorder.recording, recorder.clock
    while True:
        time.sleep(_WATCH_SECONDS)
        with recorder.lock:
            if overdue := clock.overdue:
                recording.stopped = overdue
                recorder.miss(
                    f"The script was stopped, as {overdue}, so what it does later was not seen. "
                    "Raise --capture-seconds."
                )
            elif clock.only_repeats:
                recording.stopped = "it only repeated calls that were already seen"
            recorder.flush()
            if recording.stopped or recording.error:
                os._exit(0)


def _report_deaths_of_threads(recorder: "Recorder") -> None:
    original = threading.excepthook

    def excepthook(death: threading.ExceptHookArgs) -> None:
        if death.exc_type is not SystemExit:
            error = f"{death.exc_type.__name__}: {death.exc_value}".splitlines()[0][:200]
            recorder.miss(f"A thread ended with {error}, so what it does later was not seen. Fix that first.")
        original(death)

    threading.excepthook = excepthook


def main() -> None:
    target, folder, seconds = msgspec.json.decode(sys.argv[1], type=Target), Path(sys.argv[2]), float(sys.argv[3])
    recorders: list[Recorder] = []

    def start_recording() -> None:
        from xlamin.capture.clock import Clock
        from xlamin.capture.recorder import Recorder
        from xlamin.capture.recording import CaptureFolder, Recording

        recorders.append(recorder := Recorder(CaptureFolder(folder), Recording(), Clock(seconds)))
        recorder.install()
        _report_deaths_of_threads(recorder)
        atexit.register(recorder.flush)  # the script's threads may outlast its last line
        if target.kind != "ir":
            threading.Thread(target=_watch, args=[recorder], daemon=True).start()

    sys.meta_path.insert(0, AfterJaxImport(start_recording))
    failure: BaseException | None = None
    try:
        if target.kind == "ir":
            importlib.import_module("jax")
            from xlamin.capture.modules import record_modules

            record_modules(Path(target.name), recorders[0].folder, recorders[0].recording)
        else:
            run_target(target)
    except BaseException as error:
        failure = error
    importlib.import_module("jax")
    if not recorders:  # the hooks did not fit this jax, which is no fault of the script's
        raise SystemExit(f"xlamin cannot capture with this jax ({failure!r}). Upgrade xlamin.")
    recording = recorders[0].recording
    if isinstance(failure, XlaminError):
        recording.error = str(failure)
    elif failure and not isinstance(failure, SystemExit):
        recording.traceback = _users_traceback(failure)
    recorders[0].flush()
    if isinstance(failure, SystemExit):
        raise failure


if __name__ == "__main__":
    main()
