"""A runtime over HTTP, as `abxd` and `abx serve` give it."""

import json
from typing import Any

from . import _core, _live

__all__ = ["Server"]


class Server:
    """A daemon or a console.

    It serves on threads of its own. `address` is a daemon's socket, or the link that opens a console once.
    """

    def __init__(self, native: _core.Server) -> None:
        self._native: _core.Server | None = native
        self.address = native.address()
        _live.track(self, self.close)

    @staticmethod
    def openapi() -> dict[str, Any]:
        """The OpenAPI document of the routes."""
        return dict(json.loads(_core.Server.openapi()))

    def close(self) -> None:
        """Lets requests under way end, then cancels and seals the runs that it started."""
        self._native = None
        _live.forget(self)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
