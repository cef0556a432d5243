"""Renders issue.md, and makes the links and the command with which the user files it."""

import re
import shlex
from pathlib import Path
from urllib.parse import quote, urlencode

from xlamin import limits, storage
from xlamin.report import opening, upstream, words
from xlamin.report.privacy import without_what_data_made
from xlamin.report.record import Report

_REPOSITORIES = {"XLA": "openxla/xla", "JAX": "jax-ml/jax"}
_SIGN_IN = "https://github.com/login?return_to="
_CUT_SHORT = "\n<!-- Too long for a link: replace this text with the whole of issue.md. -->"
_LONGEST_BLOCKS = (20_000, 8_000, 2_000, 0)


def repository(report: Report) -> str:
    return _REPOSITORIES[report.other_way.project]


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall(r"`+", text)), default=0))


def inline_code(text: object) -> str:
    """Returns the text as a Markdown code span, within which GitHub acts on no @name, #number, link or tag."""
    line = " ".join(str(text).split()) or " "
    padding = " " if "`" in line else ""
    return f"{_fence(line, 1)}{padding}{line}{padding}{_fence(line, 1)}"


def render(report: Report, texts: dict[str, str], attached: list[str], *, has_data: bool) -> str:
    if has_data:
        report = without_what_data_made(report)

    def rendered(longest: int) -> str:
        def block(text: str, language: str = "") -> str:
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
            dumped=[side for side in ("slow", "fast") if any(name.startswith(f"{side}/") for name in attached)],
            generated=_generated_code(report, attached),
            facts=opening.facts(report, has_data=has_data),
            has_data=has_data,
            words=words,
            upstream_commands=upstream.commands(report.setup),
            code=inline_code,
            block=block,
        )

    return next(text for text in map(rendered, _LONGEST_BLOCKS) if len(text) <= limits.ISSUE_CHARACTERS)


def _generated_code(report: Report, attached: list[str]) -> str | None:
    """Returns the file with the hottest kernel's code, or else the folder with that of all kernels, if there is any."""
    files = sorted((name for name in attached if name.startswith("code/")), key=lambda name: name.endswith(".o"))
    own = (name for name in files for kernel in report.kernels[:1] if f".{kernel.name}_kernel" in name)
    return next(own, "code/" if files else None)


def new_issue_link(report: Report, draft: str) -> str:
    """Fills the form with as much of the draft as survives GitHub's sign-in page, which encodes the link again."""
    script_end = draft.find("\n## ", draft.find("\n## Script") + 1)
    parts = (draft[:end] + _CUT_SHORT for end in (script_end, draft.find("\n## Script")))
    issues = f"https://github.com/{repository(report)}/issues"
    links = (f"{issues}/new?{urlencode({'title': words.title(report), 'body': body})}" for body in (draft, *parts, ""))
    return next(link for link in links if len(_SIGN_IN + quote(link, safe="")) <= limits.URL_CHARACTERS)


def search_links(report: Report) -> list[str]:
    """Returns links that search the issues of both XLA and JAX for duplicates.

    Most of XLA's faults are first reported to JAX.
    """
    word = report.criterion.search_word
    query = quote(" ".join(["is:issue", report.setup.backend, *report.kinds[:2], word]).strip())
    return [f"https://github.com/{each}/issues?q={query}" for each in _REPOSITORIES.values()]


def gh_command(report: Report, folder: Path) -> str:
    return shlex.join(
        [
            "gh",
            "issue",
            "create",
            "--repo",
            repository(report),
            "--title",
            words.title(report),
            "--body-file",
            str(folder / "issue.md"),
        ]
    )
