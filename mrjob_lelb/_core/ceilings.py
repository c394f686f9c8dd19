"""The stated limits. docs/reference/input.md lists them for users."""

MAX_LINE_BYTES = 128 << 20
MAX_NODES = 10_000
MAX_REDUCERS = 10_000
MAX_MAPS = 100_000
MAX_MAPS_TIMES_REDUCERS = 100_000_000  # every map tells every reducer what it sent
# Units plus reducers bound the number of parts, whose five-digit names must sort in key order.
MAX_UNITS = 80_000
MAX_DOCUMENT_BYTES = 128 << 20
MAX_DOCUMENT_DEPTH = 16
MAX_COUNTS_BYTES = 512 << 20
MAX_HEADER_BYTES = 1 << 20
MAX_FIELD = 1_000_000
