"""The driver: everything that happens before, between and after the tasks. It only calls down."""
