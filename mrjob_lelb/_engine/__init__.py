"""What runs inside a map or reduce task. It needs only the standard library, from Python 3.8."""
