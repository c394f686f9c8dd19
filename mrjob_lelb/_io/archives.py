"""Unpacking an archive that a job ships. mrjob's `unarchive` writes wherever a member's name points."""

from __future__ import annotations

import os

from mrjob_lelb._core.errors import LELBError


def unpack(archive: str, directory: str, name: str) -> None:
    """`name` is how the user knows the archive. No member lands outside `directory`."""
    import tarfile
    import zipfile

    def within(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        # A symbolic link may point anywhere, as a virtual environment's does. Nothing is written through it.
        return (tarfile.tar_filter if member.issym() else tarfile.data_filter)(member, path)

    os.makedirs(directory, exist_ok=True)
    try:
        if tarfile.is_tarfile(archive):
            if not hasattr(tarfile, "data_filter"):
                raise LELBError(
                    f"{name}: a tar file is unpacked safely only by Python 3.10.12, 3.11.4 or later"
                )
            with tarfile.open(archive) as tar:
                tar.extractall(directory, filter=within)
        else:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(directory)  # it drops `..` and a leading slash from names
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise LELBError(f"{name}: cannot unpack the archive: {error}") from None
