"""The child process in which a user's code runs, and its standard streams."""
