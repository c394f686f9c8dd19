"""fit.py as its users run it today: python -m benchmarks.apply.peers pandas|dask|pyspark LAKE KEY OUTPUT

Each reads only the columns that ours does, and keeps the group whose key is null.
"""

from __future__ import annotations

import os
import sys

from benchmarks.apply.fit import COLUMNS, fit


def pandas(lake: str, key: str, output: str) -> None:
    import pandas as pd

    groups = pd.read_parquet(lake, columns=[key, *COLUMNS]).groupby(key, dropna=False)
    groups[COLUMNS].apply(fit).reset_index(key).to_parquet(output, index=False)


def dask(lake: str, key: str, output: str) -> None:
    import dask.dataframe as dd

    groups = dd.read_parquet(lake, columns=[key, *COLUMNS]).groupby(key, dropna=False)
    fits = groups[COLUMNS].apply(fit, meta={"flights": "int64", "slope": "float64"}).compute()
    fits.reset_index(0).set_axis([key, "flights", "slope"], axis=1).to_parquet(output, index=False)


def pyspark(lake: str, key: str, output: str) -> None:
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    cores = len(os.sched_getaffinity(0))
    with SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate() as session:
        flights = session.read.parquet(lake).select(key, *COLUMNS)
        schema = f"{key} {dict(flights.dtypes)[key]}, flights long, slope double"
        fits = flights.groupBy(key).applyInPandas(
            lambda rows: fit(rows).assign(**{key: rows[key].to_numpy(object)[:1]}), schema
        )
        fits.write.parquet(output)


if __name__ == "__main__":
    {"pandas": pandas, "dask": dask, "pyspark": pyspark}[sys.argv[1]](*sys.argv[2:])
