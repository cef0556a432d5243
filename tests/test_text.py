"""Users' text stays text."""

import ast
import shlex
import shutil
import socket
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from programs import arguments
from support import DATA, program_of

from xlamin import limits
from xlamin.explain.versions import Verdict
from xlamin.explain.workarounds import Workaround
from xlamin.lift.script import Wording, lift
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.edit import map_ops
from xlamin.program.graph import Source, Stage
from xlamin.program.text import to_stablehlo
from xlamin.report import draft, page, words
from xlamin.report.bundle import Bundle
from xlamin.report.privacy import scrub
from xlamin.symptoms.death import Death

PIECES = ['"', "'", "`", "```", "{{ 7 }}", "{%", "@someone", "<script>", "\n", "\\", "$(x)", "é", "slow", "lambda", " "]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
REPORT = Bundle(DATA / "format-1" / "bundle").report()


@pytest.fixture(scope="module")
def program(store):
    return program_of(store, lambda x, y: jnp.mean(x) * y, *arguments())


def renamed(program, text):
    source = Source(text, 1, text, text)
    program = map_ops(program, lambda op: [replace(op, source=source, stage=Stage(op.stage.id, text, source))])
    return replace(program, inputs=tuple(replace(each, name=text) for each in program.inputs))


@settings(max_examples=60)
@given(hostile)
def test_names_cannot_change_the_repro_or_break_the_module(store, program, text):
    def shape(text):
        setup = Setup(xla_flags=shlex.quote(text), compiler_options={"option": text})
        source = lift(Comparison(renamed(program, text), "eager"), setup, store, Wording("run", function=text)).source
        return [type(node) for node in ast.walk(ast.parse(source))]

    assert shape(text) == shape("plain")
    assert to_stablehlo(renamed(program, text), store, locations=True).count("stablehlo.") == to_stablehlo(
        program
    ).count("stablehlo.")


@settings(max_examples=60)
@given(hostile)
def test_names_cannot_inject_into_the_draft_the_page_the_link_or_the_command(program, text):
    report = replace(
        REPORT,
        function=text,
        setup=Setup(xla_flags=shlex.quote(text)),
        versions={"0.9.0": Verdict(None, text)},
        workarounds=[Workaround("split", "Split after:", (text,), 2.0, 1.0)],
    )
    markdown = draft.render(report, {"repro.py": text, "reduced.hlo": text}, [], has_data=False)
    tokens = MarkdownIt().parse(markdown)
    live = [child.content for token in tokens for child in token.children or () if child.type != "code_inline"]
    live += [token.content for token in tokens if token.type == "html_block"]
    assert not any(piece in "".join(live) for piece in ("@someone", "<script>", "$(x)"))
    assert "<script" not in page.render(report, renamed(program, text), text)
    query = parse_qs(urlsplit(draft.new_issue_link(report, markdown)).query)
    assert set(query) == {"title", "body"} and query["title"] == [words.title(report)]
    assert shlex.split(draft.gh_command(report, Path(text)))[-1] == str(Path(text) / "issue.md")


def test_a_huge_script_still_gives_a_draft_and_a_link_that_github_takes():
    markdown = draft.render(REPORT, {"repro.py": "x = 1\n" * 3000, "reduced.hlo": "y" * 99_000}, [], has_data=False)
    assert len(markdown) <= limits.ISSUE_CHARACTERS and "x = 1" in markdown and "too long to show" in markdown
    assert len(draft.new_issue_link(REPORT, markdown)) <= limits.URL_CHARACTERS


def test_paths_and_the_hosts_name_do_not_leave_the_work_folder(tmp_path, program, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "bench-box7")
    bundle = Bundle(shutil.copytree(DATA / "format-1" / "bundle", tmp_path / "b"))
    death = Death("an internal error: cannot open /home/someone/secret/k.so on bench-box7")
    bundle.publish(replace(REPORT, symptom="crash", original=death, reduced=death), program)
    for name in ("issue.md", "report.json", "report.html"):
        assert "someone" not in bundle.text(name) and "bench-box7" not in bundle.text(name)
    assert "cannot open k.so on anonymous" in bundle.text("issue.md")
    assert scrub("y = a/b/c + (x)/2/n") == "y = a/b/c + (x)/2/n"


def test_fixed_upstream_is_the_first_line():
    report = replace(REPORT, versions={"0.10.2": Verdict(True), "0.12.1": Verdict(False, latest=True)})
    markdown = draft.render(report, {"repro.py": "", "reduced.hlo": ""}, [], has_data=False)
    assert markdown.startswith("**Fixed in 0.12.1: upgrade.**")
