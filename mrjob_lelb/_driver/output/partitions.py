"""--partition-by in the driver: finding the columns, and moving the parts' files into Hive's layout."""

from __future__ import annotations

import os
from typing import Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.keytext import escape, shorten
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.partitions import HAD_EMPTY_TEXT, partitions_in
from mrjob_lelb._engine.parts import listed_parts, part_name
from mrjob_lelb._io import hive
from mrjob_lelb._io.files import Files, is_uri, side_by_side
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.partitioning import partitioner_of
from mrjob_lelb._io.writing.rows import Rows
from mrjob_lelb._report.numbers import counted
from mrjob_lelb._tables.headers import places_of
from mrjob_lelb._tables.options import parse_field

_EMPTY_FILES_MEMORY = 1 << 20


def partitioned(output: Output, rows: Rows, fields: Sequence[str]) -> Output:
    """The output of these rows, with the columns' exact names, and a header that lacks them."""
    names = [_name_of(field, rows) for field in fields]
    if len(set(names)) < len(names):
        raise UsageError(f"--partition-by names the column {max(names, key=names.count)!r} twice")
    others = [name for name in rows.names or () if name not in names]
    header = output.file_format.header(others) if rows.named else b""
    output = output._replace(partition_by=names, every_header=escape(header))
    partitioner_of(output, rows)  # so that no job is started in vain
    return output


def lay_out_partitions(run: Run, parts: str, output: Output, directory: str) -> Output:
    """`part-00003/7` becomes `year=2013/part-00003`. An empty result is one file that has all columns."""
    files, waits = run.files, is_uri(directory)
    listed = listed_parts(files, parts)
    indexes = side_by_side(lambda part: partitions_in(files, part.path), listed, waits)
    partitions = {partition for index in indexes for partition in index}
    if not partitions:
        return _write_empty(files, output, directory)
    _make_directories(files, directory, partitions)
    moves = [
        (f"{part.path}/{number}", f"{directory}/{partition}/{part.name}")
        for part, index in zip(listed, indexes)
        for number, partition in enumerate(index)
    ]
    side_by_side(lambda move: files.rename(*move), moves, waits)
    run.record.notes.append(f"wrote {counted(len(partitions), 'partition')} in {counted(len(moves), 'file')}")
    if any(side_by_side(lambda part: files.stat(f"{part.path}/{HAD_EMPTY_TEXT}"), listed, waits)):
        _warn(run, f"an empty text is written as {hive.NULL}, as by Hive and Spark, and reads back as null")
    for place, name in enumerate(output.partition_by):
        if all(partition.split("/")[place].endswith(f"={hive.NULL}") for partition in partitions):
            _warn(run, f"no row has a value for {name!r}")
    return output


def _warn(run: Run, text: str) -> None:
    run.backend.caller.warn(f"--partition-by: {text}")
    run.record.notes.append(f"--partition-by: {text}")


def _name_of(field: str, rows: Rows) -> str:
    """Rows of JSON have no list of names, and those without a header have only numbers."""
    if rows.names is None and rows.named:
        return field
    wanted = parse_field(field, "--partition-by")
    if rows.names is None:
        if isinstance(wanted, str):
            raise UsageError(f"--partition-by {field}: the table has no header, so give a field's number")
        return f"column{wanted}"
    places = places_of(field, rows.names) or ([wanted] if isinstance(wanted, int) else [])
    if not places or places[0] > len(rows.names):
        listed = shorten(os.fsencode(", ".join(rows.names)), 200)
        raise LELBError(f"--partition-by {field}: the result has no such column; it has {listed}")
    return rows.names[places[0] - 1]


def _make_directories(files: Files, directory: str, partitions: set[str]) -> None:
    if is_uri(directory):
        side_by_side(files.mkdir, [f"{directory}/{partition}" for partition in partitions])
        return
    split = [partition.split("/") for partition in partitions]
    for partition in sorted({"/".join(names[: n + 1]) for names in split for n in range(len(names))}):
        if files.stat(f"{directory}/{partition}"):
            raise LELBError(
                f"--partition-by: this file system takes {partition} for another partition's name, "
                "since it ignores case or accents"
            )
        files.mkdir(f"{directory}/{partition}")


def _write_empty(files: Files, output: Output, directory: str) -> Output:
    rows = output.load_rows()
    header = output.file_format.header(rows.names or ()) if rows.named else b""
    stream = files.create(f"{directory}/{part_name(0)}{output.suffix}")
    output.file_format.open(stream, rows, header, output.compression, _EMPTY_FILES_MEMORY).close()
    return output._replace(partition_by=(), every_header=escape(header))
