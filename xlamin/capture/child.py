"""The process in which the user's code runs. It leaves importing jax to that code, which may set variables first."""

import importlib.util
import linecache
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import msgspec

from xlamin.capture.notebook import read_cells
from xlamin.capture.target import Target
from xlamin.errors import XlaminError

if TYPE_CHECKING:
    from xlamin.capture.recorder import Recorder


class _AfterJaxImport:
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


def _run(target: Target) -> None:
    sys.argv = [target.name, *target.arguments]
    sys.path.insert(0, os.getcwd() if target.kind == "module" else str(Path(target.name).resolve().parent))
    if target.kind == "module":
        runpy.run_module(target.name, run_name="__main__", alter_sys=True)
    elif target.kind == "script":
        runpy.run_path(target.name, run_name="__main__")
    else:
        cells = read_cells(Path(target.name))
        os.chdir(sys.path[0])  # as Jupyter does
        sys.modules["__main__"] = main = ModuleType("__main__")
        vars(main)["display"] = print
        for name, source in cells:
            linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
            exec(compile(source, name, "exec"), vars(main))


def _users_traceback(error: BaseException) -> str:
    described = traceback.TracebackException.from_exception(error)
    ours = (f"{Path(__file__).parents[1]}/", "<frozen")
    described.stack[:] = [frame for frame in described.stack if not frame.filename.startswith(ours)]
    return "".join(described.format(chain=False)).rstrip()


def main() -> None:
    target, folder = msgspec.json.decode(sys.argv[1], type=Target), Path(sys.argv[2])
    recorders: list[Recorder] = []

    def start_recording() -> None:
        from xlamin.capture.recorder import Recorder
        from xlamin.capture.recording import CaptureFolder, Recording

        recorders.append(Recorder(CaptureFolder(folder), Recording()))
        recorders[0].install()

    sys.meta_path.insert(0, _AfterJaxImport(start_recording))
    failure: BaseException | None = None
    try:
        if target.kind == "ir":
            importlib.import_module("jax")
            from xlamin.capture.modules import record_modules

            record_modules(Path(target.name), recorders[0].folder, recorders[0].recording)
        else:
            _run(target)
    except BaseException as error:
        failure = error
    importlib.import_module("jax")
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
