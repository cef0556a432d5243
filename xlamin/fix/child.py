"""The process of a rehearsal. It leaves importing jax to the script, which may set variables first."""

import atexit
import importlib
import os
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from xlamin.capture.child import AfterJaxImport, run_target
from xlamin.fix.instructions import Instructions

if TYPE_CHECKING:
    from xlamin.fix.meter import Meter

_WATCH_SECONDS = 0.25


def _watch(meter: "Meter") -> None:
    """Ends the script where a capture would."""
    while not (meter.clock.overdue or meter.clock.only_repeats):
        time.sleep(_WATCH_SECONDS)
    meter.rehearsal.was_stopped = True
    meter.save()
    os._exit(0)


def _failure(error: BaseException | None) -> str:
    if isinstance(error, SystemExit):
        return f"exit status {error.code}" if error.code else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def main() -> None:
    instructions, index = msgspec.json.decode(sys.argv[1], type=Instructions), Path(sys.argv[2])
    meters: list[Meter] = []

    def on_death(death: threading.ExceptHookArgs) -> None:
        meters[0].rehearsal.failure = _failure(death.exc_value)

    def start_measuring() -> None:
        from xlamin.fix.meter import Meter

        meters.append(meter := Meter(instructions, index))
        meter.install()
        threading.excepthook = on_death
        atexit.register(meter.save)  # the script's threads may outlast its last line
        threading.Thread(target=_watch, args=[meter], daemon=True).start()

    sys.meta_path.insert(0, AfterJaxImport(start_measuring))
    try:
        run_target(instructions.target)
    except BaseException as error:
        importlib.import_module("jax")
        meters[0].rehearsal.failure = _failure(error)


if __name__ == "__main__":
    main()
