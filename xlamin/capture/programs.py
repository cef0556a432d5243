"""Chooses the calls of a function that are worth storing, and stores them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from xlamin import compat, limits
from xlamin.capture import hooks, ledger
from xlamin.capture.abstract_call import AbstractCall
from xlamin.capture.arguments import Carried, Trait, is_deleted, traits
from xlamin.capture.calls import Call
from xlamin.capture.recording import CaptureFolder, Function, Replaced, Variant
from xlamin.capture.signatures import owners
from xlamin.capture.tracer import Tracer
from xlamin.capture.variants import store_variant
from xlamin.errors import XlaminError
from xlamin.program.comparison import Setup


@dataclass
class _Stored:
    """Holds a module's Variant, and the kinds of data that it has been stored with."""

    variant: Variant
    traits: set[Trait] | None  # None if there was no data
    replaced: set[int] = field(default_factory=set)  # positions
    calls: int = 0


class Programs:
    """Fills a Function's variants."""

    def __init__(
        self, folder: CaptureFolder, function: Function, tracer: Tracer | None = None, *, for_compare: bool = False
    ) -> None:
        self._for_compare = for_compare
        self._folder, self._function, self._tracer = folder, function, tracer
        self._stored: dict[tuple[str, str], _Stored] = {}  # by module and compiler options
        self._carried = Carried()
        self._last_read: _Stored | None = None  # whose traits cover the last call's arguments
        self.is_full = False

    def before_call(self, call: Call, module: str, lowering: Callable[[], Any]) -> tuple[Variant | None, bool]:
        """Gives its Variant, and whether that is new, as it is for a new module or a new kind of data."""
        key, arrays = (module, repr(call.options)), call.arrays
        old, found = self._stored.get(key), None
        if arrays is not None:
            known = old.traits if old and old.traits else set()
            read_before = self._carried.repeated(arrays) if old and old is self._last_read else set()
            carried = self._carried.usual_positions if self._function.unread_calls else self._carried.positions(arrays)
            found = traits(arrays, carried, known, read_before)
        if old is None or (found is not None and (old.traits is None or found - old.traits)):
            self._store(call, key, found, lowering)
        stored = self._stored.get(key)
        if stored is None:
            return None, False
        if call.execute and arrays is not None:
            stored.calls += 1
            if self._for_compare:
                self._note_data(stored.variant, arrays)
            self._last_read = stored
            if call.arguments and call.jit.maker == "jit":
                self._note_replaced(call, stored, self._carried.replaced(arrays))
        return stored.variant, stored is not old

    def _note_data(self, variant: Variant, arrays: Sequence[Any]) -> None:
        number, carried = self._function.calls + 1, self._carried.positions(arrays) | self._carried.usual_positions
        if ledger.is_noted(number):
            # Where calls pass unwatched, only the place tells that an array is the function's own result.
            own = carried if self._function.unread_calls else self._carried.positions(arrays)
            self._function.noted[number] = ledger.gists(arrays, own)
        if variant.file:
            ledger.keep_as_late(self._folder, variant, arrays)

    def not_carried(self, arrays: Sequence[Any]) -> list[Any]:
        """Returns those of a call's arrays that are not usually the last call's results, and can still be read."""
        carried = self._carried.usual_positions
        return [each for k, each in enumerate(arrays) if k not in carried and not is_deleted(each)]

    def has_new_data(self, call: Call, module: str) -> bool:
        """Returns whether a call that has passed by the fast path had a kind of data that no stored one has."""
        stored, arrays = self._stored.get((module, repr(call.options))), call.arrays or ()
        if stored is None or stored.traits is None:
            return False
        read_before = self._carried.repeated(arrays) if stored is self._last_read else set()
        found = traits(arrays, self._carried.usual_positions, stored.traits, read_before)
        self._last_read = stored
        return not found <= stored.traits

    def after_call(self, call: Call, outputs: Sequence[Any]) -> None:
        self._carried.remember(call.arrays or (), outputs)

    def _store(self, call: Call, key: tuple[str, str], found: set[Trait] | None, lower: Callable[[], Any]) -> None:
        variants, compile_seconds = self._function.variants, self._drop_placeholders(key)
        if (old := self._stored.get(key)) and old.traits and found is not None:
            found = old.traits = old.traits | found
        if len(variants) >= limits.PROGRAMS_PER_FUNCTION:
            self.is_full = True
            return
        variant = self._variant(call, lower)
        variant.compile_seconds, variant.module = compile_seconds, repr(key)
        same = (each for each in variants if each.file and (each.file, each.setup) == (variant.file, variant.setup))
        if (known := next(same, None)) is None:
            variants.append(variant)
        self._stored[key] = _Stored(known or variant, found)
        if self._tracer and variant.file and call.arguments and call.jit.maker in ("jit", "pmap"):
            with suppress(Exception):  # an argument has no abstract form, so the call cannot be traced again
                self._tracer.keep(AbstractCall(call), variant)

    def _drop_placeholders(self, key: tuple[str, str]) -> float:
        """Drops this module's variants that were never called and are superseded, and returns their compile seconds.

        A module that was lowered ahead of time gets its options later, and its data later still.
        """
        seconds = 0.0
        for other, stored in list(self._stored.items()):
            if other[0] == key[0] and not stored.calls and (other == key or not stored.variant.compile_seconds):
                seconds += self._stored.pop(other).variant.compile_seconds
                self._function.variants[:] = [each for each in self._function.variants if each is not stored.variant]
        return seconds

    def _variant(self, call: Call, lower: Callable[[], Any]) -> Variant:
        try:
            lowering = lower()
            arrays = None if call.arrays is None else compat.main_arrays(lowering, call.arrays)
            module, devices = lowering.stablehlo(), hooks.devices_of(lowering)
            variant = store_variant(
                self._folder, module, arrays, call.options, devices, keeps_outputs=self._for_compare
            )
            variant.positions, variant.array_count = compat.main_positions(lowering), len(call.arrays or ())
            variant.result_names = compat.result_names(module)
            return variant
        except XlaminError as error:
            problem = str(error)
        except OSError as error:
            raise XlaminError(f"Cannot store the inputs of {call.name}: {error.strerror}. Free some space.") from None
        except Exception as error:
            problem = f"xlamin failed to read it ({error!r:.200}), which is no fault of your script."
        return Variant("", Setup(), 0, problem=problem)

    def _note_replaced(self, call: Call, stored: _Stored, positions: set[int]) -> None:
        new, variant = positions - stored.replaced, stored.variant
        if not new or variant.problem:
            return
        stored.replaced |= new
        holders, known = owners(call), {each.input for each in variant.replaced}
        for each in self._folder.program(variant).inputs:  # the k-th parameter of main has the id k
            position = variant.positions[each.var.id] if each.var.id < len(variant.positions) else None
            holder = holders[position] if position in new else None
            if holder and not each.donated and not each.captured and each.var.id not in known:
                variant.replaced.append(Replaced(each.var.id, holder.position, holder.name))
