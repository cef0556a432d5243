"""Spells what an edit needs by the names that the file already imports, where it can."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst
from libcst import metadata

from xlamin.fix.document import Document, NoEdit


@dataclass
class Names:
    """Spells names as they are seen from one node. `imports` gathers the statements that the file lacks."""

    document: Document
    node: cst.CSTNode
    imports: list[str] = field(default_factory=list)

    def spell(self, meaning: str) -> cst.BaseExpression:
        """Returns the shortest expression for a full dotted name, such as "jax.lax.scan". It may add to `imports`."""
        spellings = [
            local + meaning.removeprefix(imported)
            for local, imported in self._imported()
            if f"{meaning}.".startswith(f"{imported}.")
        ]
        if not spellings:
            package = meaning.partition(".")[0]
            meanings = self.document.scope(self.node).get_qualified_names_for(package)
            if any((each.name, each.source) != (package, metadata.QualifiedNameSource.IMPORT) for each in meanings):
                raise NoEdit(f"the name {package} means something else there")
            self.imports.append(f"import {package}")
        return cst.parse_expression(min(spellings, key=len, default=meaning))

    def unused(self, name: str) -> str:
        taken = {node.value for node in self.document.nodes() if isinstance(node, cst.Name)}
        while name in taken:
            name += "_"
        return name

    def _imported(self) -> Iterator[tuple[str, str]]:
        """Yields each name that means one import here, with what it means."""
        scope = self.document.scope(self.node)
        for alias in self.document.nodes():
            if isinstance(alias, cst.ImportAlias) and self._has_run(alias):
                written = alias.evaluated_alias or alias.evaluated_name
                local = written.partition(".")[0]  # `import jax.numpy` binds jax
                meanings = scope.get_qualified_names_for(written)
                if len(meanings) == 1 and (only := meanings.pop()).source is metadata.QualifiedNameSource.IMPORT:
                    yield local, only.name.removesuffix(written.removeprefix(local))

    def _has_run(self, alias: cst.ImportAlias) -> bool:
        """Returns whether the import is certain to have run before the node does."""
        block = self.document.parent(self.document.enclosing(alias, cst.SimpleStatementLine | cst.SimpleStatementSuite))
        return self.document.start(alias) < self.document.start(self.node) and self.document.is_within(self.node, block)
