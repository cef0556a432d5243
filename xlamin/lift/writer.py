"""Writes ops as statements, through the rule table."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from xlamin.lift import code, names
from xlamin.lift.inputs import InputWriter
from xlamin.lift.names import PLACEHOLDER, placeholder
from xlamin.program.graph import BROADCAST, Block, Literal, Op, Value, Var, free_vars, producers, reads

# A rule gives the expression for an op, or None where its Python spelling would compute something else.
# Only a chain takes whole statements.
Written: TypeAlias = "str | list[Statement] | None"  # an expression, or statements. None if the rule does not apply
Rule = Callable[[Op, "Writer"], Written]

OP_SCOPE = "op"
_INLINE_LENGTH = 72


@dataclass
class Statement:
    """Holds one Python statement, and the lines that must come before it.

    Without targets, it is its expression alone. Without an expression, it is its prelude alone.
    """

    targets: tuple[Var, ...]
    expression: str
    prelude: list[str] = field(default_factory=list)  # the nested functions that it calls
    pattern: str = ""  # how its value unpacks, if not flat
    scope: str = ""

    def mentions(self) -> list[str]:
        return PLACEHOLDER.findall("\n".join([*self.prelude, self.expression]))

    def lines(self) -> list[str]:
        if not self.targets:
            return [*self.prelude, code.tidy(self.expression)] if self.expression else self.prelude
        pattern = self.pattern or code.packed(map(placeholder, self.targets))
        if self.scope:  # nobody reads this form, and tidying would take most of the time
            return [*self.prelude, f'with jax.named_scope("{self.scope}"): {pattern} = {self.expression}']
        return [*self.prelude, f"{code.bare(pattern)} = {code.tidy(self.expression)}"]


class Module:
    """Holds what the functions of one script share: top-level helpers, and what to call each placeholder."""

    def __init__(
        self, rules: Mapping[str, Rule], fallback: Rule, *, x64: bool, portable: bool = False, scoped: bool = False
    ) -> None:
        self.rules, self.fallback = rules, fallback
        self.default_int = "int64" if x64 else "int32"
        self.portable = portable  # must run on old releases of jax too
        self.scoped = scoped  # each op in a name scope of its own, so that kernels lead back to ops
        self.data: InputWriter | None = None  # takes what is private, for a script that may be posted
        self.for_target = False  # it is compiled for GPUs that are not there
        self.helpers: dict[str, str] = {}
        self.stems: dict[str, str] = {}
        self.embedded: list[Op] = []
        self.counts: dict[str, str] = {}  # the line that sets each constant which counts repeats
        self.repeats: dict[int, str] = {}  # each chain's count, in terms of those constants
        self.indices: list[str] = []  # of the chains that are being written, innermost last
        self.lists: set[Value] = set()  # what chains collect: Python lists, until they are used as arrays
        self._known: dict[str, str] = {}
        self._functions = itertools.count()

    def define(self, stem: str, key: str | None, text: Callable[[str], str]) -> str:
        """Defines a top-level helper, and returns its name. Helpers with the same key are defined once."""
        if key in self._known:
            return self._known[key]
        name = names.unique(stem, self.helpers)
        self.helpers[name] = ""
        self.helpers[name] = text(name)
        if key is not None:
            self._known[key] = name
        return name

    def function(
        self, stem: str, params: Iterable[str], body: list[str], decorator: str = "", share: bool = True
    ) -> str:
        signature, order = ", ".join(params), dict[str, int]()
        key = PLACEHOLDER.sub(
            lambda m: f"#{order.setdefault(m[0], len(order))}", "\n".join([decorator, signature, *body])
        )

        def text(name: str) -> str:
            lines = names.fill(
                [f"def {name}({signature}):", *indented(body)], self.stems, {*self.helpers, *self.counts}
            )
            return "\n".join(filter(None, [decorator, *map(code.wrapped, lines)]))

        return self.define(stem, key if share else None, text)

    def nested_name(self, stem: str) -> str:
        name = f"_f{next(self._functions)}_"
        self.stems[name] = stem
        return name


class Writer:
    """Writes one run of ops. A rule may look through the ops that feed it, and those then go unwritten."""

    def __init__(self, module: Module, ops: Sequence[Op], results: Sequence[Value]) -> None:
        self.module, self.ops, self.results = module, ops, results
        self._made = producers(ops)
        self._uses = Counter([*(var for op in ops for var in set(reads(op))), *results])
        self.prelude: list[str] = []
        self.pattern = ""
        module.lists.difference_update(self._made)
        module.lists.update(var for op in ops if op.is_chain for var in op.results[op.carries :])

    def statements(self) -> list[Statement]:
        needed = {placeholder(value) for value in self.results if isinstance(value, Var)}
        written: list[Statement] = []
        for op in reversed(self.ops):
            if needed.isdisjoint(map(placeholder, op.results)):
                continue
            self.prelude, self.pattern = [], ""
            rule = None if op.attr("result_accuracy") else self.module.rules.get(op.name)
            expression = (rule and rule(op, self)) or self.module.fallback(op, self)
            assert expression
            if isinstance(expression, list):
                written += reversed(expression)
                needed.update(name for statement in expression for name in statement.mentions())
                continue
            for result in op.results:
                self.module.stems[placeholder(result)] = names.stem(op) if self.is_used(result) else "_"
            scope = f"{OP_SCOPE}{op.id}" if self.module.scoped else ""
            written.append(Statement(op.results, expression, self.prelude, self.pattern, scope))
            needed.update(written[-1].mentions())
        return written[::-1]

    def ref(self, value: Value) -> str:
        if value in self.module.lists and isinstance(value, Var):
            return f"jnp.stack({placeholder(value)})"
        if isinstance(value, Literal) and value.private and (data := self.module.data):
            return self.module.define("CONSTANT", repr(value), lambda name: f"{name} = {data.scalar(name, value)}")
        return code.typed(value) if isinstance(value, Literal) else placeholder(value)

    def refs(self, values: Iterable[Value]) -> list[str]:
        return [self.ref(value) for value in values]

    def weak(self, value: Value) -> str:
        """Returns a literal as a bare Python number where it can, for use beside an array that fixes the dtype."""
        if not isinstance(value, Literal) or value.private:
            return self.ref(value)
        fits = value.type.kind not in ("int", "uint") or abs(value.number) < 2**31
        return f"({code.number(value.number)})" if fits else self.ref(value)

    def is_used(self, value: Value) -> bool:
        return self._uses[value] > 0

    def feeder(self, value: Value, kind: str) -> Op | None:
        """Returns the op of this kind that makes `value`, if nothing else needs that value."""
        op = self._made.get(value)
        return op if op and op.kind == kind and self._uses[value] == 1 else None

    def unbroadcast(self, values: Sequence[Value], *, scalars_only: bool = False) -> list[Value]:
        """Returns the operands of an elementwise op, without the broadcasts that NumPy's rules imply."""

        def source(value: Value) -> Value:
            while (op := self.feeder(value, "broadcast_in_dim")) and op.name == BROADCAST:
                rank, dims = len(op.type.shape), op.ints("broadcast_dimensions")
                if dims != tuple(range(rank - len(dims), rank)) or (scalars_only and dims):
                    break
                value = op.operands[0]
            return value

        sources = [source(value) for value in values]
        if np.broadcast_shapes(*(value.type.shape for value in sources)) != values[-1].type.shape:
            sources[-1] = values[-1]
        return sources

    def nested(self, stem: str, params: str, unpack: Sequence[str], block: Block, result: str) -> str:
        """Writes the block as a function that may close over this one's variables, and returns its name or a lambda.

        `result` is the text that names the block's results.
        """
        body = [*unpack, *function_body(Writer(self.module, block.ops, block.results).statements(), result)]
        if len(body) == 1 and len(body[0]) < _INLINE_LENGTH - 20:
            return f"(lambda {params}: ({body[0].removeprefix('return ')}))"
        name = self.module.nested_name(stem)
        self.prelude += [f"def {name}({params}):", *indented(body)]
        return name

    def combiner(self, block: Block) -> str:
        """Writes the scalar function of a variadic or unusual reduction, and returns its name or a lambda."""
        half, result = len(block.params) // 2, code.packed(self.refs(block.results))
        sides = [block.params[0], block.params[half]]
        first, second = (code.packed(self.refs(side)) for side in (block.params[:half], block.params[half:]))
        unpack = []
        if half > 1:
            unpack = [f"{code.bare(first)} = {self.ref(sides[0])}", f"{code.bare(second)} = {self.ref(sides[1])}"]
        if free_vars(block):
            return self.nested("combine", ", ".join(self.refs(sides)), unpack, block, result)
        body = function_body(Writer(self.module, block.ops, block.results).statements(), result)
        return self.module.function("combine", self.refs(sides), [*unpack, *body])  # a closure would compile each call


