"""`--requirements`: packages that are installed on the driver, for the workers' Python, and sent to them."""
