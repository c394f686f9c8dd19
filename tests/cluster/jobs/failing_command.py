"""Its reducer is a command, so the step runs as stock mrjob. The command fails."""

from mrjob.job import MRJob


class FailingCommand(MRJob):
    def reducer_cmd(self):
        return "sh -c 'cat >/dev/null; echo the disk is on fire >&2; exit 7'"


if __name__ == "__main__":
    FailingCommand.run()
