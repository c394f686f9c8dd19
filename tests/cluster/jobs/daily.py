"""From a table of sales to typed rows."""

import datetime
from decimal import Decimal

import pyarrow as pa
from mrjob.job import MRJob


class Daily(MRJob):
    OUTPUT_SCHEMA = pa.schema(
        {"id": pa.int32(), "price": pa.decimal128(4, 2), "shop": "string", "day": "date32"}
    )

    def mapper(self, _, row):
        yield int(row["id"]), row

    def reducer(self, number, rows):
        (row,) = rows
        day = datetime.date.fromisoformat(row["day"])
        yield number, {"price": Decimal(row["price"]), "shop": row["shop"] or None, "day": day}


if __name__ == "__main__":
    Daily.run()
