"""`--help`: a command's own and everyday options, examples, and then the other options by topic."""

from __future__ import annotations

from typing import Any, Sequence

import click

# By the options' Python names, in the order shown. Any other is a command's own, and leads the first list.
EVERYDAY = "Everyday options"
TOPICS = {
    EVERYDAY: "output output_file overwrite limit runner workers report quiet",
    "Reading": "skip decimal_mark date_format jsonl encoding escape_char comment recursive hive",
    "Writing": "output_format output_compression partition_by offset",
    "Long jobs": "checkpoint resume_from max_errors max_bad_records max_bad_files",
    "Tasks": "reducers maps memory fixed_tasks kernel nodes",
    "Clusters": "requirements target_python jobconf conf_path shuffle no_overlap compress",
    "Sampling and planning": "plan save_plan learn_from algorithm balance complexity capacities tolerance "
    "ltv combine seed sample_bytes sample_on",
    "Debugging": "dry_run in_process profile verbose",
}
_TOPIC_OF = {name: topic for topic, names in TOPICS.items() for name in names.split()}
_PLACE_OF = {name: place for place, name in enumerate(_TOPIC_OF)}


def options_by_topic(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    """How each option of the context's command is spelled, and its help."""
    sections: dict[str, list[tuple[str, str]]] = {topic: [] for topic in TOPICS}
    options = [param for param in context.command.params if isinstance(param, click.Option)]
    for option in sorted(options, key=lambda option: _PLACE_OF.get(option.name or "", -1)):
        row = option.get_help_record(context)
        if row:
            sections[_TOPIC_OF.get(option.name or "", EVERYDAY)].append(row)
    return {topic: rows for topic, rows in sections.items() if rows}


class SectionedCommand(click.Command):
    """A command with too many options for one list."""

    def __init__(self, *args: Any, examples: Sequence[str] = (), **more: Any) -> None:
        super().__init__(*args, **more)
        self._examples = examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for topic, rows in options_by_topic(ctx).items():
            with formatter.section(topic):
                formatter.write_dl(rows)
            if topic == EVERYDAY and self._examples:
                with formatter.section("Examples"):
                    for example in self._examples:
                        formatter.write(f"  mrjob-lelb {example}\n")
