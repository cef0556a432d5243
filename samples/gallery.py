"""Writes docs/gallery.md and the wheel's index of known issues from the archive: python samples/gallery.py"""

import ast
from pathlib import Path

import msgspec

from xlamin import archive
from xlamin.report import known_issues, words

ARCHIVE = Path(__file__).parent
PAGE = ARCHIVE.parent / "docs" / "gallery.md"
_MOST_LINES = 24
_HEAD = """# Gallery

Each sample in `samples/` is a confirmed reduction. `xlamin archive check` runs them all on your jax.
`samples/gallery.py` writes this page.
"""


def suspect_lines(script: str) -> str:
    """The function that `slow` jits, and those that it calls."""
    tree = ast.parse(script)
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    (slow,) = (node for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "slow")
    needed, pending = set(), [slow]
    while pending:
        names = {node.id for node in ast.walk(pending.pop()) if isinstance(node, ast.Name)} & functions.keys() - needed
        needed |= names
        pending += (functions[name] for name in names)
    return "\n\n".join(ast.get_source_segment(script, node) for name, node in functions.items() if name in needed)


def section(name: str, sample: archive.Sample) -> str:
    report = sample.report
    tried = {report.environment.jax: True} | {key: each.reproduces for key, each in (report.versions or {}).items()}
    having, lacking = (sorted(key for key, found in tried.items() if found is wanted) for wanted in (True, False))
    facts = [f"{words.title(report)}. Seen on jax {', '.join(having)}"]
    if lacking:
        facts.append(f", and not on {', '.join(lacking)}")
    facts.append(f". [Upstream report]({sample.upstream})." if sample.upstream else ".")
    lines = suspect_lines((ARCHIVE / name / "repro.py").read_text(encoding="utf-8"))
    code = f"\n```python\n{lines}\n```\n" if lines.count("\n") < _MOST_LINES else ""
    return f"\n## [{name}](../samples/{name}/repro.py)\n\n{''.join(facts)}\n{code}"


def files() -> dict[Path, str]:
    samples = archive.samples(ARCHIVE)
    known = [known_issues.KnownIssue.of(each.report, each.upstream) for each in samples.values() if each.upstream]
    return {
        PAGE: _HEAD + "".join(section(name, sample) for name, sample in samples.items()),
        known_issues.INDEX: msgspec.json.format(msgspec.json.encode(known)).decode() + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
