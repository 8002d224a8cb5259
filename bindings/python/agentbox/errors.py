"""What the library raises. An agent or a check that fails is a result, not an exception."""

import builtins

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
]


class Error(Exception):
    """The base of them all. The message says what failed, why, and what to do next."""


class InvalidError(Error, ValueError):
    """An argument or a manifest is malformed."""


class LimitError(InvalidError):
    """Input is past a documented limit."""


class NotFoundError(Error, LookupError):
    """There is no such run, stream, agent or file."""


class ExistsError(Error):
    """What was to be made is there already."""


class RefusedError(Error):
    """Policy forbids it: the manifest is not trusted, or a path is not safe to mount."""


class NotReadyError(Error):
    """Something has to be put right first, such as a missing repository, program or key."""


class ConflictError(Error):
    """A patch no longer applies."""


class DamagedError(Error):
    """Stored data is not what was written."""


class CancelledError(Error):
    """The session was cancelled."""


class TimeoutError(Error, builtins.TimeoutError):
    """A wait ran out. The work goes on."""


def _for_code(code: str) -> type[Error]:
    return {
        "INVALID_ARGUMENT": InvalidError,
        "OUT_OF_RANGE": LimitError,
        "NOT_FOUND": NotFoundError,
        "ALREADY_EXISTS": ExistsError,
        "PERMISSION_DENIED": RefusedError,
        "FAILED_PRECONDITION": NotReadyError,
        "ABORTED": ConflictError,
        "DATA_LOSS": DamagedError,
        "CANCELLED": CancelledError,
    }.get(code, Error)
