"""issue.md, and the links and command with which the user files it."""

import re
import shlex
from pathlib import Path
from urllib.parse import quote, urlencode

from xlamin import limits, storage
from xlamin.report import upstream, words
from xlamin.report.privacy import without_constants
from xlamin.report.record import Report

REPOSITORY = "openxla/xla"
_ISSUES = f"https://github.com/{REPOSITORY}/issues"
_LONGEST_BLOCKS = (20_000, 8_000, 2_000, 0)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall(r"`+", text)), default=0))


def inline_code(text: object) -> str:
    """Within a code span, GitHub acts on no @name, #number, link or tag."""
    line = " ".join(str(text).split()) or " "
    padding = " " if "`" in line else ""
    return f"{_fence(line, 1)}{padding}{line}{padding}{_fence(line, 1)}"


def render(report: Report, texts: dict[str, str], attached: list[str], *, has_data: bool) -> str:
    def rendered(longest: int) -> str:
        def block(text: str, language: str = "") -> str:
            if has_data and language != "python":
                text = without_constants(text)
            if len(text) > longest:
                return "It is too long to show here; see `attachments.zip`."
            return f"{_fence(text, 3)}{language}\n{text.strip()}\n{_fence(text, 3)}"

        return storage.render(
            "issue.md.j2",
            report=report,
            baseline=report.other_way,
            criterion=report.criterion,
            texts=texts,
            attached=attached,
            dumped=sorted({name.partition("/")[0] for name in attached if "/" in name}, reverse=True),
            has_data=has_data,
            words=words,
            upstream_commands=upstream.commands(report.setup),
            code=inline_code,
            block=block,
        )

    return next(text for text in map(rendered, _LONGEST_BLOCKS) if len(text) <= limits.ISSUE_CHARACTERS)


def new_issue_link(report: Report, draft: str) -> str:
    """With the whole draft if it fits."""
    summary = (
        draft.partition("\n## ")[0] + "\n<!-- Too long for a link: replace this text with the whole of issue.md. -->"
    )
    links = (
        f"{_ISSUES}/new?{urlencode({'title': words.title(report), 'body': body})}" for body in (draft, summary, "")
    )
    return next(link for link in links if len(link) <= limits.URL_CHARACTERS)


def search_links(report: Report) -> list[str]:
    """Most of XLA's faults are first reported to JAX."""
    word = report.criterion.search_word
    query = quote(" ".join(["is:issue", report.setup.backend, *report.kinds[:2], word]).strip())
    return [f"https://github.com/{repository}/issues?q={query}" for repository in (REPOSITORY, "jax-ml/jax")]


def gh_command(report: Report, folder: Path) -> str:
    return shlex.join(
        [
            "gh",
            "issue",
            "create",
            "--repo",
            REPOSITORY,
            "--title",
            words.title(report),
            "--body-file",
            str(folder / "issue.md"),
        ]
    )
