"""What the package raises, and warns of."""

import inspect
import warnings


class Error(Exception):
    """The base of this package's errors. A file that cannot be written raises it as it is."""

    __module__ = "ioquery"


class UsageError(Error, ValueError):
    """An argument has a bad value or conflicts with another, or the recording is closed."""

    __module__ = "ioquery"


class RecordingError(Error):
    """The recording is missing or cannot be read, or lacks the period or the detail asked for."""

    __module__ = "ioquery"


class QueryError(Error):
    """The SQL is bad, or the work failed or needs more memory than it may use."""

    __module__ = "ioquery"


class RecordingWarning(UserWarning):
    """An answer may be incomplete, or means less than it seems to."""

    __module__ = "ioquery"


def warn(message: str) -> None:
    """Lays the warning at the line that called this package, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RecordingWarning, stacklevel=level)
