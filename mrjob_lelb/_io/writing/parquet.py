"""Writing Parquet."""

from __future__ import annotations

import io
import json
import struct
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import ArrowTable
from mrjob_lelb._io.arrow.schemas import Schema
from mrjob_lelb._io.writing.rows import Piece, Rows
from mrjob_lelb._io.writing.typed import conformed

_ROW_GROUP_BYTES = 32 << 20
# In the footer's Thrift: a column of twelve bytes up to its name, and the converted type INTERVAL.
_TWELVE_BYTES, _IS_INTERVAL = b"\x15\x0e\x15\x18\x15%c\x18", b"\x25\x2a"


class ParquetWriter:
    """Gathers rows until they make a row group, which is as large as the task's `memory` allows."""

    def __init__(self, stream: BinaryIO, rows: Rows, compression: str, memory: int) -> None:
        self._rows = rows
        self._memory = memory
        described = rows.table(rows.empty).schema
        self._intervals = [field for field in described if field.type == schemas.INTERVAL]
        self._schema = _as_stored(described)
        self._sink = _Sink(stream)
        self._file = pq.ParquetWriter(self._sink, self._schema, compression=compression or "snappy")
        self._held: list[ArrowTable] = []
        self._held_bytes = 0

    def write(self, piece: Piece) -> None:
        for portion in self._rows.portions(piece, self._memory):
            self.write_table(self._rows.table(portion))

    def write_table(self, table: ArrowTable) -> None:
        self._held.append(conformed(table, self._schema))
        self._held_bytes += table.nbytes
        if self._held_bytes >= min(self._memory // 8, _ROW_GROUP_BYTES):
            self._flush()

    def close(self) -> None:
        with self._sink.stream as stream:
            self._flush()
            ending = self._sink.stream = io.BytesIO()
            self._file.close()
            stream.write(self._with_intervals(ending.getvalue()))

    def _flush(self) -> None:
        if self._held:
            self._file.write_table(pa.concat_tables(self._held).unify_dictionaries())
        self._held, self._held_bytes = [], 0

    def _with_intervals(self, ending: bytes) -> bytes:
        """pyarrow writes an interval only as its twelve bytes. So the footer gets the type afterwards."""
        (length,) = struct.unpack("<I", ending[-8:-4])
        footer = ending[-8 - length : -8]
        for field in self._intervals:
            name = field.name.encode()
            size = bytes([len(name)] if len(name) < 128 else [len(name) & 127 | 128, len(name) >> 7])
            column = _TWELVE_BYTES % (2 * field.nullable) + size + name
            footer = footer.replace(column + b"\0", column + _IS_INTERVAL + b"\0")
        return ending[: -8 - length] + footer + struct.pack("<I", len(footer)) + ending[-4:]


class _Sink(io.RawIOBase):
    """Passes bytes on to a stream that can be exchanged."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self.stream.write(data)


class _Geometry(pa.ExtensionType):  # type: ignore[misc]
    """GeoArrow's type, which pyarrow writes as Parquet's GEOMETRY or GEOGRAPHY."""

    def __init__(self, logical: dict[str, Any]) -> None:
        described = {"crs": logical.get("crs") or "OGC:CRS84"}
        if logical["Type"] == "Geography":
            described["edges"] = logical.get("algorithm", "spherical")
        self._described = json.dumps(described).encode()
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return self._described

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: Any, serialised: bytes) -> _Geometry:
        described = json.loads(serialised)
        kind = "Geography" if "edges" in described else "Geometry"
        return cls({"Type": kind, "crs": described["crs"], "algorithm": described.get("edges")})


def _as_stored(schema: Schema) -> Schema:
    """What the reader noted in the fields' metadata goes back to where other programs look for it."""
    fields, geometries = [], {}
    for field in schema:
        noted = field.metadata or {}
        if schemas.GEOPARQUET in noted:
            geometries[field.name] = json.loads(noted[schemas.GEOPARQUET])
        kind = field.type.storage_type if field.type == schemas.INTERVAL else field.type
        kind = _Geometry(json.loads(noted[schemas.GEOMETRY])) if schemas.GEOMETRY in noted else kind
        fields.append(pa.field(field.name, kind, field.nullable))
    metadata = dict(schema.metadata or {})
    if geometries:
        geo = {"version": "1.0.0", "primary_column": next(iter(geometries)), "columns": geometries}
        metadata[b"geo"] = json.dumps(geo).encode()
    return pa.schema(fields, metadata or None)
