"""Jobs over lines of key, tab, value, which declare their rows."""

from mrjob_lelb import LELBJob

# isort: split
from mrjob.protocol import TextProtocol


class Groups(LELBJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol
    REDUCER_ROWS = "per_key"

    def reducer(self, key, values):
        yield key, " ".join(sorted(values))


class EachValue(Groups):
    INTERNAL_PROTOCOL = TextProtocol
    REDUCER_ROWS = "per_value"
    SORT_VALUES = True

    def reducer(self, key, values):
        for value in values:
            yield key, value


if __name__ == "__main__":
    Groups.run()
