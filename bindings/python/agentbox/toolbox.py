"""The tools that agents get: the slots, cards for a person, and tools that run code."""

import builtins
import json
from typing import Any

from . import _core, _live
from ._convert import Json, loads

__all__ = ["Toolbox"]


class Toolbox:
    """The agents' tools, for a program to call.

    Runtime.toolbox and Session.tools give one. Ctrl-C during a call closes it.
    """

    def __init__(self, native: _core.Toolbox) -> None:
        self._native = native
        _live.close_at_exit(self)

    def list(self) -> builtins.list[dict[str, Any]]:
        """Each tool's name, description and schemas, as in MCP."""
        return [*json.loads(self._native.list())]

    def call(self, tool: str, /, **arguments: Json) -> dict[str, Any]:
        """Makes a journaled call. A card's tool waits for the person."""
        return dict(loads(_live.Job(lambda: self._native.call(tool, arguments), self.close).wait()))

    def serve(self, input: int = 0, output: int = 1) -> None:
        """Speaks MCP on those descriptors, until the input ends."""
        _live.Job(lambda: self._native.serve(input, output), self.close).wait()

    def close(self) -> None:
        """Ends the calls that are under way, withdraws their cards and deletes the secrets that were given."""
        self._native.close()

    def __enter__(self) -> "Toolbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
