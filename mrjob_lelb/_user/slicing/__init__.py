"""Handing back, inside a task: stopping a user's code at a row or key, and keeping the rest for slices."""
