"""`join`: the rows of two tables that have the same key."""
