"""Python names. Code is written with placeholders, which get their names last. No user text passes unchecked."""

import builtins
import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Mapping

from xlamin.program.graph import Op, Var

PLACEHOLDER = re.compile(r"\b_[vf]\d+_\b")
_TEMPLATE_NAMES = (
    "jax jnp lax np os sys time timeit statistics partial Path mlir Primitive slow fast make_inputs inputs rng data "
    "stablehlo milliseconds compile_seconds run_side main carry xs observe "
    "reference differs signal subprocess run_in_child"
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
    "while": "state",
    "case": "chosen",
}


def placeholder(var: Var) -> str:
    return f"_v{var.id}_"


def identifier(text: str, default: str = "x") -> str:
    """The last word of a name such as `weights['gate']`, in ASCII."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = re.findall(r"[A-Za-z][A-Za-z0-9_]*", plain)
    return words[-1][:30] if words else default


def stem(op: Op) -> str:
    """What to call an op's result. A name of the user's would mislead, since the ops before it may be gone."""
    return identifier(_STEMS.get(op.kind, op.kind))


def stand_in_name(op: Op) -> str:
    """For an input in place of an op's result: the user's variable, if their line assigns this very expression."""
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
    holders: dict[str, list[str]] = defaultdict(list)
    taken = set(taken)
    for number, line in enumerate(lines):
        outermost = re.match(r"    (?!def )\S", line) and "lambda" not in line
        new = [found for found in dict.fromkeys(PLACEHOLDER.findall(line)) if found not in names]
        names |= {found: "_" for found in new if stems.get(found) == "_" and last_use[found] == number}
        for found in (found for found in new if found not in names):
            alike = holders[stems.get(found, "x")]
            dead = next((old for old in alike if outermost and last_use[old] <= number and old not in new), None)
            if dead:
                alike.remove(dead)
            names[found] = names[dead] if dead else unique(stems.get(found, "x"), taken, len(alike) + 1)
            taken.add(names[found])
            alike.append(found)
    return [PLACEHOLDER.sub(lambda match: names[match[0]], line) for line in lines]
