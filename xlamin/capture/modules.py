"""Records the modules of StableHLO and HLO files, and of `--xla_dump_to` folders."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from jax.extend.mlir import deserialize_portable_artifact

from xlamin import compat, limits
from xlamin.capture import ir_files
from xlamin.capture.recording import CaptureFolder, Function, Recording
from xlamin.capture.variants import store_variant
from xlamin.errors import ComputesNothing, XlaminError
from xlamin.program.parse import load_module

_ELIDED = "Its large constants are elided, so made-up values stand in. Dump with --xla_dump_large_constants=true."
_NO_MODULE = "It holds no StableHLO or HLO module. Give a whole one, as `jax.jit(f).lower(x).as_text()` prints it."


def record_modules(path: Path, folder: CaptureFolder, recording: Recording) -> None:
    files = sorted(path.glob("*before_optimizations.txt")) if path.is_dir() else [path]
    if not files:
        raise XlaminError(f"{path} holds no *before_optimizations.txt. Give a folder written by --xla_dump_to.")
    files.sort(key=lambda each: -each.stat().st_size)
    if unread := len(files[limits.FUNCTIONS :]):
        recording.missed.append(f"The {unread} smallest modules were not read. Give them in a folder of their own.")
    failures, empty = [], []
    for file in files[: limits.FUNCTIONS]:
        for load, notes in _modules(file):
            try:
                recording.functions.append(_function(load(), notes, folder))
            except ComputesNothing as error:
                empty.append(f"{file}: {error}")
            except XlaminError as error:
                failures.append(f"{file}: {error}")
            except Exception as error:
                failures.append(f"{file}: xlamin failed to read it ({error!r:.200}). Please report that to xlamin.")
    if not recording.functions:
        raise XlaminError([*failures, *empty, f"{path}: {_NO_MODULE}"][0])
    recording.missed += (f"Skipped a module in {failure}" for failure in failures)


def _modules(file: Path) -> Iterator[tuple[Callable[[], Any], list[str]]]:
    """Yields, for each module of the file, a function that loads it, and any warnings."""
    limits.refuse_over(file.stat().st_size, limits.MODULE_BYTES, "bytes in a module", "Pass large arrays as arguments.")
    if bytecode := ir_files.bytecode_in(file.read_bytes()):
        yield partial(_from_bytecode, bytecode), []
        return
    for text in ir_files.texts_in(file.read_text(encoding="utf-8-sig", errors="replace")):
        is_hlo = text.lstrip().startswith("HloModule")
        yield partial(_from_hlo if is_hlo else load_module, text), [_ELIDED] if "constant({...})" in text else []


def _from_hlo(text: str) -> Any:
    try:
        return load_module(compat.hlo_to_stablehlo(text))
    except (RuntimeError, ValueError, TypeError) as error:
        raise XlaminError(f"This is not valid HLO ({_brief(error)}). Give a module from before optimisation.") from None


def _from_bytecode(bytecode: bytes) -> Any:
    try:
        with compat.mlir_context():
            if not ir_files.is_portable(bytecode):
                return compat.ir.Module.parse(bytecode)
            module = deserialize_portable_artifact(bytecode)
    except (compat.ir.MLIRError, RuntimeError, ValueError) as error:
        raise XlaminError(
            f"This MLIR bytecode is damaged, or from another release of jaxlib ({_brief(error)}). "
            "Run xlamin beside the jax that wrote it, or give the module as text."
        ) from None
    return load_module(module) if isinstance(module, str) else module  # older releases give text


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _function(module: Any, notes: list[str], folder: CaptureFolder) -> Function:
    variant = store_variant(folder, module, None, {})
    variant.notes += notes
    attributes = module.operation.attributes
    name = attributes["sym_name"].value_bytes.decode(errors="replace") if "sym_name" in attributes else ""
    return Function(name.removeprefix("jit_") or "main", None, variants=[variant])
