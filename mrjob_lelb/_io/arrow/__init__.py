"""Helpers for pyarrow: arrays, the types of columns, and values as text. Each module imports pyarrow."""
