"""A job whose input or result is a table."""
