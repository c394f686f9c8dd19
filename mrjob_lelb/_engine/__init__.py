"""A map or reduce task: blocks, spill, the conditional combiner and stores.

It needs only the standard library, from Python 3.8, and leaves its process's global state alone.
"""
