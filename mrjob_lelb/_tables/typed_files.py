"""Files of typed columns as one table, in the driver. Columns are matched by name."""

from __future__ import annotations

import json
from typing import Any, Sequence

import pyarrow as pa

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.schemas import CATEGORIES, Schema
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table, TypedTable
from mrjob_lelb._tables.headers import places_of


def describe_typed(
    sources: Sequence[Source], fields: Sequence[int | str], only_fields: bool
) -> tuple[Table, list[Source]]:
    """The table, and its sources as tasks read them. Only the columns that are read must agree."""
    by_schema = {source.settings["schema"]: source for source in reversed(sources)}
    schema = schemas.loaded(sources[0].settings["schema"])
    names = schema.names
    unknown = [
        field for field in dict.fromkeys(fields) if isinstance(field, str) and not places_of(field, names)
    ]
    paths = [path for path in unknown if schemas.at_path(_no_rows(schema), path) is not None]
    is_narrowed = only_fields and len(set(names)) == len(names)
    places = _places_of_fields(names, fields, paths) if is_narrowed else range(len(names))
    for text, source in reversed(by_schema.items()):
        try:
            schema = _widened(schema, schemas.loaded(text), places, exactly=not is_narrowed)
        except ValueError as error:
            raise LELBError(
                f"{source.name}: its columns differ from those of {sources[0].name}: {error}"
            ) from None
    header = Table(b",", quoted=True).style(names).header()
    table = TypedTable(
        b",",
        True,
        names=names,
        header=header,
        width=len(names),
        paths=paths,
        schema=schemas.serialised(schema),
    )
    if not places:  # the rows are only counted
        return table, [_reading(source, schemas.loaded(source.settings["schema"]), [0]) for source in sources]
    settings = _reading(sources[0], schema, places).settings
    return table, [source._replace(settings=settings) for source in sources]


def arrow_field(table: Table, number: int) -> Any:
    schema = schemas.loaded(table.schema)
    if number <= table.width:
        return schema.field(number - 1).with_nullable(True)
    inside = schemas.at_path(_no_rows(schema), table.name_of(number))
    return pa.field(table.name_of(number), pa.null() if inside is None else inside.type)


def _no_rows(schema: Schema) -> Any:
    return pa.table([pa.nulls(0, kind) for kind in schema.types], names=schema.names)


def _places_of_fields(names: Sequence[str], fields: Sequence[int | str], paths: Sequence[str]) -> list[int]:
    numbers = {
        n for field in fields for n in ([field] if isinstance(field, int) else places_of(field, names))
    }
    return [
        place
        for place, name in enumerate(names)
        if place + 1 in numbers or any(path.startswith(name + ".") for path in paths)
    ]


def _reading(source: Source, schema: Schema, places: Sequence[int]) -> Source:
    read = pa.schema([schema.field(place).remove_metadata() for place in places])
    return source._replace(settings={"schema": schemas.serialised(read)})


def _widened(schema: Schema, other: Schema, places: Sequence[int], exactly: bool) -> Schema:
    """`schema`, in which the columns at `places` hold those of `other` too. Raises ValueError."""
    wanted = [schema.names[place] for place in places]
    lacking = [name for name in wanted if name not in other.names]
    extra = [name for name in other.names if name not in wanted] if exactly else []
    if lacking or extra or (exactly and sorted(wanted) != sorted(other.names)):
        raise ValueError(
            f"it lacks {lacking[0]!r}" if lacking else f"it also has {(extra or other.names)[0]!r}"
        )
    for place, own in zip(places, schemas.places_in(other.names, wanted)):
        field, others = schema.field(place), other.field(own)
        kind = schemas.common_type(field.type, others.type)
        if kind is None:
            raise ValueError(
                f"no type holds both {field.type} and {others.type}, which {field.name!r} is here"
            )
        noted = {**(others.metadata or {}), **(field.metadata or {})}
        if CATEGORIES in noted and field.metadata != others.metadata and pa.types.is_dictionary(kind):
            listed = [json.loads((each.metadata or {}).get(CATEGORIES, "[]")) for each in (field, others)]
            longest = max(listed, key=len)  # a file may have only some of the categories
            noted[CATEGORIES] = json.dumps(list(dict.fromkeys([*longest, *listed[0], *listed[1]])))
            kind = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
        schema = schema.set(
            place, pa.field(field.name, kind, field.nullable or others.nullable, noted or None)
        )
    return schema if schema.metadata == other.metadata else schema.remove_metadata()
