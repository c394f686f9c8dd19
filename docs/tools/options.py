"""Writes docs/reference/options.md from the command line's own declarations: `make docs`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable

import click

from mrjob_lelb._cli import commands
from mrjob_lelb._cli.help import options_by_topic

PAGE = Path(__file__).parents[1] / "reference" / "options.md"


def contexts() -> dict[str, click.Context]:
    top = click.Context(commands)
    return {name: click.Context(commands.get_command(top, name)) for name in commands.list_commands(top)}


def page() -> str:
    """Each option stands once: with its command, or in a section for the commands that share it."""
    of_command = contexts()
    topics = {name: options_by_topic(context) for name, context in of_command.items()}
    rows = {name: [row for rows in topics[name].values() for row in rows] for name in topics}
    of_jobs = set(rows["run"]) & set(rows["wordcount"])
    of_tables = (set(rows["sort"]) & set(rows["join"])) - of_jobs
    readers = [name for name in rows if name != "sample" and of_tables <= set(rows[name])]

    parts = ["# Options", "This page is made from the code, by `make docs`. `--help` shows the same."]
    for name, context in of_command.items():
        arguments = " ".join(context.command.collect_usage_pieces(context)[1:])
        parts += [f"## {name}", f"    mrjob-lelb {name} {arguments}", context.command.help]
        if name == "sample":  # it takes the options of whichever job it samples
            parts.append(
                "`-o COUNTS` is the file to write. It takes that job's options for reading and keys."
            )
        else:
            listed_below = of_jobs | of_tables if name in readers else of_jobs
            parts.append(_table(row for row in rows[name] if row not in listed_below))
        if name == "plan":
            shared = [
                f"`{spelling.split()[0]}`" for spelling, text in rows[name] if (spelling, text) in of_jobs
            ]
            parts.append(f"It also takes {', '.join(flag for flag in shared if '--' in flag)}.")

    parts += ["## Options for tables", f"For `{'`, `'.join(readers)}`."]
    parts += [_table(row for row in rows["sort"] if row in of_tables), "## Options of every job"]
    for topic, shared_rows in topics["run"].items():
        parts += [f"### {topic}", _table(row for row in shared_rows if row in of_jobs)]
    return "\n\n".join(parts) + "\n"


def _table(rows: Iterable[tuple[str, str]]) -> str:
    lines = ["| option | meaning |", "|---|---|"]
    for spelling, text in rows:
        text = re.sub(r"(?<!\S)--[a-z-]+|\S*[*\\]\S*(?<!\.)", r"`\g<0>`", text.removesuffix("  [required]"))
        lines.append("| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in (spelling, text))))
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
