"""Puts `donate_argnums` on the jit, for arguments that this run let go in the very statement of each call."""

import ast
from collections.abc import Sequence

from xlamin.baselines.donated import Donated
from xlamin.capture.recording import Holder
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, literal, require
from xlamin.fix.edits.jit import Jit
from xlamin.fix.patch import Edit

_WHY = "Without donation, each call copies the whole argument to update it."


def edits(baseline: Donated, suspect: Suspect) -> list[Edit]:
    jit, outliving = Jit.of(suspect.function, suspect.sources), suspect.function.outliving or []
    replaced = [each for each in suspect.replaced if each.input in baseline.at]
    require(replaced, "no argument is replaced by a result")
    if jit.maker == "equinox.filter_jit":  # it donates all arguments, or all but the first
        spares_first = all(each.position for each in replaced)
        _refuse_if_held([each for each in outliving if not (spares_first and each.position == 0)])
        return [jit.with_keyword("donate", literal("all-except-first" if spares_first else "all"), _WHY)]
    _refuse_if_held([each for each in outliving if each.name in {own.argument for own in replaced}])
    if jit.keyword("donate_argnames") or any(each.position is None for each in replaced):
        require(not jit.keyword("donate_argnums"), "it cannot be joined with the donate_argnums that are there")
        keyword, new = "donate_argnames", [*_given(jit, "donate_argnames"), *(each.argument for each in replaced)]
    else:
        keyword, new = "donate_argnums", [*_given(jit, "donate_argnums"), *(each.position for each in replaced)]
    donated = tuple(dict.fromkeys(new))
    return [jit.with_keyword(keyword, literal(donated if len(donated) > 1 else donated[0]), _WHY)]


def _refuse_if_held(holders: Sequence[Holder]) -> None:
    names = ", ".join(each.name or "an array of the function itself" for each in holders)
    require(not holders, f"the script still held {names} after a call, and may have read it")


def _given(jit: Jit, keyword: str) -> Sequence[object]:
    node = jit.keyword(keyword)
    try:
        value = ast.literal_eval(jit.document.module.code_for_node(node)) if node else None
    except (ValueError, SyntaxError):
        raise NoEdit(f"it cannot be joined with the {keyword} that are there") from None
    return () if value is None else (value,) if isinstance(value, int | str) else value
