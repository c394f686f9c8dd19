"""The `wordcount` command: `kind` is its part in the driver, and `kernel` its part in the tasks."""
