"""Merge Sort inside its tasks."""
