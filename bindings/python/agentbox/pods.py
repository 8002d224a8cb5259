"""Documents by path, as in a Solid pod."""

import builtins
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Callable, Iterable, Protocol, Sequence

from . import _core
from ._convert import Json
from .results import _build, _time

__all__ = ["PodAdapter", "PodResource", "PodVersion", "Pods"]


@dataclass(frozen=True)
class PodResource:
    """A document in a pod. `urn` names this content at this path."""

    path: str
    content_type: str
    etag: str | None
    urn: str
    body: bytes = field(repr=False)

    @classmethod
    def _parse(cls, parts: tuple[str, bytes]) -> "PodResource":
        return _build(cls, json.loads(parts[0]), body=parts[1])


@dataclass(frozen=True)
class PodVersion:
    """One change: by which agent's DID, and in which activity."""

    version: str
    time: datetime
    deleted: bool
    agent: str
    activity: str


class PodAdapter(Protocol):
    """Where resources are kept, as for MemoryAdapter. `activity` is the change in PROV-O JSON-LD.

    Raise NotFoundError for what is missing, and ConflictError where a condition does not hold.
    """

    def write(
        self, path: str, body: bytes, content_type: str, if_match: str, if_absent: bool, activity: Json, /
    ) -> str:
        """Returns the new ETag."""

    def read(self, path: str, version: str, /) -> tuple[bytes, str, str]:
        """The body, content type and ETag. `version` is empty for the latest."""

    def delete(self, path: str, if_match: str, activity: Json, /) -> None:
        """A container must be empty."""

    def list(self, container: str, /) -> Iterable[str]:
        """The paths of its children."""

    def history(self, path: str, /) -> Iterable[PodVersion]:
        """Newest first."""


class Pods:
    """The slot for documents.

    A path that ends in "/" names a container. A condition that does not hold raises ConflictError.
    """

    def __init__(self, native: Callable[[], _core.Slots]) -> None:
        self._native = native

    def write(
        self, path: str, body: str | bytes = b"", *, content_type: str = "", if_match: str = "", if_absent: bool = False
    ) -> PodResource:
        """Returns what was stored. Text is redacted; what is binary or signed is stored as it is, or refused."""
        data = body.encode(errors="surrogateescape") if isinstance(body, str) else bytes(body)
        return PodResource._parse(self._native().pod_write(path, data, content_type, if_match, if_absent))

    def patch(self, path: str, operations: Sequence[Json], *, if_match: str = "") -> PodResource:
        """Applies an RFC 6902 JSON Patch."""
        return PodResource._parse(self._native().pod_patch(path, operations, if_match))

    def read(self, path: str, *, version: str = "") -> PodResource:
        """The latest, or a version that `history` lists."""
        return PodResource._parse(self._native().pod_read(path, version))

    def delete(self, path: str, *, if_match: str = "") -> None:
        """A container must be empty."""
        self._native().pod_delete(path, if_match)

    def list(self, container: str = "/") -> builtins.list[str]:
        """The paths of its children, sorted."""
        return self._native().pod_list(container)

    def history(self, path: str) -> builtins.list[PodVersion]:
        """Newest first. A Solid server keeps none."""
        versions = map(json.loads, self._native().pod_history(path))
        return [_build(PodVersion, data, time=_time(data["time"])) for data in versions]
