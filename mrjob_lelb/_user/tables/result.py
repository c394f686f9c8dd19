"""How the lines that a job's last step writes read as a table, without the job's own code."""

from __future__ import annotations

from typing import Any

from mrjob import protocol

from mrjob_lelb._io.writing.records import PairRows
from mrjob_lelb._io.writing.rows import Layout
from mrjob_lelb._user.records import quick_json

_QUICK_READERS = {"JSONProtocol": quick_json.read_pair, "JSONValueProtocol": quick_json.read_value}
_PLAIN = ("Bytes", "Text", "Repr")  # a pickle may need the job's classes


class ProtocolRows(PairRows):
    """In one of mrjob's own protocols."""

    def __init__(self, name: str) -> None:
        super().__init__(_QUICK_READERS.get(name) or getattr(protocol, name)().read)


def output_schema(job: Any) -> Any:
    """None for anything but pyarrow's, since an older job may use the name for something else."""
    schema = getattr(job, "OUTPUT_SCHEMA", None)
    return schema if (type(schema).__module__, type(schema).__name__) == ("pyarrow.lib", "Schema") else None


def layout_of_protocol(job: Any) -> Layout:
    """The default layout where only the job's own protocol can read the lines."""
    kind = type(job.output_protocol())
    name = kind.__name__[max(kind.__name__.find("JSON"), 0) :]  # any library's JSON reads as the standard's
    if kind.__module__ == protocol.__name__ and (name in _QUICK_READERS or name.startswith(_PLAIN)):
        return Layout(f"{__name__}:ProtocolRows", {"name": name})
    return Layout()
