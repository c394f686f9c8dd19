"""Many runs in one Spark application, since starting one costs more than all that they check.

`Session` starts this file as a program, which calls the Python API for each line of its input. The first
run decides the application's settings and files, so it must be the one that ships the most.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
EVENTFUL = HERE / "eventful.py"


def quiet_spark(directory):
    """An environment in which a local Spark starts soon, and listens on loopback alone."""
    flags = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = f"spark.ui.enabled false\nspark.driver.host 127.0.0.1\nspark.driver.extraJavaOptions {flags}\n"
    (directory / "spark-defaults.conf").write_text(settings)
    ours = {"SPARK_CONF_DIR": str(directory), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    return {**os.environ, **ours}


class Session:
    """The program, and its application."""

    def __init__(self, directory, mrjob_args, prefix=(), environment=None):
        self._directory = directory
        self._mrjob_args = [*mrjob_args, "--local-tmp-dir", str(directory)]
        self._runs = 0
        self.process = subprocess.Popen(
            [*prefix, sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    def begin(self, function, *args, options=None, **keywords):
        self._runs += 1
        # The application goes on using the first run's files.
        mrjob_args = self._mrjob_args + ["--cleanup", "HADOOP_TMP"] * (self._runs == 1)
        options = {"runner": "spark", "mrjob_args": mrjob_args, **(options or {})}
        request = [function, args, keywords, options, self._directory / "stdout"]
        self.process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        self.process.stdin.flush()

    def end(self):
        """What the run printed, and its report or its error."""
        reply = json.loads(self.process.stdout.readline())
        return (self._directory / "stdout").read_bytes(), reply

    def run(self, function, *args, **keywords):
        self.begin(function, *args, **keywords)
        printed, report = self.end()
        assert "raised" not in report, report["raised"]
        return printed, report

    def error(self, function, *args, **keywords):
        self.begin(function, *args, **keywords)
        return self.end()[1]["raised"]

    def close(self):
        if self.process.returncode is None:
            self.process.communicate()


def serve():
    import mrjob_lelb
    from mrjob_lelb._backends.spark import backend, connection

    class Kept(connection.Connection):
        address = None

        def connect(self):
            if not self.address:
                super().connect()

        def call(self, method, **arguments):
            if method == "start":
                self.address = self.address or super().call(method, **arguments)
                return self.address
            return super().call(method, **arguments)

        def close(self):
            pass

    kept = []

    def kept_connection(*args):
        kept.extend([] if kept else [Kept(*args)])
        return kept[0]

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    backend.Connection = kept_connection
    for function, args, keywords, options, printed in map(json.loads, sys.stdin):
        with open(printed, "wb") as stdout:
            try:
                options = mrjob_lelb.Options(**options)
                reply = getattr(mrjob_lelb, function)(
                    *args, options=options, stdout=stdout, **keywords
                ).report
            except (mrjob_lelb.LELBError, KeyboardInterrupt) as error:
                reply = {"raised": str(error) or type(error).__name__}
        print(json.dumps(reply), flush=True)
    for each in kept:
        connection.Connection.close(each)


if __name__ == "__main__":
    serve()
