"""`donate_argnums` on the jit, for arguments that the source never reads again."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

import libcst as cst
from libcst.helpers import get_full_name_for_node

from xlamin.baselines import Donated
from xlamin.capture.recording import Replaced
from xlamin.fix.document import Document, NoEdit
from xlamin.fix.edits.base import Suspect, keyword_of, literal, require
from xlamin.fix.edits.jit import Jit
from xlamin.fix.patch import Edit
from xlamin.fix.reads import later_read


def edits(baseline: Donated, suspect: Suspect) -> list[Edit]:
    jit, replaced = (
        Jit.of(suspect.function, suspect.sources),
        [each for each in suspect.replaced if each.input in baseline.at],
    )
    require(replaced, "no argument is replaced by a result")
    _refuse_later_reads(jit, replaced, suspect)
    if jit.keyword("donate_argnames") or any(each.position is None for each in replaced):
        require(not jit.keyword("donate_argnums"), "it cannot be joined with the donate_argnums that are there")
        keyword, new = "donate_argnames", [*_given(jit, "donate_argnames"), *(each.argument for each in replaced)]
    else:
        keyword, new = "donate_argnums", [*_given(jit, "donate_argnums"), *(each.position for each in replaced)]
    donated = tuple(dict.fromkeys(new))
    edit = jit.with_keyword(keyword, literal(donated if len(donated) > 1 else donated[0]), "donation")
    return [replace(edit, deletes_arguments=True)]


def _given(jit: Jit, keyword: str) -> Sequence[object]:
    node = jit.keyword(keyword)
    try:
        value = ast.literal_eval(jit.document.module.code_for_node(node)) if node else None
    except (ValueError, SyntaxError):
        raise NoEdit(f"it cannot be joined with the {keyword} that are there") from None
    return () if value is None else (value,) if isinstance(value, int | str) else value


def _refuse_later_reads(jit: Jit, replaced: Sequence[Replaced], suspect: Suspect) -> None:
    parameters = jit.decorated.params.params if jit.decorated else ()
    is_method = bool(parameters) and parameters[0].name.value in ("self", "cls")
    for document, call in _calls(jit, suspect):
        positional = [each for each in call.args if not each.keyword and each.star != "**"]
        if is_method:
            positional.insert(0, cst.Arg(cst.Ellipsis()))
        for each in replaced:
            argument = keyword_of(call, each.argument)
            if argument is None and each.position is not None and positional:
                argument = positional[min(each.position, len(positional) - 1)]
                argument = argument if argument.star or each.position < len(positional) else None
            if argument and (read := later_read(document, call, argument.value)):
                raise NoEdit(f"{each.argument} may be read after the call, at {document.name_of(read)}")


def _calls(jit: Jit, suspect: Suspect) -> Iterator[tuple[Document, cst.Call]]:
    """All that go by the name of the first, in its file and in the jit's."""
    assert suspect.function.source
    first = list(suspect.sources.within(suspect.function.source.stack[1:]))
    names = {_last_name(node) for _, node in first if isinstance(node, cst.Call)} - {""}
    for document in dict.fromkeys([jit.document, *(document for document, _ in first)]):
        for node in document.nodes():
            if isinstance(node, cst.Call) and _last_name(node) in names:
                yield document, node


def _last_name(call: cst.Call) -> str:
    return (get_full_name_for_node(call.func) or "").rpartition(".")[2]
