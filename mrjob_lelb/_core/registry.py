"""The kinds of job, the backends and the formats. A new one is a folder and one line here.

Each is named by its import path, and loaded on first use. So no layer imports the ones above it, start-up
stays quick, and a step's description can tell a task on another host which code to run.
"""

from __future__ import annotations

import importlib
from typing import Any

#: By the name of the command.
KINDS = {
    "wordcount": "mrjob_lelb._text.wordcount.kind:WordCountKind",
    "sort": "mrjob_lelb._tables.sort.kind:SortKind",
    "group": "mrjob_lelb._tables.group.kind:GroupKind",
    "join": "mrjob_lelb._tables.join.kind:JoinKind",
    "apply": "mrjob_lelb._tables.apply.kind:ApplyKind",
}

#: By the value of `-r`.
BACKENDS = {
    "inline": "mrjob_lelb._backends.fork.inline:InlineBackend",
    "local": "mrjob_lelb._backends.fork.local:LocalBackend",
    "hadoop": "mrjob_lelb._backends.hadoop.backend:HadoopBackend",
    "spark": "mrjob_lelb._backends.spark.backend:SparkBackend",
}

#: By name, which is also the suffix of its files. A file with any other suffix holds lines.
FORMATS = {
    "lines": "mrjob_lelb._io.formats.lines:Lines",
    "jsonl": "mrjob_lelb._io.formats.json_lines:JsonLines",
    "ndjson": "mrjob_lelb._io.formats.json_lines:JsonLines",
    "parquet": "mrjob_lelb._io.formats.parquet:Parquet",
}


def load(path: str) -> Any:
    """What `package.module:name` names."""
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)
