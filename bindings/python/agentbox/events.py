"""Events that agents and hosts announce."""

import json
import math
import time
from typing import Callable, Iterator, Protocol, TypedDict

from . import _convert, _core
from ._convert import Json, StrPath, loads
from .errors import UnavailableError

__all__ = ["EventAdapter", "EventRecord", "Events"]


class EventRecord(TypedDict):
    """An event of the events slot. `position` grows, but not by one. An imported event has no `agent`."""

    urn: str
    position: int
    ts: str
    agent: str | None
    kind: str
    payload: Json
    session_id: str | None
    execution_id: str | None


class EventAdapter(Protocol):
    """A sink. It is called on another thread."""

    def deliver(self, record: EventRecord, /) -> None:
        """Gets each event in order and at least once. After an exception the same one comes again."""


class Events:
    """The slot for events. Events are kept in the journal, and may be passed on from there to a sink."""

    def __init__(self, native: Callable[[], _core.Slots]) -> None:
        self._native = native

    def dispatch(self, kind: str, payload: Json = None, *, session_id: str = "", execution_id: str = "") -> EventRecord:
        """Returns once the event is on disk, without waiting for a sink."""
        payload = {} if payload is None else payload
        record: EventRecord = loads(self._native().event_dispatch(kind, payload, session_id, execution_id))
        return record

    def read(self, kind: str = "", *, first: int = 0) -> Iterator[EventRecord]:
        """The events so far, from that position on."""
        return self._follow(kind, first, 0)

    def subscribe(
        self, kind: str = "", *, first: int | None = None, timeout: float | None = None
    ) -> Iterator[EventRecord]:
        """Events from now on, those of other processes too, until none has come for `timeout` seconds."""
        return self._follow(
            kind, self._native().event_end() if first is None else first, math.inf if timeout is None else timeout
        )

    def _follow(self, kind: str, first: int, patience: float) -> Iterator[EventRecord]:
        deadline = time.monotonic() + patience
        while True:
            batch, first = self._native().event_read(kind, first)
            yield from map(loads, batch)
            if batch:
                deadline = time.monotonic() + patience
            elif time.monotonic() >= deadline:
                return
            else:
                time.sleep(0.02)

    def flush(self, timeout: float = 30) -> None:
        """Waits until the sink has every event so far, or raises UnavailableError. They are kept either way."""
        deadline = time.monotonic() + timeout
        # In slices, so that Ctrl-C is seen.
        while deadline - time.monotonic() > 1:
            began = time.monotonic()
            try:
                return self._native().event_flush(1)
            except UnavailableError:
                time.sleep(max(0, began + 1 - time.monotonic()))
        return self._native().event_flush(max(0, deadline - time.monotonic()))

    def import_log(self, *paths: StrPath) -> dict[str, Json]:
        """Verifies one of the ecosystem's chained JSONL logs and takes it in, or else takes nothing."""
        report: dict[str, Json] = json.loads(self._native().event_import([_convert.path(path) for path in paths]))
        return report
