"""Work items: epics and their children, which may block one another."""

import builtins
from typing import Callable, Iterable, Literal, Mapping, Protocol, TypedDict

from . import _core
from ._convert import Json, loads

__all__ = ["Bead", "BeadAdapter", "Beads"]


class Bead(TypedDict):
    """A work item. `tags` has "outcome" once it is closed."""

    id: str
    title: str
    type: Literal["epic", "child"]
    parent_id: str | None
    status: Literal["open", "claimed", "closed"]
    priority: int
    actor: str | None
    tags: dict[str, Json]
    blockers: list[str]
    created_at: str
    updated_at: str


class BeadAdapter(Protocol):
    """Where beads are kept, as for MemoryAdapter. It behaves as Beads does, and each change must be atomic."""

    def create(self, bead: Bead, /) -> Bead:
        """Stores it."""

    def show(self, id: str, /) -> Bead:
        """Raises NotFoundError if there is none."""

    def claim(self, id: str, actor: str, /) -> Bead:
        """As Beads.claim."""

    def close(self, id: str, outcome: str, /) -> Bead:
        """As Beads.close."""

    def depend(self, id: str, blocker: str, /) -> Bead:
        """As Beads.depend."""

    def list(self, parent: str, /) -> Iterable[Bead]:
        """As Beads.list, in any order."""

    def ready(self, parent: str, /) -> Iterable[Bead]:
        """As Beads.ready, in any order."""


def _id(bead: str | Bead) -> str:
    return bead if isinstance(bead, str) else bead["id"]


def _bead(text: str) -> Bead:
    bead: Bead = loads(text)
    return bead


class Beads:
    """The slot for work items.

    Wherever a bead is named, give its record or its id. Each change returns the bead as it then is.
    """

    def __init__(self, native: Callable[[], _core.Slots]) -> None:
        self._native = native

    def create(
        self,
        title: str,
        *,
        parent: str | Bead = "",
        priority: int = 1,
        tags: Mapping[str, Json] | None = None,
        actor: str = "",
    ) -> Bead:
        """An epic, or with a `parent` its child. With an `actor` it is claimed at once."""
        return _bead(self._native().bead_create(title, _id(parent), priority, dict(tags or {}), actor))

    def show(self, bead: str | Bead) -> Bead:
        """The bead as it is now."""
        return _bead(self._native().bead_show(_id(bead)))

    def claim(self, bead: str | Bead, actor: str = "") -> Bead:
        """Raises ConflictError if it is closed or another has it. `actor` is by default the caller's DID."""
        return _bead(self._native().bead_claim(_id(bead), actor))

    def close(self, bead: str | Bead, outcome: str = "done") -> Bead:
        """What it blocked may then be ready."""
        return _bead(self._native().bead_close(_id(bead), outcome))

    def depend(self, bead: str | Bead, blocker: str | Bead) -> Bead:
        """Raises InvalidError if that would make a cycle."""
        return _bead(self._native().bead_depend(_id(bead), _id(blocker)))

    def list(self, parent: str | Bead = "") -> builtins.list[Bead]:
        """The beads that are not closed: by priority, then oldest first."""
        return [_bead(text) for text in self._native().bead_list(_id(parent))]

    def ready(self, parent: str | Bead = "") -> builtins.list[Bead]:
        """Of those, the open ones whose blockers are all closed."""
        return [_bead(text) for text in self._native().bead_ready(_id(parent))]
