"""Writes a Comparison as repro.py."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from xlamin import storage
from xlamin.lift import code, names
from xlamin.lift.functions import define_function, parameters
from xlamin.lift.inputs import InputWriter
from xlamin.lift.reference import lift_reference
from xlamin.lift.rules import new_module
from xlamin.lift.rules.sharding import context_mesh, named_sharding
from xlamin.lift.target import shape_on_target
from xlamin.lift.writer import Module
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.graph import Program, variables
from xlamin.program.sharding.ops import device_count
from xlamin.program.size import is_too_large
from xlamin.program.tolerance import tolerances
from xlamin.program.values import ValueStore

_MAPPED_AT_FIRST_BYTES = 128 << 10  # glibc maps such a block afresh, until a larger one has been freed
_IMPORTS = {
    "os.": "import os",
    "signal.": "import signal",
    "statistics.": "import statistics",
    "subprocess.": "import subprocess",
    "sys.": "import sys",
    "time.": "import time",
    "partial(": "from functools import partial",
    "Path(": "from pathlib import Path",
}
_JAX_IMPORTS = {
    "jax.": "import jax",
    "jnp.": "import jax.numpy as jnp",
    "np.": "import numpy as np",
    "lax.": "from jax import lax",
    "topologies.": "from jax.experimental import topologies",
    "Primitive(": "from jax.extend.core import Primitive",
    "mlir.": "from jax.interpreters import mlir",
}


@dataclass(frozen=True)
class Wording:
    """Holds the script's words. `symptom` picks its main; `baseline` is one line of our own text."""

    symptom: str
    baseline: str = "the baseline"
    function: str = "f"
    seen: object = None  # the original's observation, for a script that must recognise it


@dataclass(frozen=True)
class Repro:
    source: str
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    version: str | None = None  # of the jax that runs `fast`, if another
    folder: Path | None = None  # where its inputs.npz lies, if it is on disk
    comparison: Comparison | None = None  # a stored script comes without one

    @property
    def simulated_devices(self) -> int:
        """Returns how many CPU devices the script sets.

        A process that has run one script cannot run another that sets a different count.
        """
        setting = re.search(r'^jax.config.update\("jax_num_cpu_devices", (\d+)\)', self.source, re.MULTILINE)
        return int(setting[1]) if setting else 1

    def write(self, folder: Path) -> None:
        if self.arrays:  # not compressed, which would slow each checkpoint
            with storage.replacing(folder / "inputs.npz") as file:
                np.savez(file, **self.arrays)  # type: ignore[arg-type]
        storage.write_text(folder / "repro.py", self.source)
        if not self.arrays:
            (folder / "inputs.npz").unlink(missing_ok=True)


def lift(
    comparison: Comparison,
    setup: Setup,
    store: ValueStore,
    wording: Wording | None,
    *,
    in_place: bool = False,
    scoped: bool = False,
) -> Repro:
    """Returns the script that runs both sides of the comparison.

    Without `wording`, it has no main. With `in_place`, it reads the user's data from the store on this machine.
    """
    module = new_module(x64=setup.x64, portable=comparison.way == "elsewhere" or bool(setup.first_bad), scoped=scoped)
    module.for_target = bool(setup.target)
    name = names.identifier(wording.function if wording else "", "f").lower()  # capitals are for the constants
    program, other = comparison.program, comparison.other
    inputs = InputWriter(program.inputs, store, in_place=in_place)
    module.data = None if in_place else inputs
    suspect = define_function(module, name, program, "jit" if other else comparison.way)
    differs = other and (other.ops, other.outputs) != (program.ops, program.outputs)
    baseline = define_function(module, f"{name}_other_way", other, comparison.way) if other and differs else suspect
    # Jit repeats unsharded work on every device. Simulated ones share cores, so a baseline that did it once would win.
    needs_mesh = comparison.way in ("eager", "staged", "host") and not setup.uses_accelerator
    sides = {
        "mesh": context_mesh(other or program, module) if needs_mesh else None,
        "way": comparison.way,
        "suspect": suspect,
        "baseline": baseline,
        "options": setup.options_with(comparison.options),
        "donated": _donated(program, bound=True),
        "baseline_donated": _donated(other or program, bound=comparison.way != "arguments"),
    }
    reference = partial(lift_reference, comparison, module.helpers, module.data)
    for_mismatch = {"lift_reference": reference, "tolerances": partial(tolerances, program, setup.backend)}
    is_timed = setup.backend == "cpu" and (wording is None or wording.symptom == "run")
    values = {"sides": sides, "needs_steady_heap": is_timed and _has_many_buffers(comparison)}
    source = _render(module, program, setup, inputs, wording=wording, **values, **for_mismatch)
    return Repro(source, inputs.arrays, comparison.version, comparison=comparison)


def _has_many_buffers(comparison: Comparison) -> bool:
    """Returns whether the baseline allocates so much that its time in a new process depends on the heap's history."""
    is_large = any(var.type.bytes >= _MAPPED_AT_FIRST_BYTES for var in variables(comparison.program))
    return comparison.way in ("eager", "staged") and is_large and is_too_large(comparison.program)


def _donated(program: Program, *, bound: bool) -> tuple[int, ...]:
    """Returns the positions of the donated arguments. With `bound`, the captured arrays do not count as arguments."""
    arguments = [each for each in parameters(program) if not (bound and each.captured)]
    return tuple(position for position, each in enumerate(arguments) if each.donated)


def preamble(module: Module, program: Program, setup: Setup, store: ValueStore) -> str:
    """Returns a script with only the helpers, the captured arrays (as the list CAPTURED) and make_inputs."""
    inputs = InputWriter(program.inputs, store, in_place=True)
    return _render(module, program, setup, inputs, wording=None, sides=None, needs_steady_heap=False)


def _render(module: Module, program: Program, setup: Setup, inputs: InputWriter, **values: object) -> str:
    captured: dict[str, str] = {}
    arguments = []
    for each in parameters(program):
        if each.captured:
            taken = {*captured, *inputs.shapes.values(), *module.helpers, "DATA", "CAPTURED", "TOLERANCES"}
            captured[names.unique(names.identifier(each.name).upper(), taken)] = inputs.expression(each)
        elif module.for_target:
            arguments.append(code.wrapped(f"        {shape_on_target(each, program, module)},"))
        elif each.sharding:
            placed = code.call("jax.device_put", inputs.expression(each), named_sharding(each.sharding, module))
            arguments.append(code.wrapped(f"        {placed},"))
        else:
            arguments.append(code.wrapped(f"        {inputs.expression(each)},"))
    text = storage.render(
        "repro.py.j2",
        setup=setup,
        devices=device_count(program),
        helpers=module.helpers.values(),
        embeds=bool(module.embedded),
        uses_lapack=any("lapack" in op.attr("call_target_name") for op in module.embedded),
        shapes=inputs.shapes if captured or not module.for_target else {},
        counts=module.counts,
        has_data=bool(inputs.arrays),
        captured=captured,
        arguments=arguments,
        python=repr,
        **values,
    )
    groups = (
        "".join(f"{line}\n" for use, line in table.items() if re.search(rf"(?<![\w.]){re.escape(use)}", text))
        for table in (_IMPORTS, _JAX_IMPORTS)
    )
    head, _, rest = text.partition("# imports\n")
    return head + "\n".join(filter(None, groups)) + rest
