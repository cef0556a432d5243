"""Stores a lowered module as a Program, and describes it as a Variant."""

from collections.abc import Sequence
from typing import Any

from xlamin import compat, storage
from xlamin.capture.libraries import main_library_call
from xlamin.capture.recording import CaptureFolder, Variant
from xlamin.capture.settings import read_settings
from xlamin.capture.stacks import callers
from xlamin.errors import ComputesNothing
from xlamin.program.callbacks import cut_callbacks
from xlamin.program.comparison import Options
from xlamin.program.parse import count_ops, parse
from xlamin.program.promises import with_true_promises
from xlamin.program.sharding.ops import device_count
from xlamin.program.size import fingerprint

LOWER_FOR = "XLAMIN_LOWER_FOR"  # a variable that names a platform other than the one that the script runs on


def store_variant(
    folder: CaptureFolder,
    module: Any,
    arguments: Sequence[Any] | None,
    options: Options,
    on: Sequence[Any] = (),
    *,
    keeps_outputs: bool = False,
) -> Variant:
    ops, notes = count_ops(module), []
    program, cut = cut_callbacks(parse(module, folder.store, arguments, keeps_outputs=keeps_outputs))
    program = with_true_promises(program)
    if cut:
        notes.append(f"{', '.join(cut)} cannot run outside your process; seeded inputs stand in for the results.")
    if not program.outputs:
        raise ComputesNothing(" ".join([*notes, "It computes nothing that XLA could be blamed for."]))
    file = f"program-{fingerprint(program)}.json"
    storage.write_json(folder.path / file, program)
    setup, left_behind = read_settings(module, program, options, on)
    library_call = main_library_call(program)
    return Variant(
        file,
        setup,
        ops,
        devices=device_count(program),
        notes=notes + left_behind,
        library_call=library_call,
        callers=[place.frame for place in callers() if place.is_users],
        has_callbacks="callback" in compat.outline(module),
    )
