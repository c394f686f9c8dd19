"""Plain paths and URIs behind one interface."""

from __future__ import annotations

from typing import Any

from mrjob_lelb._io.files import Files, LocalFiles, is_uri


class AnyFiles:
    """Sends plain paths to `local`, and URIs to `remote`: Hadoop's files on a cluster, and otherwise S3."""

    def __init__(self, remote: Files | None = None, local: Files | None = None) -> None:
        self._remote = remote
        self._local = local or LocalFiles()

    def __getattr__(self, operation: str) -> Any:
        return lambda path, *more: getattr(self._files_of(path), operation)(path, *more)

    def _files_of(self, path: str) -> Files:
        if not is_uri(path):
            return self._local
        if not self._remote:
            from mrjob_lelb._io.s3_files import S3Files

            self._remote = S3Files()
        return self._remote
