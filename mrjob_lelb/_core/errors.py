"""The errors that users see, each as one message."""

from __future__ import annotations


class LELBError(Exception):
    """A run could not be done. Nothing was published."""


class UsageError(LELBError):
    """The options are wrong, or contradict each other."""


class DataError(LELBError):
    """The input is at fault, so another attempt would fail too."""


class DamagedFileError(DataError):
    """A file cannot be read whole. The message starts with its name."""


class InputError(DataError):
    """A task's error at one place in the input. The driver turns the place into a file and line."""

    def __init__(self, message: str, source: int, offset: int) -> None:
        super().__init__(message)
        self.place = source, offset


class JobError(LELBError):
    """A user's code raised, maybe at a place in the input. Another attempt might succeed."""

    def __init__(self, message: str, place: tuple[int, int] | None) -> None:
        super().__init__(message)
        self.place = place


class OwnError(LELBError):
    """Under `--in-process`, carries an exception of the job's past our handlers to the caller."""

    def __init__(self, message: str, own: BaseException) -> None:
        super().__init__(message)
        self.own = own


class TooSlowError(Exception):
    """A user's mapper got through too few rows to plan by, in the time that a sample may take."""


def cause_of(error: BaseException) -> str:
    """An error's reason, without the number and path that an OSError adds."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
