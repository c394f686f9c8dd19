"""The object layout on Redis or Valkey: a hash per reducer, with a field per block of each map attempt."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import Any, Callable, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.secrets import redacted
from mrjob_lelb._engine.stores.store import Parcel, Ticket, retried

# For when the driver dies. Every write and read of a hash starts its time again.
_EXPIRY_SECONDS = 24 * 3600


class ObjectStore:
    """A reducer fetches many blocks in one call, whichever maps wrote them."""

    def __init__(self, uri: str, job_id: str) -> None:
        self.name = f"shuffle store {redacted(uri)}"
        try:
            import redis
        except ImportError:
            raise LELBError(f"{self.name}: redis-py is missing; install mrjob-lelb's [redis] extra") from None
        self._redis: Any = redis
        self._uri = uri
        self._prefix = f"lelb:{job_id}:"
        self._attempt = os.urandom(8).hex()
        self._written = 0
        self._clients: dict[str, Any] = {}

    def put(self, parcels: Sequence[Parcel]) -> list[str]:
        places = []
        hashes: dict[tuple[str, int], dict[str, bytes]] = defaultdict(dict)
        for parcel in parcels:
            self._written += 1
            field = f"{self._attempt}:{self._written}"
            hashes[parcel.host, parcel.reducer][field] = parcel.data
            places.append(f"{parcel.host} {field}")
        for (host, reducer), fields in hashes.items():
            self._on_hash(host, reducer, "hset", mapping=fields)
        return places

    def finish(self) -> None:
        for client in self._clients.values():
            client.close()

    def get(self, reducer: int, tickets: Sequence[Ticket]) -> list[bytes]:
        host = tickets[0].place.split()[0]
        fields = [ticket.place.split()[1] for ticket in tickets]
        found: list[bytes] = self._on_hash(host, reducer, "hmget", keys=fields)
        if any(data is None for data in found):
            raise LELBError(
                f"{self._name_on(host)}: a block is missing; was it evicted, or the server restarted?"
            )
        return found

    def check(self, hosts: Sequence[str]) -> None:
        for host in sorted(set(hosts)):
            self._call(host, lambda client: client.ping())
            if self._call(host, self._is_in_cluster_mode):
                raise LELBError(
                    f"{self._name_on(host)}: the server is in cluster mode, where each node takes only some "
                    "keys; use a plain server, or one on each worker with redis://{host}"
                )

    def clear(self, hosts: Sequence[str]) -> None:
        faults = []
        for host in sorted(set(hosts)):
            keys = [f"{self._prefix}{reducer}" for reducer, own in enumerate(hosts) if own == host]
            try:
                self._call(host, lambda client, keys=keys: client.delete(*keys))
            except LELBError as fault:  # the other hosts are still cleared
                faults.append(fault)
        self.finish()
        if faults:
            raise faults[0]

    def _is_in_cluster_mode(self, client: Any) -> bool:
        try:
            return bool(client.info("cluster").get("cluster_enabled"))
        except self._redis.ResponseError:  # a proxy, or a user who may not ask
            return False

    def _on_hash(self, host: str, reducer: int, command: str, **arguments: Any) -> Any:
        key = f"{self._prefix}{reducer}"

        def with_expiry(client: Any) -> Any:
            # One transaction, so that no hash is ever left without its expiry.
            pipeline = client.pipeline(transaction=command == "hset")
            getattr(pipeline, command)(key, **arguments)
            return pipeline.expire(key, _EXPIRY_SECONDS).execute()[0]

        return self._call(host, with_expiry)

    def _call(self, host: str, action: Callable[..., Any]) -> Any:
        uri = self._uri.replace("{host}", host)
        try:
            if uri not in self._clients:
                self._clients[uri] = self._redis.from_url(uri, socket_connect_timeout=5, socket_timeout=120)
        except ValueError:  # its text may quote the password
            raise LELBError(f"{self.name}: not a valid URI; percent-encode any password") from None
        try:
            return retried(
                lambda: action(self._clients[uri]), (self._redis.ConnectionError, self._redis.TimeoutError)
            )
        except self._redis.RedisError as error:
            # A failed transaction quotes its whole command, blocks and all, before the cause.
            cause = str(error).rpartition("caused error: ")[2][:200]
            raise LELBError(f"{self._name_on(host)}: {cause}") from None

    def _name_on(self, host: str) -> str:
        return self.name.replace("{host}", host)
