"""The backends on one machine."""
