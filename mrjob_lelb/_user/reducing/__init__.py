"""A user's reducer, and the pieces of a split key."""
