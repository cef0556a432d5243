"""Notes which arguments outlive the statement that passes them, and so could not have been donated in this run."""

import weakref
from collections import Counter
from functools import partial
from typing import Any

import jax

from xlamin.capture.calls import Call
from xlamin.capture.recording import Holder
from xlamin.capture.signatures import owners
from xlamin.capture.stacks import Place, calling_place


class Lifetimes:
    """Follows the arrays of each call of one function. It keeps none alive."""

    def __init__(self) -> None:
        self._alive: Counter[Holder] = Counter()  # arrays that have not died within their statement
        self._references: dict[int, weakref.ref[Any]] = {}  # by their own ids

    def follow(self, call: Call) -> None:
        place, seen = calling_place(), set()
        for array, owner in zip(call.arrays or (), owners(call)):
            if not isinstance(array, jax.Array):
                continue
            holder = Holder(owner.position, owner.name) if owner else Holder(None, "")
            self._alive[holder] += 1
            if place and id(array) not in seen:  # one that is passed twice cannot be donated at all
                reference = weakref.ref(array, partial(self._on_death, holder, place))
                self._references[id(reference)] = reference
            seen.add(id(array))

    def _on_death(self, holder: Holder, call: Place, reference: weakref.ref[Any]) -> None:
        del self._references[id(reference)]
        now = calling_place()
        # The names on the left are assigned after the call, and stand on no later line than its end.
        if now and now.code is call.code and now.offset >= call.offset and now.frame.line <= call.frame.end_line:
            self._alive[holder] -= 1

    @property
    def outliving(self) -> list[Holder]:
        return [holder for holder, count in self._alive.copy().items() if count]
