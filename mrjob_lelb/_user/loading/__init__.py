"""Finding a user's job class, in the driver and again in each task."""
