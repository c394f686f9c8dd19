"""Stores that carry blocks from maps to reducers. Only the list of blocks then goes through Hadoop."""

from __future__ import annotations

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.secrets import redacted
from mrjob_lelb._engine.stores.store import Parcel, Store, Ticket
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Files, LocalFiles

__all__ = ["Parcel", "Store", "Ticket", "is_redis", "open_store"]


def is_redis(uri: str) -> bool:
    return uri.startswith(("redis://", "rediss://"))


def open_store(uri: str, job_id: str, hadoop: Files | None) -> Store:
    """One job's part of a store. `hadoop` is None off a cluster."""
    if is_redis(uri):
        from mrjob_lelb._engine.stores.objects import ObjectStore

        return ObjectStore(uri, job_id)
    from mrjob_lelb._engine.stores.files import FileStore

    if uri.startswith("file:///"):
        return FileStore(uri, uri[len("file://") :], job_id, LocalFiles())
    if "://" not in uri or uri.startswith("file:"):
        raise UsageError(f"--shuffle {redacted(uri)}: give a URI, such as file:///DIR or redis://HOST")
    if hadoop is None and not uri.startswith("s3://"):
        raise UsageError(f"--shuffle {redacted(uri)}: this file system needs -r hadoop or -r spark")
    return FileStore(uri, uri, job_id, hadoop or AnyFiles())
