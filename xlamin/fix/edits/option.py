"""Puts `compiler_options=` on a jit that is never called under another transformation, where JAX would not keep it."""

import libcst as cst

from xlamin.baselines.option import Option
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, literal, require
from xlamin.fix.edits.jit import Jit
from xlamin.fix.patch import Edit
from xlamin.fix.uses import first_maybe_transformed

_WHY = "The option turns off a choice of XLA's that does not suit this function."


def edits(baseline: Option, suspect: Suspect) -> list[Edit]:
    jit = Jit.of(suspect.function, suspect.sources)
    options = cst.ensure_type(literal(suspect.setup.keeping_disabled(baseline.options)), cst.Dict)
    require(not suspect.gives_wrong_results, "the wrong result would return unseen if the function were nested later")
    if use := first_maybe_transformed(jit.uses(suspect.sources), suspect.sources):
        raise NoEdit(f"it may be called under another jit or transformation, at {use}")
    code = jit.document.module.code_for_node
    match jit.keyword("compiler_options"):
        case None | cst.Name("None"):
            pass
        case cst.Dict() as given if not any(name in code(given) for name in baseline.options):
            options = given.with_changes(elements=[*given.elements, *options.elements])
        case cst.Name() | cst.Attribute() as given:
            options = options.with_changes(elements=[cst.StarredDictElement(given), *options.elements])
        case _:
            raise NoEdit("it cannot be joined with the compiler_options that are there")
    return [jit.with_keyword("compiler_options", options, _WHY)]
