"""Knows the names and numbers that JAX and XLA spell. No location points at those, since JAX hides its own frames."""

import math
import mmap
import re
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import jax
import jaxlib
from jaxlib.mlir.dialects import chlo, stablehlo

from xlamin.program.numbers import Number

_MODULES = jax.numpy, jax.lax, jax.nn, jax.random, jax.numpy.linalg
_FILES_WITH_CONSTANTS = ("nn/*.py", "random/*.py", "random.py", "prng.py", "numpy/*.py", "lax/**/*.py", "*/special.py")
_PROSE = re.compile(r'""".*?"""|#[^\n]*', re.DOTALL)  # whose examples are numbers such as people use
_NUMBER = re.compile(r"(?<![\w.])(?:0x1\.[0-9a-f]+p[-+]?\d+|0x[0-9A-Fa-f]{8,16}|\d+\.\d+(?:[eE][-+]?\d+)?)(?![\w.])")
_MATHEMATICAL = (math.pi, 2 * math.pi, math.pi / 2, 2, math.log(2), math.log(10), math.log(2 * math.pi))
_OF_UNIFORM_SAMPLES = (0x3F800000, 0x3FF << 52, 1 - 2**-24, 1 - 2**-53)  # the bits of 1.0, and the float below it


def is_jaxs_function(name: str) -> bool:
    return any(hasattr(module, name.lstrip("_")) for module in _MODULES)


@cache
def jaxs_numbers() -> list[Number]:
    """Returns the constants of JAX's activations, special functions and generators, and those of mathematics."""
    numbers = [each**power for each in _MATHEMATICAL for power in (1, -1, 0.5, -0.5)]
    numbers += _OF_UNIFORM_SAMPLES
    folder = Path(jax.__file__).parent / "_src"
    for file in (file for pattern in _FILES_WITH_CONSTANTS for file in folder.glob(pattern)):
        for text in _NUMBER.findall(_PROSE.sub("", file.read_text(encoding="utf-8"))):
            read = float.fromhex if "p" in text else partial(int, base=16) if text.startswith("0x") else float
            numbers.append(read(text))
    return numbers


@cache
def attribute_names() -> set[str]:
    """Returns the names of the attributes that StableHLO's and CHLO's ops define, with those of their operands."""
    ops = [each for dialect in (stablehlo, chlo) for each in vars(dialect).values() if hasattr(each, "OPERATION_NAME")]
    members = (member for op in ops for parent in op.__mro__ for member in vars(parent).items())
    return {name.removesuffix("_") for name, value in members if isinstance(value, property)}


@cache
def is_xlas_word(word: str) -> bool:
    """Returns whether XLA's binaries hold this word, as they do the name of each pass and each value of an option.

    XLA has no list of these, and silently accepts a pass that it does not know.
    """
    for binary in _binaries():
        with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.find(word.encode())
            while start >= 0:
                before, after = content[start - 1 : start], content[start + len(word) : start + len(word) + 1]
                if not before.isalnum() and not after.isalnum():
                    return True
                start = content.find(word.encode(), start + 1)
    return False


def _binaries() -> Iterator[Path]:
    """Gives jaxlib's largest file, which holds XLA, and that of each accelerator's plugin."""
    plugins = (each for folder in sys.path for name in ("jax_plugins/*", "libtpu") for each in Path(folder).glob(name))
    for folder in (Path(jaxlib.__file__).parent, *plugins):
        files = [file for ending in ("so", "dylib", "dll", "pyd") for file in folder.glob(f"*.{ending}")]
        if files:
            yield max(files, key=lambda file: file.stat().st_size)
