"""`group`: aggregates for each key."""
