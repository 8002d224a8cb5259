"""A project, the user's state and a key, joined."""

import os
from typing import Any, Mapping

from . import _convert, _core
from ._convert import StrPath
from .errors import NotReadyError
from .identity import Identity
from .project import Manifest, Project, State
from .runs import Runs

__all__ = ["Runtime"]


class Runtime:
    """Safe on any thread, and may be handed to multiprocessing: another process opens its own connection.

    `manifest` is the path of a file to use in place of the project's, or configuration made in code. `trust` accepts a
    project's manifest by its digest. `state` and `identity` default to those that `abx` uses.
    """

    def __init__(
        self,
        project: StrPath = ".",
        *,
        state: StrPath | None = None,
        manifest: StrPath | Manifest | Mapping[str, Any] | None = None,
        trust: str = "",
        identity: Identity | None = None,
    ) -> None:
        self._directory = os.path.abspath(project)
        self._code = (
            Manifest(manifest)
            if isinstance(manifest, Mapping)
            else manifest
            if isinstance(manifest, Manifest)
            else None
        )
        self._file = os.path.abspath(manifest) if isinstance(manifest, (str, os.PathLike)) else None
        self._state = State(state).directory
        self._trust = trust
        self._identity = identity
        self._connections: dict[int, _core.Runtime] | None = {}
        self._native()

    def _native(self) -> _core.Runtime:
        if self._connections is None:
            raise NotReadyError("the runtime is closed")
        if os.getpid() not in self._connections:
            self._connections[os.getpid()] = _core.Runtime(
                _convert.path(self._directory),
                _convert.path(self._state),
                _convert.path(self._file),
                self._code._native if self._code else None,
                self._trust,
                self._identity._native if self._identity else None,
            )
        return self._connections[os.getpid()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connections": {}}

    @property
    def runs(self) -> Runs:
        """Runs, execs and sessions."""
        return Runs(self._native)

    @property
    def project(self) -> Project:
        """The project as it was when the runtime opened."""
        return Project(self._native().project())

    @property
    def state(self) -> State:
        """Trust, secrets and keys."""
        return State(self._state)

    @property
    def identity(self) -> Identity:
        """The key that signs."""
        return Identity(self._native().identity())

    def close(self) -> None:
        """Lets go of the state directory. Work that has started goes on."""
        self._connections = None

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
