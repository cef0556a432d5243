"""`compiler_options=` on the jit."""

import libcst as cst

from xlamin.baselines import Option
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, literal
from xlamin.fix.edits.jit import Jit
from xlamin.fix.patch import Edit


def edits(baseline: Option, suspect: Suspect) -> list[Edit]:
    jit, options = Jit.of(suspect.function, suspect.sources), cst.ensure_type(literal(baseline.options), cst.Dict)
    match jit.keyword("compiler_options"):
        case None | cst.Name("None"):
            pass
        case cst.Dict() as given if not any(
            name in jit.document.module.code_for_node(given) for name in baseline.options
        ):
            options = given.with_changes(elements=[*given.elements, *options.elements])
        case cst.Name() | cst.Attribute() as given:
            options = options.with_changes(elements=[cst.StarredDictElement(given), *options.elements])
        case _:
            raise NoEdit("it cannot be joined with the compiler_options that are there")
    return [jit.with_keyword("compiler_options", options, "the compiler option")]
