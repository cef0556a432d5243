"""Runs a traced function on the host, with NumPy doing each primitive that it can and XLA the others.

A dispatch through JAX takes a hundred times as long as NumPy does on a small array. So a function is traced once, and
each run is a plain loop over its steps.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal, Primitive

from xlamin.worker.runner import numpy_ops

# Takes over a marked op. From its position, the op as a function, and its operands by id, to its results.
Watcher = Callable[[int, Callable[..., Any], dict[int, Any]], Any]

_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call")
_EMBEDDED = "embedded"  # a script's primitive for an op that jax.lax cannot spell, which runs only under its jit
_BEGIN, _END = Primitive("begin"), Primitive("end")
for _marker in (_BEGIN, _END):
    _marker.multiple_results = True
    _marker.def_abstract_eval(lambda *types, **_: types)


class TooManySteps(Exception):
    """Ends a run whose while loops have used up its steps."""


def mark(position: int, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
    """Traces an op between two markers, so that a watcher can take it over in each run."""
    given = _BEGIN.bind(*operands.values(), position=position, ids=tuple(operands))
    results, structure = jax.tree.flatten(compute(*given))
    return structure.unflatten(_END.bind(*results))


class _Step(NamedTuple):
    function: Callable[..., Sequence[Any]]
    operands: list[int]  # these three are slots of the block's values
    results: list[int]
    dead: list[int]  # read for the last time


class Interpreted:
    """Holds a traced function as steps, and runs it on NumPy arrays."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.watcher: Watcher | None = None
        self.steps_left = math.inf
        self._block = _Block(self, jax.make_jaxpr(function)(*arguments))

    def __call__(self, arguments: Sequence[Any], watcher: Watcher | None = None, most_steps: float = math.inf) -> Any:
        self.watcher, self.steps_left = watcher, most_steps
        with np.errstate(all="ignore"):
            return self._block(*map(np.asarray, arguments))

    def function_for(self, equation: Any) -> Callable[..., Sequence[Any]]:
        """Returns the function from an equation's operands to its results. Calls, branches and loops are entered."""
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            called = params["jaxpr" if "jaxpr" in params else "call_jaxpr"]
            if all(each.primitive.name != _EMBEDDED for each in called.eqns):
                return _Block(self, called)
        if name == "cond":
            branches = [_Block(self, each) for each in params["branches"]]
            return lambda index, *operands: branches[int(index)](*operands)
        if name == "while":
            test, body = _Block(self, params["cond_jaxpr"]), _Block(self, params["body_jaxpr"])
            return partial(self._while, test, body, params["cond_nconsts"], params["body_nconsts"])
        if name == "scan":
            return partial(self._scan, equation, _Block(self, params["jaxpr"]))
        return numpy_ops.function_for(equation)

    def _while(self, test: "_Block", body: "_Block", for_test: int, for_body: int, *operands: Any) -> Sequence[Any]:
        test_constants, body_constants = operands[:for_test], operands[for_test : for_test + for_body]
        state: Sequence[Any] = operands[for_test + for_body :]
        while test(*test_constants, *state)[0]:
            self.steps_left -= 1 + test.size + body.size
            if self.steps_left < 0:
                raise TooManySteps
            state = body(*body_constants, *state)
        return state

    def _scan(self, equation: Any, body: "_Block", *operands: Any) -> Sequence[Any]:
        """Runs a scan. Ranks tell its carries from its stacks, as its parameters differ between releases."""

        def unstacked(outer: Sequence[Any], inner: Sequence[Any]) -> int:
            return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner))

        whole, carries = unstacked(equation.invars, body.jaxpr.invars), unstacked(equation.outvars, body.jaxpr.outvars)
        constants, arrays = operands[: whole - carries], operands[whole:]
        state: Sequence[Any] = operands[whole - carries : whole]
        stacks = [np.empty(var.aval.shape, var.aval.dtype) for var in equation.outvars[carries:]]
        for row in range(equation.params["length"])[:: -1 if equation.params["reverse"] else 1]:
            results = body(*constants, *state, *(array[row, ...] for array in arrays))
            state = results[:carries]
            for stack, value in zip(stacks, results[carries:]):
                stack[row] = value
        return [*state, *stacks]


class _Block:
    """Runs one jaxpr. Each of its values has a slot in a list, and is dropped after its last use."""

    def __init__(self, owner: Interpreted, closed: Any) -> None:
        self._owner, self.jaxpr = owner, getattr(closed, "jaxpr", closed)
        self._slots: dict[Any, int] = {}
        self._initial: list[Any] = []
        for slot, value in zip(self._slots_of(self.jaxpr.constvars), getattr(closed, "consts", ())):
            self._initial[slot] = np.asarray(value)
        self._params, self._results = self._slots_of(self.jaxpr.invars), self._slots_of(self.jaxpr.outvars)
        self._steps = list(self._grouped(iter(self.jaxpr.eqns)))
        self.size = len(self._steps)
        last_use = {slot: step for step in self._steps for slot in (*step.operands, *step.results)}
        for slot in last_use.keys() - self._results:
            last_use[slot].dead.append(slot)

    def _slots_of(self, atoms: Sequence[Any]) -> list[int]:
        slots = []
        for atom in atoms:
            is_literal = isinstance(atom, Literal)
            slots.append(len(self._initial) if is_literal else self._slots.setdefault(atom, len(self._initial)))
            if slots[-1] == len(self._initial):
                self._initial.append(np.asarray(atom.val, atom.aval.dtype) if is_literal else None)
        return slots

    def _grouped(self, equations: Iterator[Any]) -> Iterator[_Step]:
        """Yields a step for each equation, and a single one for all those of a marked op."""
        for equation in equations:
            if equation.primitive is not _BEGIN:
                function = self._owner.function_for(equation)
                yield _Step(function, self._slots_of(equation.invars), self._slots_of(equation.outvars), [])
                continue
            inner = [next(equations)]
            while inner[-1].primitive is not _END:
                inner.append(next(equations))
            yield self._marked(equation, list(self._grouped(iter(inner[:-1]))), inner[-1])

    def _marked(self, begin: Any, steps: list[_Step], end: Any) -> _Step:
        params, results = self._slots_of(begin.outvars), self._slots_of(end.invars)
        made = {*params, *(slot for step in steps for slot in step.results)}
        closed_over = list({*results, *(slot for step in steps for slot in step.operands)} - made)

        def function(*operands: Any) -> Any:
            def compute(*given: Any) -> list[Any]:
                values = dict(zip([*params, *closed_over], [*given, *operands[len(params) :]]))
                _run(steps, values)
                return [values[slot] for slot in results]

            if (watcher := self._owner.watcher) is None:
                return compute(*operands[: len(params)])
            return watcher(begin.params["position"], compute, dict(zip(begin.params["ids"], operands)))

        return _Step(function, [*self._slots_of(begin.invars), *closed_over], self._slots_of(end.outvars), [])

    def __call__(self, *operands: Any) -> list[Any]:
        values = self._initial.copy()
        for slot, value in zip(self._params, operands):
            values[slot] = value
        _run(self._steps, values)
        return [values[slot] for slot in self._results]


def _run(steps: Sequence[_Step], values: Any) -> None:
    for function, operands, results, dead in steps:
        for slot, value in zip(results, function(*[values[slot] for slot in operands])):
            values[slot] = value
        for slot in dead:
            values[slot] = None
