"""How a file calls what an edit needs: by the names that it already imports, where it can."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst
from libcst import metadata

from xlamin.fix.document import Document


@dataclass
class Names:
    """As seen from one node. `imports` gathers the statements that the file lacks."""

    document: Document
    node: cst.CSTNode
    imports: list[str] = field(default_factory=list)

    def spell(self, meaning: str) -> cst.BaseExpression:
        """`meaning` is a full dotted name, such as "jax.lax.scan"."""
        spellings = [
            local + meaning.removeprefix(imported)
            for local, imported in self._imported()
            if f"{meaning}.".startswith(f"{imported}.")
        ]
        if not spellings:
            self.imports.append(f"import {meaning.partition('.')[0]}")
        return cst.parse_expression(min(spellings, key=len, default=meaning))

    def unused(self, name: str) -> str:
        while name in self.document.scope(self.node):
            name += "_"
        return name

    def _imported(self) -> Iterator[tuple[str, str]]:
        """Each name that means one import here, with what it means."""
        scope = self.document.scope(self.node)
        for alias in self.document.nodes():
            if isinstance(alias, cst.ImportAlias) and self.document.start(alias) < self.document.start(self.node):
                written = alias.evaluated_alias or alias.evaluated_name
                local = written.partition(".")[0]  # `import jax.numpy` binds jax
                meanings = scope.get_qualified_names_for(written)
                if len(meanings) == 1 and (only := meanings.pop()).source is metadata.QualifiedNameSource.IMPORT:
                    yield local, only.name.removesuffix(written.removeprefix(local))