def function_body(statements: Sequence[Statement], result: str) -> list[str]:
    final = Statement((), result)
    kept = inlined([*statements, final])[:-1]
    return [
        *(line for statement in kept for line in statement.lines()),
        f"return {code.bare(code.tidy(final.expression))}",
    ]


def inlined(statements: Sequence[Statement]) -> list[Statement]:
    """Returns the statements with each short value that is used once written where it is used."""
    uses = Counter(name for statement in statements for name in statement.mentions())
    pending: dict[str, Statement] = {}
    gone = set()
    for statement in statements:
        variables = PLACEHOLDER.findall(statement.expression)
        has_room = "lambda" not in statement.expression and sum(map(len, variables)) <= _INLINE_LENGTH
        for name in variables:
            if has_room and name in pending:
                longer = statement.expression.replace(name, f"({pending[name].expression})")
                if len(code.tidy(longer)) <= _INLINE_LENGTH or statement.expression == name:
                    statement.expression = longer
                    gone.add(id(pending[name]))
        simple = len(statement.targets) == 1 and not (statement.prelude or statement.pattern or statement.scope)
        if simple and uses[placeholder(statement.targets[0])] == 1:
            pending[placeholder(statement.targets[0])] = statement
    return [statement for statement in statements if id(statement) not in gone]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
