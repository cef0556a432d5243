"""Writes the README.md beside it and the wheel's index of known issues from the archive: python samples/gallery.py"""

import ast
import json
from pathlib import Path

import msgspec
from packaging.version import Version

from xlamin import archive
from xlamin.explain.versions import fixed_in
from xlamin.report import known_issues, opening, words

ARCHIVE = Path(__file__).parent
PAGE = ARCHIVE / "README.md"
STATES = ARCHIVE / "upstream.json"  # of each upstream report, kept by hand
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


def known_issue(sample: archive.Sample) -> known_issues.KnownIssue:
    report, state = sample.report, json.loads(STATES.read_bytes())[sample.upstream]
    having = [report.environment.jax, *(name for name, each in (report.versions or {}).items() if each.reproduces)]
    return msgspec.structs.replace(
        known_issues.KnownIssue.of(report, sample.upstream),
        **state,
        last_seen=max(having, key=Version),
        fixed_in=fixed_in(report.versions or {}, report.environment.jax),
    )


def section(name: str, sample: archive.Sample) -> str:
    report = sample.report
    upstream = f" [Upstream report]({sample.upstream}), {known_issue(sample).state}." if sample.upstream else ""
    facts = f"{words.title(report)}. {opening.releases_tried(report)}.{upstream}"
    lines = suspect_lines((ARCHIVE / name / "repro.py").read_text(encoding="utf-8"))
    code = f"\n```python\n{lines}\n```\n" if lines.count("\n") < _MOST_LINES else ""
    return f"\n## [{name}]({name}/repro.py)\n\n{facts}\n{code}"


def files() -> dict[Path, str]:
    samples = archive.samples(ARCHIVE)
    known = [known_issue(each) for each in samples.values() if each.upstream]
    return {
        PAGE: _HEAD + "".join(section(name, sample) for name, sample in samples.items()),
        known_issues.INDEX: msgspec.json.format(msgspec.json.encode(known)).decode() + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
