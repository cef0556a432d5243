"""The rules of the design that imports alone cannot show. pyproject.toml has the others."""

import ast

import pytest
from support import ROOT

from xlamin.baselines import BASELINES
from xlamin.symptoms import SYMPTOMS

SOURCES = sorted((ROOT / "xlamin").rglob("*.py"))


def calls_outside(*packages):
    for path in SOURCES:
        name = path.relative_to(ROOT / "xlamin").as_posix()
        if not name.startswith(packages):
            nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            yield from ((f"{name}:{node.lineno}", node) for node in nodes if isinstance(node, ast.Call))


@pytest.mark.parametrize(("package", "table"), [("symptoms", SYMPTOMS), ("baselines", BASELINES)])
def test_no_other_package_asks_for_the_class_of_a_row(package, table):
    classes = {each.__name__ for row in table.values() for each in row.__mro__ if each.__module__.startswith("xlamin")}
    asked = {
        place: {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(call.args[1])}
        for place, call in calls_outside(package)
        if ast.unparse(call.func) in ("isinstance", "issubclass")
    }
    assert asked and [place for place, names in asked.items() if names & classes] == []


def test_triage_and_the_choice_of_edits_open_no_trial():
    calls = [(place, ast.unparse(call.func)) for place, call in calls_outside("explore", "search")]
    places = [place for place, name in calls if name.endswith(("bench.trial", "bench.lift", "bench.ask"))]
    assert places and [each for each in places if each.startswith(("triage", "fix/choose", "fix/traced"))] == []
