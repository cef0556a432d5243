"""Reads and writes types, constants and strings as MLIR spells them."""

import math
import re

import numpy as np

from xlamin.errors import XlaminError
from xlamin.program.graph import Type

_FLOAT8 = ("E3M4", "E4M3", "E4M3FN", "E4M3FNUZ", "E4M3B11FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU")
_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "f4E2M1FN": "float4_e2m1fn",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"f8{name}": f"float8_{name.lower()}" for name in _FLOAT8},
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}
TOKEN = "!stablehlo.token"


def parse_type(text: str) -> Type:
    if text == TOKEN:  # tokens only order side effects, which are cut away
        return Type((), "bool")
    match = re.fullmatch(r"tensor<((?:\d+x)*)(.+)>", text)
    if not match or match[2] not in _DTYPES:
        raise XlaminError(f"The type {text} is not supported. Give a program of arrays with static shapes.")
    return Type(tuple(int(size) for size in match[1].split("x")[:-1]), _DTYPES[match[2]])


def spell_type(type: Type) -> str:
    return f"tensor<{''.join(f'{size}x' for size in type.shape)}{_ELEMENTS[type.dtype]}>"


def parse_dense(text: str, type: Type) -> np.ndarray:
    """Returns the values of a `dense<...>` attribute. A splat comes back as a broadcast view."""
    if not text.startswith("dense<"):
        raise XlaminError("The module's constants are elided. Print it again with its constants in full.")
    body, count = text[len("dense<") : text.rindex("> : ")], math.prod(type.shape)
    if body.startswith('"0x'):
        raw = np.frombuffer(bytes.fromhex(body[3:-1]), np.uint8)
        packed = type.kind == "bool" and len(raw) < count
        flat = np.unpackbits(raw, count=count, bitorder="little").view(bool) if packed else raw.view(type.numpy)
    elif type.kind == "complex":
        part = Type((), "float32" if type.dtype == "complex64" else "float64")
        flat = _numbers(body, part).view(type.numpy)
    else:
        flat = _numbers(body, type)
    return np.broadcast_to(flat[0], type.shape) if flat.size == 1 else flat.reshape(type.shape)


def _numbers(text: str, type: Type) -> np.ndarray:
    def number(word: str) -> object:
        if word.startswith("0x"):
            return np.frombuffer(int(word, 16).to_bytes(type.numpy.itemsize, "little"), type.numpy)[0]
        return word == "true" if type.kind == "bool" else float(word) if type.kind == "float" else int(word)

    return np.array([number(word) for word in re.findall(r"[^\s,\[\]()]+", text)], type.numpy)


def spell_dense(array: np.ndarray, type: Type) -> str:
    if type.kind in ("bool", "int", "uint"):
        body = str(array.tolist()).lower() if array.size else ""
    else:
        body = f'"0x{array.astype(type.numpy).tobytes().hex().upper()}"'
    return f"dense<{body}> : {spell_type(type)}"


def spell_string(text: str) -> str:
    data = text.encode("utf-8", "replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data) + '"'


def parse_string(escaped: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if match[1] else b"\\"

    return re.sub(rb"\\([0-9A-Fa-f]{2})|\\\\", byte, escaped.encode()).decode("utf-8", "replace")
