"""A user's mapper and combiner, in a map task and in the sampling job."""
