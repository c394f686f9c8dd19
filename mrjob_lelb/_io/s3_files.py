"""S3 from this machine, through pyarrow. A cluster's tasks reach it through Hadoop's S3A instead."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import inspect
import io
import os
import re
import time
from typing import Any, BinaryIO, Iterator, cast

from mrjob_lelb._io.files import Entry, copy_file, files_below, side_by_side
from mrjob_lelb._io.remote import SLACK_BYTES, RangeReader, Upload

_LARGEST_COPY = 5 << 30  # that S3 makes in one call, which is the only way that pyarrow has
_ATTEMPTS = 9  # the pauses between them double from 50 ms, and add up to 13 s
_LOST_SECONDS = 10
_DENIED = "access is denied; check the credentials (AWS_ACCESS_KEY_ID or AWS_PROFILE) and the bucket's policy"

_lost: dict[str, float] = {}  # when each endpoint last could not be reached


class S3Files:
    """Paths are `s3://BUCKET/KEY`. A directory is the start of some keys, and a rename is a copy."""

    def stat(self, path: str) -> Entry | None:
        with _reaching(path) as (s3, key):
            found = s3.get_file_info(key)
            if found.type.name == "NotFound":
                _check_bucket(key.partition("/")[0])
                return None
            return _entry(found)

    def children(self, path: str) -> list[Entry]:
        from pyarrow.fs import FileSelector

        with _reaching(path) as (s3, key):
            return sorted(map(_entry, s3.get_file_info(FileSelector(key))))

    def glob(self, pattern: str) -> list[Entry]:
        bucket, *names = pattern[len("s3://") :].rstrip("/").split("/")
        found = [Entry(f"s3://{bucket}", True, 0, 0)]
        for place, name in enumerate(names, 1):
            parents = [entry.path for entry in found if entry.is_dir]
            if re.search(r"[*?\[]", name):
                listed = (entry for some in side_by_side(self._listed, parents) for entry in some)
                # As in a shell, only a dot matches a leading dot.
                shown = (entry for entry in listed if name[0] == "." or entry.name[0] != ".")
                found = [entry for entry in shown if fnmatch.fnmatchcase(entry.name, name)]
            elif place < len(names):
                found = [Entry(f"{parent}/{name}", True, 0, 0) for parent in parents]
            else:
                found = list(filter(None, side_by_side(self.stat, [f"{p}/{name}" for p in parents])))
        return found

    def open(self, path: str) -> BinaryIO:
        with _reaching(path) as (s3, key):
            file = s3.open_input_file(key)

        def fetch(offset: int, length: int) -> Any:
            with _reaching(path):
                return file.read_at(length, offset) if offset < file.size() else b""

        return io.BufferedReader(RangeReader(fetch, file.close, SLACK_BYTES), 1024)

    def create(self, path: str) -> BinaryIO:
        with _reaching(path) as (s3, key):
            file = s3.open_output_stream(key, compression=None)
        upload = Upload(_reaching(path)(file.write), _reaching(path)(file.close))
        return cast(BinaryIO, io.BufferedWriter(upload))

    def mkdir(self, path: str) -> None:
        with _reaching(path) as (s3, key):
            _check_bucket(key.partition("/")[0])
            s3.create_dir(key)

    def mode(self, path: str) -> int:
        raise OSError("S3 has no permission bits")

    def chmod(self, path: str, mode: int) -> None:
        self.mode(path)

    def rename(self, old: str, new: str) -> None:
        found = self.stat(old)
        if found and found.is_dir:
            self.mkdir(new)
            side_by_side(
                lambda name: self.rename(f"{old}/{name}", f"{new}/{name}"), list(files_below(self, old))
            )
            self.delete(old)
        elif found and found.size > _LARGEST_COPY:
            copy_file(self, old, new)
            self.delete(old)
        else:
            with _reaching(old) as (s3, key):
                s3.move(key, _key_of(new))

    def delete(self, path: str) -> None:
        if found := self.stat(path):
            with _reaching(path) as (s3, key):
                (s3.delete_dir if found.is_dir else s3.delete_file)(key)

    def _listed(self, path: str) -> list[Entry]:
        try:
            return self.children(path)
        except FileNotFoundError:
            return []


def endpoint() -> str:
    """Where AWS's own tools would look for one. Without one, the store is Amazon's."""
    import configparser

    config, profile = configparser.RawConfigParser(strict=False), os.environ.get("AWS_PROFILE", "default")
    try:
        config.read(os.path.expanduser(os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")))
    except configparser.Error:  # its text would quote a line, which may hold a key
        raise OSError("AWS's config file cannot be parsed") from None
    section = profile if profile == "default" else f"profile {profile}"
    named = (os.environ.get("AWS_ENDPOINT_URL_S3"), os.environ.get("AWS_ENDPOINT_URL"))
    return next(filter(None, named), "") or config.get(section, "endpoint_url", fallback="")


@contextlib.contextmanager
def _reaching(path: str) -> Iterator[tuple[Any, str]]:
    """The client for a path, and its name there. Any error becomes an OSError of one line."""
    key = _key_of(path)
    try:
        yield _client(key.partition("/")[0], _attempts(), _circumstances()), key
    except ImportError as error:
        raise OSError(f"S3 needs pyarrow with its S3 support: {error}") from None
    except FileNotFoundError:
        raise FileNotFoundError("no such file or directory") from None
    except (OSError, ValueError) as error:
        if "NETWORK_CONNECTION" in str(error):
            _lost[endpoint()] = time.monotonic()
        raise _error(str(error)) from None


def _attempts() -> int:
    """Once the retries have run out, cleaning up must not sit through them again at every step."""
    if _lost and time.monotonic() - _lost.get(endpoint(), -_LOST_SECONDS) < _LOST_SECONDS:
        return 1
    return int(os.environ.get("AWS_MAX_ATTEMPTS", _ATTEMPTS))


def _circumstances() -> tuple[Any, ...]:
    """A forked task must not use its parent's connections, nor close them. A caller may change its keys."""
    return os.getpid(), *((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))


