"""Commands on tables: `sort`, `group` and `join`.

In the driver, `options` and `preparing` turn files into a described table. In a task, rows travel as batches
that carry their key as bytes (`keys`). There are two kinds of batch, with the same methods: `arrow_rows`
holds typed columns, and `rows` holds plain Python, for workers without pyarrow and for the definitions in
`jobs/`. Each operator is written once against those methods, and has an `arrow` and a `stdlib` module for
the rest.
"""
