"""Puts `donate_argnums` on the jit, for arguments that nothing can reach after any of its calls."""

import ast
from collections.abc import Sequence

import libcst as cst

from xlamin.baselines.donated import Donated
from xlamin.capture.recording import Replaced
from xlamin.fix.aliases import is_new, refuse_other_holders
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, keyword_of, literal, require
from xlamin.fix.edits.jit import Jit
from xlamin.fix.patch import Edit


def edits(baseline: Donated, suspect: Suspect) -> list[Edit]:
    jit, replaced = (
        Jit.of(suspect.function, suspect.sources),
        [each for each in suspect.replaced if each.input in baseline.at],
    )
    require(replaced, "no argument is replaced by a result")
    _refuse_later_reads(jit, replaced, suspect)
    if jit.maker == "equinox.filter_jit":
        return [_for_equinox(jit, replaced, suspect)]
    if jit.keyword("donate_argnames") or any(each.position is None for each in replaced):
        require(not jit.keyword("donate_argnums"), "it cannot be joined with the donate_argnums that are there")
        keyword, new = "donate_argnames", [*_given(jit, "donate_argnames"), *(each.argument for each in replaced)]
    else:
        keyword, new = "donate_argnums", [*_given(jit, "donate_argnums"), *(each.position for each in replaced)]
    donated = tuple(dict.fromkeys(new))
    return [jit.with_keyword(keyword, literal(donated if len(donated) > 1 else donated[0]), "donation")]


def _for_equinox(jit: Jit, replaced: Sequence[Replaced], suspect: Suspect) -> Edit:
    """Equinox donates all arguments, or all but the first. So each of the others must be made for the call alone."""
    definition, positions = jit.decorated, {each.position for each in replaced}
    is_plain = definition and len(definition.decorators) == 1 and not jit.document.enclosing(definition, cst.ClassDef)
    require(is_plain and None not in positions, "Equinox would donate the arrays of the function itself too")
    assert definition
    parameters = [*definition.params.posonly_params, *definition.params.params, *definition.params.kwonly_params]
    require(
        all(not each.default or is_new(jit.document, each.default) for each in parameters),
        "Equinox would donate a default",
    )
    first = 0 if 0 in positions else 1
    for use in jit.uses(suspect.sources):
        assert use.call
        for position, argument in enumerate(use.call.args):
            is_spared = not argument.keyword and (position < first or position in positions)
            require(
                is_spared or is_new(use.document, argument.value),
                f"Equinox would donate the other arguments at {use} too",
            )
    return jit.with_keyword("donate", literal("all-except-first" if first else "all"), "donation")


def _given(jit: Jit, keyword: str) -> Sequence[object]:
    node = jit.keyword(keyword)
    try:
        value = ast.literal_eval(jit.document.module.code_for_node(node)) if node else None
    except (ValueError, SyntaxError):
        raise NoEdit(f"it cannot be joined with the {keyword} that are there") from None
    return () if value is None else (value,) if isinstance(value, int | str) else value


def _refuse_later_reads(jit: Jit, replaced: Sequence[Replaced], suspect: Suspect) -> None:
    is_method = jit.decorated is not None and jit.document.enclosing(jit.decorated, cst.ClassDef) is not None
    uses = jit.uses(suspect.sources)
    for use in uses:
        if (call := use.call) is None:
            raise NoEdit(f"the function is handed on at {use}, so not all of its calls can be seen")
        require(not any(each.star for each in call.args), f"the call at {use} has * or ** arguments")
        positional: list[cst.Arg | None] = [None] * is_method
        positional += [each for each in call.args if not each.keyword]
        calls = [other.call for other in uses if other.document is use.document and other.call]
        for each in replaced:
            is_positional = each.position is not None and each.position < len(positional)
            argument = positional[each.position or 0] if is_positional else keyword_of(call, each.argument)
            if argument is None:
                raise NoEdit(f"the call at {use} does not show what it passes as {each.argument}")
            refuse_other_holders(use.document, call, argument.value, calls)
