"""Contracts a chain of products in its cheapest order. XLA keeps the order that the user wrote."""

import string
from collections.abc import Iterator
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array

from xlamin import policy
from xlamin.baselines.actions.axes import separable_axes
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.hot import lines_of
from xlamin.baselines.respellings.base import Call, with_replacements
from xlamin.program import attributes
from xlamin.program.comparison import Comparison
from xlamin.program.cost import multiply_adds
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Value, producers, walk

_MOST_PRODUCTS = 7  # the search for the best order grows exponentially with them


def in_one_einsum(*factors: Array, subscripts: str) -> Array:
    """The product of the factors, in the order that takes the least work."""
    return jnp.einsum(subscripts, *factors)


class Reordered(Baseline):
    """Replaces each of some chains of products by one einsum. `at` holds the id of the last product of each chain."""

    name = "reordered"
    finds = ("run",)
    least_ratios = {"run": policy.RESPELLED_RATIO}
    phrase = "with its products in another order"
    is_offered = False
    is_narrow = True
    is_xlas_matter = False
    spares_work = True

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        wasteful = [chain for chain in _chains(program) if chain.saving >= policy.WORTH_REPORTING]
        within_others = {op.id for chain in wasteful for op in chain.products[1:]}
        longest = [chain for chain in wasteful if chain.last.id not in within_others]
        ids = {op.id for chain in longest for op in (*chain.products, *chain.transposes)}
        share = sum(kernel.share for kernel in clues.kernels if ids.intersection(kernel.ops))
        if longest and (share >= policy.HOT_SHARE or not clues.kernels):
            yield Reordered(at=tuple(chain.last.id for chain in longest))

    def chains(self, program: Program) -> list["Chain"]:
        return [chain for chain in _chains(program) if chain.last.id in self.at]

    def apply(self, program: Program) -> Comparison | None:
        return with_replacements(program, ((chain.last, chain.call) for chain in self.chains(program)))

    def places(self, program: Program) -> tuple[str, ...]:
        return lines_of(op for chain in self.chains(program) for op in reversed(chain.products))


@dataclass
class Chain:
    """Holds a product, with the products that give its operands, as one einsum."""

    products: list[Op] = field(default_factory=list)  # from the last backwards
    transposes: list[Op] = field(default_factory=list)
    factors: list[tuple[Value, str]] = field(default_factory=list)  # each with a letter for each of its axes

    @property
    def last(self) -> Op:
        return self.products[0]

    @property
    def flops(self) -> float:
        """Returns the arithmetic that the user's order takes."""
        return 2 * sum(map(multiply_adds, self.products))

    @property
    def subscripts(self) -> str:
        result = string.ascii_letters[: len(self.last.type.shape)]
        return f"{','.join(letters for _, letters in self.factors)}->{result}"

    @property
    def call(self) -> Call:
        factors = tuple(value for value, _ in self.factors)
        return Call(in_one_einsum, factors, self.last.results, {"subscripts": self.subscripts})

    @property
    def saving(self) -> float:
        """Returns how many times as much arithmetic the user's order takes as the best one."""
        arrays = (jax.ShapeDtypeStruct(value.type.shape, "float32") for value, _ in self.factors)
        return self.flops / max(1, int(jnp.einsum_path(self.subscripts, *arrays)[1].opt_cost))


def _chains(program: Program) -> Iterator[Chain]:
    made = producers(walk(program.ops))
    for op in filter(_is_plain_product, walk(program.ops, CONTROL_FLOW)):
        if len((chain := _chain_ending_at(op, made)).products) > 1:
            yield chain


def _is_plain_product(op: Op) -> bool:
    """Returns whether the op is a product that may be regrouped: it has one wide dtype, and the default precision.

    A narrow type rounds between the products, and a precision is the user's wish for that very product.
    """
    is_wide = op.type.dtype in ("float32", "float64", "complex64", "complex128")
    if op.kind != "dot_general" or not is_wide or op.attr("algorithm"):
        return False
    is_uniform = all(value.type.dtype == op.type.dtype and 0 not in value.type.shape for value in op.operands)
    return is_uniform and set(attributes.enums(op.attr("precision_config"))) <= {"DEFAULT"}


def _chain_ending_at(last: Op, made: dict[Value, Op]) -> Chain:
    chain, unused = Chain(), list(reversed(string.ascii_letters))

    def take_in(value: Value, letters: str) -> None:
        maker = made.get(value)
        is_link = maker and (maker.kind == "transpose" or _is_plain_product(maker))
        has_room = len(chain.products) < _MOST_PRODUCTS
        if not (maker and is_link and has_room and len(maker.operands[0].type.shape) <= len(unused)):
            chain.factors.append((value, letters))
            return
        of_operands = [[""] * len(each.type.shape) for each in maker.operands]
        for axis in separable_axes(maker):
            letter = unused.pop() if axis.result is None else letters[axis.result]
            for position, along in axis.operands.items():
                of_operands[position][along] = letter
        (chain.transposes if maker.kind == "transpose" else chain.products).append(maker)
        for operand, own in zip(maker.operands, of_operands):
            take_in(operand, "".join(own))

    take_in(last.results[0], "".join(unused.pop() for _ in last.type.shape))
    return chain
