"""Chooses the Python names of a script.

Code is written with placeholders, which get their names last. No user text passes unchecked.
"""

import builtins
import heapq
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Mapping

from xlamin.program.graph import Op, Var

PLACEHOLDER = re.compile(r"\b_[vf]\d+_\b")
_COPY = re.compile(r"    (_v\d+_) = (_v\d+_)")
_TEMPLATE_NAMES = (
    "jax jnp lax np os sys time timeit statistics partial Path mlir Primitive slow fast make_inputs inputs rng data "
    "stablehlo milliseconds compile_seconds run_side main carry xs observe "
    "reference differs signal subprocess run_in_child N"
)
RESERVED = frozenset([*_TEMPLATE_NAMES.split(), *keyword.kwlist, *dir(builtins)])
_STEMS = {
    "add": "total",
    "cosine": "cos",
    "sine": "sin",
    "exponential": "exp",
    "negate": "negated",
    "maximum": "larger",
    "minimum": "smaller",
    "convert": "cast",
    "reshape": "reshaped",
    "transpose": "transposed",
    "gather": "gathered",
    "scatter": "scattered",
    "sort": "ordered",
    "optimization_barrier": "stored",
    "subtract": "difference",
    "multiply": "product",
    "divide": "quotient",
    "dot_general": "dot",
    "broadcast_in_dim": "spread",
    "concatenate": "joined",
    "compare": "mask",
    "select": "chosen",
    "reduce": "reduced",
    "slice": "piece",
    "dynamic_slice": "window",
    "dynamic_update_slice": "updated",
    "scan": "state",
    "ramp": "constant",
    "nth": "own",
    "join": "joined",
    "while": "state",
    "case": "chosen",
    "sharding_constraint": "placed",
    "manual_computation": "mapped",
}


def placeholder(var: Var) -> str:
    return f"_v{var.id}_"


def identifier(text: str, default: str = "x") -> str:
    """Returns the last word of a name such as `weights['gate']`, in ASCII."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = re.findall(r"[A-Za-z][A-Za-z0-9_]*", plain)
    return words[-1][:30] if words else default


def stem(op: Op) -> str:
    """Returns what to call an op's result. A name of the user's would mislead, since the ops before it may be gone."""
    return identifier(_STEMS.get(op.kind, op.kind))


def stand_in_name(op: Op) -> str:
    """Returns a name for an input that takes the place of the op's result.

    It is the user's variable if their line assigns this very expression, and "x" otherwise.
    """
    source = op.source
    frame = next((each for each in source.stack if each.line == source.line), None) if source else None
    assignment = re.fullmatch(r"(\w+) = (.*?)(\s+#.*)?", source.text) if source else None
    if frame and assignment and len(assignment[2].encode()) == frame.end_column - frame.column:
        return identifier(assignment[1])
    return "x"


def unique(stem: str, taken: Container[str], start: int = 1) -> str:
    name, number = stem if start == 1 else f"{stem}_{start}", start
    while name in taken or name in RESERVED:
        number += 1
        name = f"{stem}_{number}"
    return name


def fill(lines: list[str], stems: Mapping[str, str], taken: set[str]) -> list[str]:
    """Names the placeholders of one top-level function.

    A statement takes over a name whose value is dead, as in a person's code. Without jit, that frees the array.
    """
    last_use = {found: number for number, line in enumerate(lines) for found in PLACEHOLDER.findall(line)}
    names: dict[str, str] = {}
    holders: dict[str, list[tuple[int, str]]] = defaultdict(list)  # by stem: a heap of last uses, with the names
    counts, taken, kept = Counter[str](), set(taken), []
    for number, line in enumerate(lines):
        copy = _COPY.fullmatch(line)
        if copy and copy[1] not in names and copy[2] in names and last_use[copy[2]] == number:
            names[copy[1]] = names[copy[2]]
            last_use[copy[2]] = len(lines)  # so that no other value takes the name
            continue
        kept.append(line)
        outermost = re.match(r"    (?!def )\S", line) and "lambda" not in line
        for found in dict.fromkeys(PLACEHOLDER.findall(line)):
            stem = stems.get(found, "x")
            if found in names:
                continue
            if stem == "_" and last_use[found] == number:
                names[found] = "_"
                continue
            alike = holders[stem]
            while alike and alike[0][0] != last_use[alike[0][1]]:
                heapq.heappop(alike)
            if outermost and alike and alike[0][0] <= number:
                names[found] = names[heapq.heappop(alike)[1]]
            else:
                counts[stem] += 1
                names[found] = unique(stem, taken, counts[stem])
                taken.add(names[found])
            last_use[found] = max(last_use[found], number + 1)  # two targets of one line never share a name
            heapq.heappush(alike, (last_use[found], found))
    return [PLACEHOLDER.sub(lambda match: names[match[0]], line) for line in kept]
