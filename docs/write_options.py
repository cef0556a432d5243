"""Writes the table of options in commands.md from what `--help` prints: python docs/write_options.py"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from xlamin.cli import main

PAGE = Path(__file__).with_name("commands.md")
TABLE = re.compile(r"^\| option \| of \|.*?\n\n", re.DOTALL | re.MULTILINE)


def commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def page() -> str:
    """Returns the page with its table up to date. Commands that share an option share its row."""
    rows = defaultdict(list)
    for name, command in commands(main):
        for option in command.params:
            if isinstance(option, click.Option) and (record := option.get_help_record(click.Context(command))):
                rows[record[0], option.help].append(name)
    lines = ["| option | of | meaning |", "|---|---|---|"]
    for (option, meaning), names in rows.items():
        text = " ".join(meaning.replace("|", r"\|").split())
        lines.append(f"| `{option}` | {', '.join(names)} | {text} |")
    return TABLE.sub(lambda _: "\n".join(lines) + "\n\n", PAGE.read_text(encoding="utf-8"), count=1)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
