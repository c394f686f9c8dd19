"""The kernel that sorts lines: plain ones, CSV and JSON. `_tables/sort` has the command and its keys."""
