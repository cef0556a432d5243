"""StableHLO files, HLO text and `--xla_dump_to` folders."""

import re
from pathlib import Path

from xlamin import compat, limits
from xlamin.capture.recording import CaptureFolder, Function, Recording
from xlamin.capture.variants import store_variant
from xlamin.errors import XlaminError
from xlamin.program.parse import load_module

_ELIDED = "Its large constants are elided, so made-up values stand in. Dump with --xla_dump_large_constants=true."


def record_modules(path: Path, folder: CaptureFolder, recording: Recording) -> None:
    files = sorted(path.glob("*before_optimizations.txt")) if path.is_dir() else [path]
    if not files:
        raise XlaminError(f"{path} holds no *before_optimizations.txt. Give a folder written by --xla_dump_to.")
    for file in sorted(files, key=lambda each: -each.stat().st_size)[: limits.FUNCTIONS]:
        try:
            recording.functions.append(_function(file, folder))
        except XlaminError as error:
            if len(files) == 1:
                raise XlaminError(f"{file}: {error}") from None
            recording.notes.append(f"Skipped {file.name}: {error}")


def _function(file: Path, folder: CaptureFolder) -> Function:
    limits.refuse_over(file.stat().st_size, limits.MODULE_BYTES, "bytes in a module", "Pass large arrays as arguments.")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    hlo = re.search(r"^HloModule ([\w.-]+)", text, re.MULTILINE)
    if hlo:
        try:
            module = load_module(compat.hlo_to_stablehlo(text[hlo.start() :]))
        except (RuntimeError, ValueError, TypeError) as error:
            reason = " ".join(str(error).split())[:300]
            raise XlaminError(f"This is not valid HLO ({reason}). Give a module from before optimisation.") from None
    else:
        module = load_module(text)
    variant = store_variant(folder, module, None, {})
    variant.notes += [_ELIDED] * ("constant({...})" in text)
    named = hlo or re.search(r"^module @([\w.]+)", text, re.MULTILINE)
    return Function(named[1].removeprefix("jit_") if named else "main", None, variants=[variant])
