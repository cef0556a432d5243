"""Writes progress to stderr and results to stdout: live on a terminal, and as plain lines when piped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from xlamin.capture.recording import Recording
from xlamin.pipeline.request import Progress
from xlamin.report import account, summary

_PIPED_WIDTH = 200


def _text(line: str, style: str = "") -> Text:
    """Returns the line as plain Text, so that a user's text acts neither as markup nor as an escape sequence."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", line), style)


class Terminal(Progress):
    def __init__(self, *, shows_account: bool = False) -> None:
        self._shows_account = shows_account
        self._errors = Console(stderr=True, soft_wrap=True)
        self._status = self._errors.status("", refresh_per_second=2)  # drawing takes CPU from the timings

    def __enter__(self) -> "Terminal":
        if self._errors.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def say(self, text: str) -> None:
        self._status.update("")
        self._errors.print(_text(text, "bold" if text.startswith("Found") else "dim"))

    @contextmanager
    def script_running(self) -> Iterator[None]:
        self._status.stop()  # it would draw over the script's output
        yield
        self.__enter__()

    def account(self, recording: Recording) -> None:
        if self._shows_account and recording.account:
            self._status.stop()
            show(account.lines(recording.account, recording.functions, was_stopped=bool(recording.stopped)))

    def searching(self, ops: int, ratio: float | None, trials: int, seconds_left: float, improved: bool) -> None:
        line = summary.status(ops, ratio, trials, seconds_left)
        if self._errors.is_terminal:
            self._status.update(_text(line))
        elif improved:
            self._errors.print(_text(line))


def show(lines: Iterable[str]) -> None:
    console = Console(soft_wrap=True)
    for line in lines:
        heading = line.endswith(":") and not line.startswith(" ")
        if heading and console.is_terminal:
            console.print()
        console.print(_text(line, "bold" if heading or line.startswith(("[", "Fixed")) else ""))


def show_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    is_terminal = Console().is_terminal
    table = Table(*columns, box=box.SIMPLE_HEAD if is_terminal else None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_text, row))
    Console(width=None if is_terminal else _PIPED_WIDTH).print(table)
