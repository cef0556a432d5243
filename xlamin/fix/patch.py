"""Turns edits into the new content of each file, and that into a unified diff."""

import difflib
import io
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import libcst as cst

from xlamin.fix.document import Document, NoEdit
from xlamin.fix.writing import Change, overwrite

_WIDTH = 90  # of a comment, without its indentation


@dataclass(frozen=True)
class Edit:
    document: Document
    node: cst.CSTNode
    rewrite: Callable[[Any], Any]  # takes the node, with any edits within it already made
    why: str = ""  # a sentence for the comment, on what is slow; empty for a part of another edit
    imports: Sequence[str] = ()
    helpers: Sequence[cst.FunctionDef] = ()  # the last is the one that the edit calls
    preceding: Sequence[cst.BaseStatement] = ()  # to stand between the comment and the node, which is a statement


@dataclass(frozen=True)
class Patch:
    folder: Path  # in which `git apply` takes it
    changes: tuple[Change, ...]

    @classmethod
    def of(cls, edits: Sequence[Edit], folder: Path, remark: str) -> "Patch":
        """Returns the patch that makes these edits.

        Each file gets a comment of the edits' reasons and this remark, above its helper or else its first edit.
        """
        changes = []
        for document in dict.fromkeys(edit.document for edit in edits):
            own = [edit for edit in edits if edit.document is document]
            try:
                module = document.module.visit(_Editor(document, own, remark))
            except cst.CSTValidationError:
                raise NoEdit("the statement is too tightly written to take the edit") from None
            changes.append(Change(document.path, document.content, document.content_of(module)))
        return cls(folder, tuple(changes))

    @property
    def contents(self) -> dict[Path, bytes]:
        return {change.path: change.after for change in self.changes}

    @property
    def diff(self) -> bytes:
        return b"".join(line for change in self.changes for line in self._lines(change))

    def _lines(self, change: Change) -> Iterator[bytes]:
        name = os.fsencode(change.path.relative_to(self.folder))
        before, after = io.BytesIO(change.before).readlines(), io.BytesIO(change.after).readlines()
        for line in difflib.diff_bytes(difflib.unified_diff, before, after, _header(b"a", name), _header(b"b", name)):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

    def write(self) -> None:
        overwrite(self.changes)


def _header(side: bytes, name: bytes) -> bytes:
    """Returns a file's path as git writes it in the header of a diff."""
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], name)
    if escaped != name:
        return b'"%s/%s"' % (side, escaped)
    return b"%s/%s\t" % (side, name) if b" " in name else b"%s/%s" % (side, name)


class _Editor(cst.CSTTransformer):
    def __init__(self, document: Document, edits: Sequence[Edit], remark: str) -> None:
        self._document = document
        self._edits = edits
        self._rewrites = {edit.node: edit.rewrite for edit in edits}
        first = min((edit for edit in edits if edit.why), key=lambda edit: document.start(edit.node))
        text = " ".join([*dict.fromkeys(edit.why for edit in edits if edit.why), remark])
        self._comment = [cst.EmptyLine(comment=cst.Comment(f"# {line}")) for line in textwrap.wrap(text, _WIDTH)]
        self._commented = None if any(edit.helpers for edit in edits) else self._line_of(first.node)
        self._preceding = first.preceding

    def _line_of(self, node: cst.CSTNode) -> cst.CSTNode:
        """Returns the nearest statement or decorator at or around the node, above which a comment can stand."""
        return next(each for each in (node, *self._document.ancestors(node)) if hasattr(each, "leading_lines"))

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if original_node in self._rewrites:
            updated_node = self._rewrites[original_node](updated_node)
        if original_node is self._commented:
            statements: list[Any] = [*self._preceding, updated_node]
            first, *rest = statements
            above = [*_blank_lines(updated_node), *_comments(first)] if rest else first.leading_lines
            first = first.with_changes(leading_lines=[*above, *self._comment])
            return cst.FlattenSentinel([first, *rest]) if rest else first
        if isinstance(original_node, cst.Module):
            return updated_node.with_changes(body=self._with_additions(original_node.body, updated_node.body))
        return updated_node

    def _with_additions(self, before: Sequence[Any], after: Sequence[Any]) -> list[cst.BaseStatement]:
        """Returns the module's statements with the imports and helpers that the edits need.

        Imports follow the last import above their first use, and a helper stands right above its first use.
        """
        position = {statement: k for k, statement in enumerate(before)}
        imports, helpers = dict[str, int](), dict[str, tuple[int, cst.FunctionDef]]()
        for edit in sorted(self._edits, key=lambda edit: self._document.start(edit.node)):
            use = position[self._document.top_level(edit.node)]
            for text in edit.imports:
                imports.setdefault(text, max((k + 1 for k in range(use) if _is_import(before[k])), default=use))
            for helper in edit.helpers:
                helpers.setdefault(helper.name.value, (use, helper))
        added: dict[int, list[cst.BaseStatement]] = defaultdict(list)
        for text, k in imports.items():
            added[k].append(cst.parse_statement(text))
        comment, blank = self._comment, [cst.EmptyLine()] * 2
        for k, helper in helpers.values():
            added[k].append(helper.with_changes(leading_lines=[*(_blank_lines(before[k]) or blank), *comment]))
            comment = []
        spaced = {k for k, _ in helpers.values() if not _blank_lines(before[k])}
        after = [
            each.with_changes(leading_lines=[*blank, *each.leading_lines]) if k in spaced else each
            for k, each in enumerate(after)
        ]
        return [each for k, statement in enumerate(after) for each in (*added[k], statement)]


def _blank_lines(statement: Any) -> list[cst.EmptyLine]:
    return [line for line in statement.leading_lines if not line.comment]


def _comments(statement: Any) -> list[cst.EmptyLine]:
    return [line for line in statement.leading_lines if line.comment]


def _is_import(statement: cst.CSTNode) -> bool:
    return isinstance(statement, cst.SimpleStatementLine) and isinstance(statement.body[0], cst.Import | cst.ImportFrom)
