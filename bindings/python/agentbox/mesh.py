"""Nostr: events, private messages, decisions, witnesses and anchors."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Iterable, Literal, Mapping, Sequence, TypedDict

from . import _core
from .results import Verification

__all__ = ["Mesh", "Message", "NostrEvent", "Testimony", "check_witness"]


class NostrEvent(TypedDict):
    """A signed Nostr event, as in NIP-01."""

    id: str
    pubkey: str
    created_at: int
    kind: int
    tags: list[list[str]]
    content: str
    sig: str


@dataclass(frozen=True)
class Message:
    """A private message. `sender` is a DID, and `time` is as they say."""

    id: str
    sender: str
    time: datetime
    text: str


@dataclass(frozen=True)
class Testimony:
    """What a witness said about one stream. `event` is its signed answer, for check_witness."""

    witness: str
    stream: str
    status: Literal["witnessed", "conflict", "silent"]
    event: str


def _event(text: str) -> NostrEvent:
    event: NostrEvent = json.loads(text)
    return event


def check_witness(receipt: Verification, witness: str, events: Iterable[str]) -> None:
    """Raises unless one of the events is that witness's countersignature of the verified receipt. It works offline."""
    _core.check_witness(
        json.dumps(receipt.statement), witness, events if isinstance(events, str) else "\n".join(events)
    )


class Mesh:
    """Exchanges Nostr events with other machines.

    What is published is redacted, and waits in a durable outbox for the daemon or `sync`.
    """

    def __init__(self, native: _core.Mesh) -> None:
        self._native = native

    def publish(self, content: str, *, kind: int = 1, tags: Iterable[Sequence[str]] = ()) -> NostrEvent:
        """Signs an event with your key."""
        return _event(self._native.publish(kind, content, [list(tag) for tag in tags]))

    def send(self, recipient: str, text: str) -> NostrEvent:
        """Encrypts a message for a key in any form."""
        return _event(self._native.send(recipient, text))

    def decide(self, request: str, approve: bool, reason: str = "") -> NostrEvent:
        """Answers another machine's card, by the id of its request."""
        return _event(self._native.decide(request, approve, reason))

    def query(self, filter: Mapping[str, Any] | None = None) -> list[NostrEvent]:
        """From what is stored here, newest first, by one of NIP-01's filters."""
        return [*map(_event, self._native.query(json.dumps(dict(filter or {}))))]

    def messages(self) -> list[Message]:
        """Those for you, newest first."""
        latest = datetime.now(timezone.utc).timestamp()
        return [
            Message(id, sender, datetime.fromtimestamp(min(time, latest), timezone.utc), text)
            for id, sender, time, text in self._native.messages()
        ]

    def sync(self, timeout: float = 10) -> None:
        """One exchange with each peer."""
        self._native.sync(timeout)

    def anchor(self, run: str = "", *, timeout: float = 10) -> list[Testimony]:
        """Publishes the journal's checkpoint, and that run's, and waits for the manifest's witnesses."""
        return [Testimony(*said) for said in self._native.anchor(run, timeout)]

    def verify_witnessed(self, witness: str) -> list[Verification]:
        """For each stream that the witness has countersigned, whether the journal still begins with that."""
        return [*map(Verification._parse, self._native.verify_witnessed(witness))]

    def trail(self) -> dict[str, Any]:
        """The block-trail, with each mark's address."""
        return dict(json.loads(self._native.trail()))

    def mark(self) -> dict[str, Any]:
        """Adds a mark for the pods' latest commit and the journal's checkpoint."""
        return dict(json.loads(self._native.mark()))

    def verify_trail(self) -> dict[str, Any]:
        """The trail with a `verdict`, after asking the manifest's Esplora server."""
        return dict(json.loads(self._native.verify_trail()))

    def reveal_trail_keys(self) -> list[str]:
        """For each mark, a wallet descriptor that holds the key which spends it."""
        return self._native.reveal_trail_keys()
