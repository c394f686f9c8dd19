"""The errors that users see, each as one message."""


class LELBError(Exception):
    """A run could not be done. Nothing was published."""


class UsageError(LELBError):
    """The options are wrong, or contradict each other."""
