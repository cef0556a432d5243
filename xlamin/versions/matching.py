"""Pairs the functions of two runs, their programs, and the arguments of each, also after a rename or a new pytree."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from xlamin.capture.recording import Function, Variant
from xlamin.judge.joining import Placed
from xlamin.program.graph import Input, Program
from xlamin.versions.runs import Run

T = TypeVar("T")


@dataclass(eq=False)
class Form:
    """Holds one module of a function, with each call of it that was stored."""

    run: Run
    variants: list[Variant]

    @property
    def first(self) -> Variant:
        return self.variants[0]

    @property
    def calls(self) -> int:
        return sum(each.calls for each in self.variants)

    @cached_property
    def placed(self) -> Placed:
        return Placed(self.run.folder.program(self.first), self.first.positions)

    @property
    def program(self) -> Program:
        return self.placed.program

    @cached_property
    def late(self) -> dict[int, Input]:
        """Returns the arguments of its latest stored call by their places, or else those of its first."""
        latest = next((each.late for each in reversed(self.variants) if each.late), [])
        return {self.first.positions[each.var.id]: each for each in latest} or self.placed.arguments

    def other_calls(self) -> Iterator[dict[int, Input]]:
        """Yields the arguments of the calls that had a new kind of data, such as the first that was not all zeros."""
        for variant in self.variants[1:]:
            yield Placed(self.run.folder.program(variant), variant.positions).arguments


def forms_of(function: Function, run: Run) -> list[Form]:
    modules: dict[str, list[Variant]] = {}
    for variant in function.variants:
        if not variant.problem:
            modules.setdefault(variant.module, []).append(variant)
    return [Form(run, variants) for variants in modules.values()]


def matched(olds: Sequence[T], news: Sequence[T], keys: Iterable[Callable[[T], object]]) -> list[tuple[T, T]]:
    """Pairs, in their order, the items that agree in the first key, then of the rest those that agree in the next."""
    pairs: dict[int, int] = {}
    for key in keys:
        free: dict[str, list[int]] = {}
        taken = set(pairs.values())
        for k, new in enumerate(news):
            if k not in taken:
                free.setdefault(repr(key(new)), []).append(k)
        for k, old in enumerate(olds):
            if k not in pairs and (alike := free.get(repr(key(old)))):
                pairs[k] = alike.pop(0)
    return [(olds[k], news[pairs[k]]) for k in sorted(pairs)]


def functions(old: Run, new: Run) -> list[tuple[Function, Function]]:
    forms = {id(each): forms_of(each, run) for run in (old, new) for each in run.recording.functions}

    def modules(function: Function) -> object:
        return [form.first.module for form in forms[id(function)]]

    def results(function: Function) -> object:
        return [_types(each.type for each in form.program.outputs) for form in forms[id(function)][:1]]

    def signature(function: Function) -> object:
        return results(function), [_argument_types(form) for form in forms[id(function)][:1]]

    keys = (
        lambda each: (each.name, signature(each)),
        modules,
        signature,
        lambda each: each.name,
        results,
    )
    return matched(old.recording.functions, new.recording.functions, keys)


def forms(olds: Sequence[Form], news: Sequence[Form]) -> list[tuple[Form, Form]]:
    """Pairs the forms of a function in two runs: by module, then by argument types, then by result types.

    A function that each run compiled in just one form is paired whatever its types.
    """
    keys = [lambda each: each.first.module, _argument_types, lambda each: _types(v.type for v in each.program.outputs)]
    return matched(olds, news, [*keys, lambda _: None] if len(olds) == len(news) == 1 else keys)


def argument_places(old: Form, new: Form) -> dict[int, int]:
    """Maps the place of each argument after the edit to its place before. Equal data tells more than an equal name."""

    def first_data(each: tuple[Form, int]) -> object:
        given = each[0].placed.arguments[each[1]]
        return given.var.type, given.key, given.low, given.high, given.cycle

    def name(each: tuple[Form, int]) -> object:
        given = each[0].placed.arguments[each[1]]
        return given.var.type, given.name

    def late_range(each: tuple[Form, int]) -> object:
        given = each[0].late[each[1]]
        return f"{given.low:.2g} {given.high:.2g}"

    keys: list[Callable[[tuple[Form, int]], object]] = [
        lambda each: (first_data(each), name(each), each[1]),
        lambda each: (first_data(each), late_range(each)),
        lambda each: (first_data(each), name(each)),
        first_data,
        name,
        lambda each: each[0].placed.arguments[each[1]].var.type,
    ]
    olds, news = ([(form, place) for place in form.placed.arguments] for form in (old, new))
    return {after: before for (_, before), (_, after) in matched(olds, news, keys)}


def _argument_types(form: Form) -> object:
    return _types(each.var.type for each in form.placed.arguments.values())


def _types(types: Iterable[object]) -> object:
    return sorted(Counter(map(repr, types)).items())
