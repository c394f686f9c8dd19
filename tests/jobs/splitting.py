"""A sibling module of a job."""


def words_in(line):
    return line.lower().split()
