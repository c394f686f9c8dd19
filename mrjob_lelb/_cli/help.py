"""`--help`: the few options that most people need, then the rest by topic, then examples."""

from __future__ import annotations

from typing import Any, Sequence

import click

# By the options' Python names. All others, a kind's own among them, come first.
_TOPICS = {
    "Input": "jsonl encoding escape_char comment recursive hive max_bad_records max_bad_files max_errors",
    "Output": "output_format output_compression partition_by overwrite offset",
    "Tasks": "maps nodes workers memory kernel fixed_tasks in_process checkpoint resume_from "
    "requirements worker_python jobconf conf_path",
    "Sampling and planning": "algorithm ltv tolerance combine complexity balance capacities learn_from "
    "plan save_plan seed sample_bytes sample_on",
    "The shuffle": "shuffle no_overlap compress",
    "Seeing what happens": "profile dry_run verbose quiet help",
}
_TOPIC_OF = {name: topic for topic, names in _TOPICS.items() for name in names.split()}


class SectionedCommand(click.Command):
    """A command with too many options for one list."""

    def __init__(self, *args: Any, examples: Sequence[str] = (), **more: Any) -> None:
        super().__init__(*args, **more)
        self._examples = examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {topic: [] for topic in ("Options", *_TOPICS)}
        for param in self.get_params(ctx):
            row = param.get_help_record(ctx) if isinstance(param, click.Option) else None
            if row:
                sections[_TOPIC_OF.get(param.name or "", "Options")].append(row)
        for topic, rows in sections.items():
            if rows:
                with formatter.section(topic):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self._examples:
            with formatter.section("Examples"):
                for example in self._examples:
                    formatter.write(f"  mrjob-lelb {example}\n")
