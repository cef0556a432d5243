"""Measures the judge of `compare` on seeded edits to twenty programs: wrong ones, and ones that are known to be equal.

python benchmarks/mutation.py [--seed N] [PROGRAM ...]

A wrong edit counts only if plain JAX, in float64 and without our code, shows it to change a value or a gradient.
"""

import argparse
import ast
import copy
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import xlamin

PROGRAMS = ast.parse(Path(__file__).with_name("mutated_programs.py").read_text())
EQUAL_EDITS = 5  # of each program
Edit = Callable[[ast.AST], str | None]  # gives the text in place of an expression, if it applies there


def binary(operators: type | tuple[type, ...], form: str, right: Callable[[ast.expr], bool] = bool) -> Edit:
    def edit(node: ast.AST) -> str | None:
        if isinstance(node, ast.BinOp) and isinstance(node.op, operators) and right(node.right):
            return form.format(a=f"({ast.unparse(node.left)})", b=f"({ast.unparse(node.right)})")
        return None

    return edit


def of_call(name: str, form: str) -> Edit:
    def edit(node: ast.AST) -> str | None:
        if isinstance(node, ast.Call) and ast.unparse(node.func) == name:
            return form.format(a=f"({ast.unparse(node.args[0])})", rest=", ".join(map(ast.unparse, node.keywords)))
        return None

    return edit


def other_axis(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call) and any(each.arg == "axis" for each in node.keywords):
        node = copy.deepcopy(node)
        (axis,) = (each for each in node.keywords if each.arg == "axis")
        axis.value = ast.Constant(int(not axis.value.value))
        return ast.unparse(node)
    return None


def around(form: str) -> Edit:
    return lambda node: form.format(ast.unparse(node)) if isinstance(node, ast.BinOp) else None


WRONG: dict[str, Edit] = {
    "a sign": lambda node: binary(ast.Add, "{a} - {b}")(node) or binary(ast.Sub, "{a} + {b}")(node),
    "an axis": other_axis,
    "a dropped term": binary((ast.Add, ast.Sub), "{a}"),
    "a stop_gradient": around("lax.stop_gradient({})"),
    "a narrower dtype": around("jnp.asarray({}).astype('bfloat16').astype(x.dtype)"),
}
EQUAL: list[Edit] = [
    binary(ast.Add, "{b} + {a}"),
    binary(ast.Sub, "-({b} - {a})"),
    binary(ast.Mult, "({a} / 3.0) * ({b} * 3.0)"),
    binary(ast.Div, "{a} * (1 / {b})"),
    binary(ast.Pow, "{a} * {a}", lambda right: getattr(right, "value", None) == 2),
    binary(ast.MatMult, "({b}.T @ {a}.T).T"),
    of_call("jnp.exp", "jnp.exp({a} / 2) ** 2"),
    of_call("jnp.tanh", "2 * jax.nn.sigmoid(2 * {a}) - 1"),
    of_call("jnp.sqrt", "1 / lax.rsqrt({a})"),
    of_call("jnp.log", "jnp.log2({a}) * 0.6931471805599453"),
    of_call("jnp.mean", "jnp.sum({a}, {rest}) / jnp.sum(jnp.ones_like({a}), {rest})"),
    of_call("jnp.sum", "jnp.sum({a} * 0.1, {rest}) * 10.0"),
]


def edited(program: ast.FunctionDef, edits: list[Edit], rng: random.Random) -> Iterator[str]:
    """Yields the program's source with one of these edits at one place, in seeded order."""
    places = [(k, text) for k, node in enumerate(ast.walk(program)) for edit in edits if (text := edit(node))]
    for position, text in rng.sample(places, len(places)):
        changed = copy.deepcopy(program)
        node, new = list(ast.walk(changed))[position], ast.parse(text, mode="eval").body
        node.__class__, node.__dict__ = type(new), vars(new)
        yield ast.unparse(changed)


def defined(source: str, path: Path) -> Callable:
    path.write_text(f"import jax\nimport jax.numpy as jnp\nfrom jax import lax\n{source}\n")
    exec(compile(path.read_text(), path, "exec"), names := {})
    return list(names.values())[-1]


def in_float64(function: Callable, arguments: list[np.ndarray]) -> list[np.ndarray]:
    with jax.enable_x64(True):
        total = lambda *given: sum(jnp.sin(each).sum() for each in jax.tree.leaves(function(*given)))  # noqa: E731
        both = jax.jit(lambda *given: (function(*given), jax.grad(total, (0, 1))(*given)))
        return [*map(np.asarray, jax.tree.leaves(both(*(each.astype(float) for each in arguments))))]


def is_wrong(mutant: Callable, arguments: list[np.ndarray], right: list[np.ndarray]) -> bool:
    """A change counts if float32 can hold it. A mutant that cannot be traced is nobody's edit."""
    try:
        got = in_float64(mutant, arguments)
    except (TypeError, ValueError, IndexError):
        return False
    return not all(a.shape == b.shape and np.allclose(a, b, 2e-7, 1e-10) for a, b in zip(got, right))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM")
    parser.add_argument("--seed", type=int, default=0)
    options, counts = parser.parse_args(), Counter[tuple[str, str]]()
    programs = [each for each in PROGRAMS.body if isinstance(each, ast.FunctionDef)]
    with tempfile.TemporaryDirectory() as folder:
        for program in (each for each in programs if each.name in (options.programs or [each.name])):
            rng, values = random.Random(f"{options.seed} {program.name}"), np.random.default_rng(options.seed)
            arguments = [values.normal(size=(48, 16)).astype("f4"), values.normal(0, 0.3, (16, 16)).astype("f4")]
            paths = (Path(folder, f"{program.name}_{k}.py") for k in range(10_000))
            old = defined(ast.unparse(program), next(paths))
            right, trials = in_float64(old, arguments), []
            for kind, edit in WRONG.items():
                mutants = ((source, defined(source, next(paths))) for source in edited(program, [edit], rng))
                wrong = next((each for each in mutants if is_wrong(each[1], arguments, right)), None)
                trials += [(kind, *wrong)] if wrong else []
            for source in list(edited(program, EQUAL, rng))[:EQUAL_EDITS]:
                trials.append(("equal", source, defined(source, next(paths))))
            for kind, source, new in trials:
                verdict = xlamin.compare(old, new, *arguments)
                counts[kind, verdict.results] += 1
                lines = enumerate(zip(source.splitlines(), ast.unparse(program).splitlines()), 4)
                line, (text, _) = next(each for each in lines if each[1][0] != each[1][1])
                counts[kind, "at its line"] += verdict.line == line
                if verdict.results != ("same" if kind == "equal" else "differ"):
                    print(f"{program.name}, {kind}: {text.strip()}\n{verdict}\n", flush=True)
    for kind in (*WRONG, "equal"):
        print(
            f"{kind}: "
            + ", ".join(f"{counts[kind, each]} {each}" for each in ("same", "differ", "unknown", "at its line"))
        )
    equal = sum(counts["equal", each] for each in ("same", "differ", "unknown"))
    return int(any(counts[kind, "same"] for kind in WRONG) or counts["equal", "differ"] > 0.02 * equal)


if __name__ == "__main__":
    sys.exit(main())
