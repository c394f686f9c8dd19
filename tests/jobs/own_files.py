"""On a cluster, each task puts a file in its output directory. The first attempt of each then fails."""

import subprocess

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob


class OwnFiles(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--hadoop", help="the command")

    def mapper(self, _, row):
        yield row["name"], 1

    def mapper_final(self):
        self.leave("map", "/_maps")

    def reducer(self, name, counts):
        yield name, sum(counts)
        self.leave("reducer", "")

    def leave(self, phase, below):
        directory = jobconf_from_env("mapreduce.task.output.dir") + below
        if below:
            self.hadoop("-mkdir", "-p", directory)
        is_first = self.hadoop("-mkdir", f"/own-files-{jobconf_from_env('mapreduce.task.id')}") == 0
        assert (
            self.hadoop("-put", "-", f"{directory}/{'lost' if is_first else 'won'}", text=f"{phase}\n") == 0
        )
        assert not is_first

    def hadoop(self, *args, text=""):
        return subprocess.run([self.options.hadoop, "fs", *args], input=text.encode()).returncode


if __name__ == "__main__":
    OwnFiles.run()