@functools.lru_cache(None)
def _client(bucket: str, attempts: int, circumstances: object) -> Any:
    from pyarrow.fs import AwsDefaultS3RetryStrategy, S3FileSystem, resolve_s3_region

    url = endpoint()
    settings = {
        "endpoint_override": url or None,
        "region": None if url else resolve_s3_region(bucket),
        "retry_strategy": AwsDefaultS3RetryStrategy(attempts - 1),
        "connect_timeout": 5,
        "request_timeout": 60,
        "background_writes": False,  # or all that the network has not taken yet would wait in memory
    }
    if "allow_delayed_open" in (inspect.getdoc(S3FileSystem) or ""):
        settings["allow_delayed_open"] = True  # a small file then takes one call, and not three
    return S3FileSystem(**settings)


def _check_bucket(bucket: str) -> None:
    if _is_missing(bucket, _circumstances()):
        _is_missing.cache_clear()
        raise OSError(f"there is no bucket {bucket}")


@functools.lru_cache(None)
def _is_missing(bucket: str, circumstances: object) -> bool:
    try:
        return bool(_client(bucket, _attempts(), circumstances).get_file_info(bucket).type.name == "NotFound")
    except OSError:  # a policy may allow only some of its keys
        return False


def _error(said: str) -> OSError:
    if re.search(r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH", said):
        return PermissionError(_DENIED)
    if "NETWORK_CONNECTION" in said:
        reason = re.sub(r"(?s).*(curlCode: \d+, |operation: )|; Details.*", "", said)
        return OSError(f"cannot reach {endpoint() or 'S3'}: {reason}")
    return OSError(said.partition("\n")[0])


def _key_of(path: str) -> str:
    return path.partition("://")[2].rstrip("/")


def _entry(info: Any) -> Entry:
    """Times are in milliseconds, as Hadoop's, but whole seconds: only a listing would tell more."""
    is_dir = info.type.name == "Directory"
    return Entry(f"s3://{info.path}", is_dir, info.size or 0, 0 if is_dir else info.mtime_ns // 10**9 * 1000)
