"""A real S3 server on loopback, for the benchmarks and the tests."""

from __future__ import annotations

import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any

SCRIPT = str(Path(__file__).parents[2] / "hadoop_conf" / "test-s3")


def variables_for(address: str) -> dict[str, str]:
    printed = subprocess.run([SCRIPT, "variables", address], stdout=subprocess.PIPE, text=True, check=True)
    return dict(line.split("=", 1) for line in printed.stdout.split())


class S3Server:
    """It has the bucket `data`, and keeps its objects when it is stopped and started."""

    def __init__(self, directory: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.variables = variables_for(self.address)
        self._directory = directory
        subprocess.run([SCRIPT, "fetch"], check=True)

    def start(self) -> None:
        self.process = subprocess.Popen(
            [SCRIPT, "serve", self.address, self._directory], stdout=subprocess.DEVNULL
        )
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.poll() is None:
            try:
                without_proxy.open(f"http://{self.address}/minio/health/cluster").close()
                return
            except OSError:
                time.sleep(0.05)
        raise RuntimeError("MinIO did not start")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def client(self) -> Any:
        """pyarrow's own. Set `variables` in this process's environment first."""
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(
            endpoint_override=self.variables["AWS_ENDPOINT_URL"],
            region=self.variables["AWS_REGION"],
            access_key=self.variables["AWS_ACCESS_KEY_ID"],
            secret_key=self.variables["AWS_SECRET_ACCESS_KEY"],
        )
