"""Backends: each knows its topology, and how to run a step that is described as data."""
