"""Handing back, in the driver: when to ask a slow task for its work, and what to do with that work."""
