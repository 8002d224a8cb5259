"""The five slots. Every write is authorised, redacted, named, journaled, and only then stored."""

import os
from typing import Callable

from . import _core
from ._convert import Json, StrPath, loads
from .beads import Beads
from .credentials import Credentials
from .events import Events
from .memory import Memory
from .orchestrator import Orchestrator
from .pods import Pods

__all__ = ["Slots"]


class Slots:
    """The slots as one party uses them. A Runtime is the owner's.

    One that is off raises NotReadyError. What the mandate does not cover, and a key or path that holds a secret, raise
    RefusedError. A server that does not answer raises UnavailableError.
    """

    def __init__(self, slots: Callable[[], _core.Slots]) -> None:
        self._given = slots

    def _slots(self) -> _core.Slots:
        return self._given()

    @property
    def memory(self) -> Memory:
        """What agents remember."""
        return Memory(self._slots)

    @property
    def pods(self) -> Pods:
        """Documents by path."""
        return Pods(self._slots)

    @property
    def beads(self) -> Beads:
        """Work items."""
        return Beads(self._slots)

    @property
    def events(self) -> Events:
        """What agents and hosts announce."""
        return Events(self._slots)

    @property
    def orchestrator(self) -> Orchestrator:
        """Agents at work."""
        return Orchestrator(self._slots)

    @property
    def credentials(self) -> Credentials:
        """Credentials and mandates."""
        return Credentials(self._slots)

    def in_scope(self, scope: StrPath) -> "Slots":
        """The same slots in one scope alone: "shared", a name, or a project's path. Only the owner may choose."""
        text = os.fspath(scope)
        is_path = not isinstance(scope, str) or "/" in text or text in (".", "..", "~")
        name = os.fsencode(os.path.abspath(os.path.expanduser(text)) if is_path else text)
        made: dict[int, _core.Slots] = {}

        def native() -> _core.Slots:
            whole = self._slots()
            if os.getpid() not in made:
                made[os.getpid()] = whole.in_scope(name)
            return made[os.getpid()]

        native()
        return Slots(native)

    def resolve(self, urn: object) -> Json:
        """The record, as JSON-LD, of a URN that was minted here."""
        return loads(self._slots().resolve(str(urn)))
