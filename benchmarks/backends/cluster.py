"""The test cluster, for the benchmarks and the cluster tests."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator, Sequence

SCRIPT = str(Path(__file__).parents[2] / "hadoop_conf" / "test-cluster")
LELB = str(Path(sys.executable).with_name("mrjob-lelb"))
VERSIONS = ("0.20.2", "3.4.2")
# Java 8's own reservations exceed the virtual memory that YARN allows by default. Our jobs see to that.
PLAIN_JAVA = "mapred.child.java.opts=-XX:CompressedClassSpaceSize=128m -XX:ReservedCodeCacheSize=64m -Xmx512m"
WORKERS = ("worker1", "worker2", "worker3")
S3_ADDRESS = "10.77.0.1:9000"  # the master's


class Cluster:
    """A running test cluster."""

    def __init__(self, version: str) -> None:
        self.version = version
        self.yarn = not version.startswith("0.")
        self.home = Path(self._script("fetch", version).strip(), "live")

    def command(self, *args: object, host: str = "master") -> list[str]:
        return [SCRIPT, "on", host, *map(str, args)]

    def run(
        self, *args: object, host: str = "master", check: bool = True
    ) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(self.command(*args, host=host), capture_output=True, stdin=subprocess.DEVNULL)
        if check and done.returncode:
            raise RuntimeError(f"{args} failed:\n{done.stderr.decode(errors='replace')[-3000:]}")
        return done

    def put(self, files: Sequence[Path], directory: str) -> str:
        """Store the files on the workers in turn."""
        if self.yarn:
            self.run("hadoop", "fs", "-mkdir", "-p", directory)
        for number, file in enumerate(files):
            host = WORKERS[number % len(WORKERS)]
            self.run("hadoop", "fs", "-put", file, f"{directory}/{file.name}", host=host)
        return f"hdfs://{directory}"

    def cat(self, directory: str) -> bytes:
        return self.run("hadoop", "fs", "-cat", f"{directory}/part-*").stdout

    def listing(self, directory: str) -> str:
        recursively = ("-ls", "-R") if self.yarn else ("-lsr",)
        return self.run("hadoop", "fs", *recursively, directory, check=False).stdout.decode()

    def remove(self, directory: str) -> None:
        self.run("hadoop", "fs", "-rmr", "-skipTrash", directory, check=False)

    def start_s3(self) -> None:
        self._script("s3")

    def bytes_sent(self) -> int:
        return int(self._script("bytes"))

    def limit_links(self, rate: str) -> None:
        self._script("rate", rate)

    def stop_worker(self, host: str) -> None:
        self._script("stop-worker", host.removeprefix("worker"))

    def application_master(self) -> tuple[str, int]:
        """The host and the process of the one that runs."""
        for host in WORKERS:
            listed = subprocess.run(["ip", "netns", "pids", f"tb-{host}"], capture_output=True, check=True)
            for process in map(int, listed.stdout.split()):
                with contextlib.suppress(OSError):
                    arguments = Path(f"/proc/{process}/cmdline").read_bytes().split(b"\0")
                    if b"org.apache.hadoop.mapreduce.v2.app.MRAppMaster" in arguments:
                        return host, process
        raise LookupError("no application master runs")

    def kill_application_master(self) -> None:
        os.kill(self.application_master()[1], signal.SIGKILL)

    @contextlib.contextmanager
    def redis(self, *hosts: str, password: str = "open-sesame") -> Iterator[None]:
        """A server on port 6379 of each host."""
        settings = ("--save", "", "--requirepass", password)
        servers = [
            subprocess.Popen(self.command("redis-server", *settings, host=host), stdout=subprocess.DEVNULL)
            for host in hosts
        ]
        try:
            for host in hosts:
                deadline = time.monotonic() + 20
                while (
                    self.redis_cli(host, "ping", password=password) != "PONG" and time.monotonic() < deadline
                ):
                    time.sleep(0.1)
            yield
        finally:
            for host, server in zip(hosts, servers):
                self.redis_cli(host, "shutdown", password=password)
                server.wait()

    def redis_cli(self, host: str, *args: str, password: str = "open-sesame") -> str:
        return self.run("redis-cli", "-a", password, *args, host=host, check=False).stdout.decode().strip()

    @staticmethod
    def _script(*args: str) -> str:
        return subprocess.run([SCRIPT, *args], stdout=subprocess.PIPE, text=True, check=True).stdout


@contextlib.contextmanager
def running(version: str, *settings: str, traits: Sequence[str] = ()) -> Iterator[Cluster]:
    """hadoop_conf/test-cluster lists the traits."""
    try:
        environment = {**os.environ, "TESTBED_SETTINGS": " ".join(settings)}
        subprocess.run([SCRIPT, "up", version, *traits], env=environment, stdout=sys.stderr, check=True)
        yield Cluster(version)
    finally:
        subprocess.run([SCRIPT, "down"], check=True)
