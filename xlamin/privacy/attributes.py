"""Keeps those attributes of an op that say what it computes, and drops the rest."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from xlamin.compat import ir, mlir_context
from xlamin.lift.rules.embed import VERBATIM
from xlamin.privacy.jax_and_xla import attribute_names
from xlamin.privacy.public import Public
from xlamin.program.edit import map_ops
from xlamin.program.graph import Literal, Op, Program
from xlamin.program.numbers import stand_in
from xlamin.program.parse import CONSTANT, load_module
from xlamin.program.private import constant_stand_in
from xlamin.program.spelling import parse_string, spell_string

# Ours, and the texts that choose an op. A custom call that jaxlib does not know was cut away at capture.
_KEPT_WHOLE = (VERBATIM, "placement", "call_target_name", "einsum_config", "unary_einsum_config")
_OUTSIDE_THE_DIALECTS = ("largest", "is_stable", "indices_of_shape_operands", "mhlo.version")
_CONFIGURATIONS = ("backend_config", "mhlo.backend_config", "mhlo.attributes")
_FRONTEND = "mhlo.frontend_attributes"
_READ_BY_XLA = re.compile(r"_?xla[_.]|_scheduling_group_id$|(inlineable|num_batch_dims|MUST_FUSE)$")
_OPAQUE_DESCRIPTORS = re.compile(r'"(cu|hip|rocm|(dynamic_)?ducc)')  # kernels for which jaxlib packs sizes into bytes
_STRING = re.compile(r'"([^"]*)"')
_JSON_VALUE = re.compile(r'"([^"]*)"(?=\s*[,\]}])')
# MLIR prints a float in hexadecimal where decimals would round it.
_FLOAT = re.compile(r"(?<![\w.])(?:0x[0-9A-F]+(?= : (?P<type>f32|f64))|\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+))")
_DEFAULT_RECALL = 0.95  # of approx_max_k


def with_public_attributes(program: Program, public: Public) -> Program:
    cleaner = _Cleaner(public)
    return map_ops(program, lambda op: [cleaner.cleaned(op)])


class _Cleaner:
    def __init__(self, public: Public) -> None:
        self._public, self._context = public, mlir_context()
        self._symbols: dict[str, str] = {}  # the new name of each function that a custom call refers to

    def cleaned(self, op: Op) -> Op:
        attrs = {name: new for name, text in op.attrs if (new := self._attribute(op, name, text)) is not None}
        return replace(op, attrs=tuple(attrs.items()), functions=op.functions and self._functions(op))

    def _attribute(self, op: Op, name: str, text: str) -> str | None:
        """Returns the text that may be posted, or None to drop the attribute."""
        if name in _KEPT_WHOLE or (op.name, name) == (CONSTANT, "value"):  # a constant goes to inputs.npz
            return text
        if name == _FRONTEND:
            return self._dictionary(op, text, self._is_read_by_xla) or None
        if name in _CONFIGURATIONS:
            return self._configuration(op, text) if op.kind == "custom_call" else None
        if name == "called_computations":
            return f"[{', '.join(f'@{self._symbol(each.value)}' for each in self._parsed(text))}]"
        is_ours = op.name.startswith("xlamin.") and "." not in name
        if is_ours or name in attribute_names() or name in _OUTSIDE_THE_DIALECTS:
            return self._value(op, text)
        return None

    def _value(self, op: Op, text: str) -> str | None:
        """Returns it with public floats only, or None if it holds a string that is not public. Integers are sizes."""
        is_public = all(self._public.has_setting(parse_string(each)) for each in _STRING.findall(text))
        return self._with_public_floats(op, text) if is_public else None

    def _configuration(self, op: Op, text: str) -> str | None:
        """Returns a kernel's configuration, which is a dictionary, or JSON or bytes within a string.

        Its keys are the kernel's own parameters.
        """
        if text.startswith("{"):
            return self._dictionary(op, text, str.isidentifier) or "{}"
        if text.startswith('"{'):
            return self._with_public_floats(op, text) if self._has_public_words(parse_string(text[1:-1])) else None
        return text if _OPAQUE_DESCRIPTORS.match(op.attr("call_target_name")) else self._value(op, text)

    def _has_public_words(self, json: str) -> bool:
        return all(each.isdigit() or self._public.has_setting(each) for each in _JSON_VALUE.findall(json))

    def _is_read_by_xla(self, key: str) -> bool:
        return bool(_READ_BY_XLA.match(key)) and self._public.has_setting(key)

    def _dictionary(self, op: Op, text: str, is_wanted: Callable[[str], bool]) -> str:
        """Returns those of its public entries whose key is wanted, or nothing if there is none."""
        kept = []
        for entry in self._parsed(text):
            if is_wanted(entry.name) and (value := self._value(op, str(entry.attr))) is not None:
                key = entry.name if re.fullmatch(r"[A-Za-z_][\w.]*", entry.name) else spell_string(entry.name)
                kept.append(f"{key} = {value}")
        return f"{{{', '.join(kept)}}}" if kept else ""

    def _with_public_floats(self, op: Op, text: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            number = self._parsed(f"{found[0]} : {found['type']}").value if found["type"] else float(found[0])
            literal = Literal.of(number, "float32")
            if literal.number == _DEFAULT_RECALL or self._public.has_literal(literal, op):
                return found[0]
            return f"{stand_in(number):.6e}"

        return _FLOAT.sub(replaced, text)

    def _parsed(self, text: str) -> Any:
        return ir.Attribute.parse(text, self._context)

    def _symbol(self, name: str) -> str:
        return self._symbols.setdefault(name, f"computation_{len(self._symbols)}")

    def _functions(self, caller: Op) -> str:
        """Returns the functions that a custom call refers to, such as a comparator, cleaned by the same rules."""
        module = load_module(caller.functions)
        with module.context:
            for function in module.body.operations:
                function.attributes["sym_name"] = ir.StringAttr.get(self._symbol(function.name.value))
                for name in set(_names(function)) - {"sym_name", "sym_visibility", "function_type"}:
                    del function.attributes[name]
                for inner in _within(function.operation):
                    self._clean_in_place(inner, replace(caller, name=inner.name, attrs=()))
        return "\n".join(each.operation.get_asm(use_local_scope=True) for each in module.body.operations)

    def _clean_in_place(self, inner: Any, op: Op) -> None:
        for name in _names(inner):
            text = str(inner.attributes[name])
            new = constant_stand_in(text) if (op.name, name) == (CONSTANT, "value") else self._attribute(op, name, text)
            if new is None:
                del inner.attributes[name]
            elif new != text:
                inner.attributes[name] = ir.Attribute.parse(new)


def _names(operation: Any) -> list[str]:
    return [each if isinstance(each, str) else each.name for each in operation.attributes]


def _within(parent: Any) -> Iterator[Any]:
    for each in (op.operation for region in parent.regions for block in region.blocks for op in block.operations):
        yield each
        yield from _within(each)
