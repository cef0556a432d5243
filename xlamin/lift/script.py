"""A Comparison → repro.py."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from xlamin import storage
from xlamin.lift import code, names
from xlamin.lift.functions import define_function, parameters
from xlamin.lift.inputs import InputWriter
from xlamin.lift.rules import new_module
from xlamin.lift.writer import Module
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.graph import Program
from xlamin.program.values import ValueStore

_IMPORTS = {
    "os.": "import os",
    "statistics.": "import statistics",
    "timeit.": "import timeit",
    "partial(": "from functools import partial",
    "Path(": "from pathlib import Path",
}
_JAX_IMPORTS = {
    "jax.": "import jax",
    "jnp.": "import jax.numpy as jnp",
    "np.": "import numpy as np",
    "lax.": "from jax import lax",
    "Primitive(": "from jax.extend.core import Primitive",
    "mlir.": "from jax.interpreters import mlir",
}


@dataclass(frozen=True)
class Wording:
    """The script's words. `symptom` picks its main; `baseline` is one line of our own text."""

    symptom: str = "run"
    baseline: str = "the baseline"
    function: str = "f"


@dataclass(frozen=True)
class Repro:
    source: str
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    version: str | None = None  # of the jax that runs `fast`, if another
    folder: Path | None = None  # where its inputs.npz lies, if it was read from disk

    @classmethod
    def read(cls, folder: Path, version: str | None = None) -> "Repro":
        return cls((folder / "repro.py").read_text(encoding="utf-8-sig"), version=version, folder=folder)

    def write(self, folder: Path) -> None:
        if self.arrays:  # not compressed, which would slow each checkpoint
            with storage.replacing(folder / "inputs.npz") as file:
                np.savez(file, **self.arrays)  # type: ignore[arg-type]
        storage.write_text(folder / "repro.py", self.source)
        if not self.arrays:
            (folder / "inputs.npz").unlink(missing_ok=True)


def lift(comparison: Comparison, setup: Setup, store: ValueStore, wording: Wording, *, in_place: bool = False) -> Repro:
    """With `in_place`, the script reads the user's data from the store, and runs only on this machine."""
    module = new_module(x64=setup.x64, portable=comparison.way == "elsewhere")
    name = names.identifier(wording.function, "f").lower()  # capitals are for the constants
    suspect = define_function(module, name, comparison.program, comparison.way)
    other = comparison.other and define_function(module, f"{name}_other_way", comparison.other, "jit")
    inputs = InputWriter(comparison.program.inputs, store, in_place=in_place)
    source = _render(
        module,
        comparison.program,
        setup,
        inputs,
        wording=wording,
        way=comparison.way,
        suspect=suspect,
        other=other or suspect,
        options=setup.compiler_options | comparison.options,
    )
    return Repro(source, inputs.arrays, comparison.version)


def preamble(module: Module, program: Program, setup: Setup, store: ValueStore) -> str:
    """A script with only the helpers, the captured arrays (as the list CAPTURED) and make_inputs."""
    return _render(module, program, setup, InputWriter(program.inputs, store, in_place=True), wording=None)


def _render(module: Module, program: Program, setup: Setup, inputs: InputWriter, **values: object) -> str:
    captured: dict[str, str] = {}
    arguments = []
    for each in parameters(program):
        if each.captured:
            taken = {*captured, *inputs.shapes.values(), *module.helpers, "DATA", "CAPTURED"}
            captured[names.unique(names.identifier(each.name).upper(), taken)] = inputs.expression(each)
        else:
            arguments.append(code.wrapped(f"        {inputs.expression(each)},"))
    text = storage.render(
        "repro.py.j2",
        setup=setup,
        helpers=module.helpers.values(),
        embeds=bool(module.embedded),
        uses_lapack=any("lapack" in op.attr("call_target_name") for op in module.embedded),
        shapes=inputs.shapes,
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
