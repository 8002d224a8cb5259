"""What the library raises. An agent or a check that fails is a result, not an exception."""

import builtins
import functools
from typing import Any, cast

__all__ = [
    "Error",
    "InvalidError",
    "LimitError",
    "NotFoundError",
    "ExistsError",
    "RefusedError",
    "NotReadyError",
    "ConflictError",
    "DamagedError",
    "CancelledError",
    "TimeoutError",
    "UnavailableError",
    "FileError",
]


class Error(Exception):
    """The base of them all. The message says what failed, why, and what to do next."""


class InvalidError(Error, ValueError):
    """An argument or a manifest is malformed."""


class LimitError(InvalidError):
    """Input is past a documented limit."""


class NotFoundError(Error, LookupError):
    """There is no such run, stream, agent, record or file."""


class ExistsError(Error):
    """What was to be made is there already."""


class RefusedError(Error):
    """Policy forbids it: the manifest is not trusted, or a path is not safe to mount."""


class NotReadyError(Error):
    """Something has to be put right first, such as a missing repository, program or key."""


class ConflictError(Error):
    """A patch no longer applies, a bead is taken, or a resource has changed."""


class DamagedError(Error):
    """Stored data is not what was written."""


class CancelledError(Error):
    """The session was cancelled."""


class TimeoutError(Error, builtins.TimeoutError):
    """A wait ran out. The work goes on."""


class UnavailableError(Error):
    """A server, or a strict second stage of redaction, does not answer. Try again."""


class FileError(Error, OSError):
    """A live session's file operation failed. It is also the class for its `errno`, such as FileNotFoundError."""

    def __reduce__(self) -> tuple[object, ...]:
        return _make, (0, self.errno, self.strerror)


# By Abseil's status code.
_CLASSES: dict[int, type[Error]] = {
    1: CancelledError,
    5: NotFoundError,
    6: ExistsError,
    7: RefusedError,
    9: NotReadyError,
    10: ConflictError,
    11: LimitError,
    3: InvalidError,
    14: UnavailableError,
    15: DamagedError,
}


@functools.cache
def _file_error(usual: type[OSError]) -> type[FileError]:
    return FileError if usual is OSError else type(usual.__name__, (FileError, usual), {"__module__": __name__})


def _make(code: int, errno: int, message: str) -> Error:
    if errno:
        return _file_error(cast(Any, type(OSError(errno, ""))))(errno, message)
    return _CLASSES.get(code, Error)(message)


def _code_of(error: Exception) -> int:
    return next((code for code, kind in _CLASSES.items() if isinstance(error, kind)), 2)
