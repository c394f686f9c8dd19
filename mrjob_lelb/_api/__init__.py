"""The ways in from Python: the functions, `LELBJob`, and the plain Streaming scripts."""
