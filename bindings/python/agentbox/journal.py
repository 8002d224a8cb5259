"""The signed, append-only log, and receipts."""

import contextlib
import json
import os
import time
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Mapping

from . import _convert, _core
from ._convert import Json, StrPath
from .errors import InvalidError, NotFoundError, NotReadyError
from .identity import Identity, PublicKey
from .redactor import Redactor
from .results import Event, Verification

__all__ = ["Journal", "Proof", "Stream", "verify_messages", "verify_receipt"]


@dataclass(frozen=True)
class Stream:
    """A stream's size, and its latest checkpoint as a signed note."""

    name: str
    size: int
    sealed: bool
    pruned: bool
    checkpoint: str


@dataclass(frozen=True)
class Proof:
    """RFC 6962 hashes that lead to a signed checkpoint. It can be checked without the journal."""

    checkpoint: str
    hashes: list[bytes]

    def includes(self, event: Event | str, *, signer: str) -> bool:
        """Whether this proves that `event` is in a stream that `signer` signed."""
        return _core.check_proof(
            event if isinstance(event, str) else event.json, self.checkpoint, self.hashes, signer, True
        )

    def continues(self, old_checkpoint: str, *, signer: str) -> bool:
        """Whether this proves that the stream has only grown since `old_checkpoint`."""
        return _core.check_proof(old_checkpoint, self.checkpoint, self.hashes, signer, False)


def read_events(native: _core.Journal, stream: str, first: int) -> Iterator[Event]:
    while batch := native.read(stream, first):
        events = list(map(Event._parse, batch))
        first = events[-1].seq + 1
        yield from events


class Journal:
    """Named streams of events. Everything passes `redactor` first. Threads and processes may share a directory."""

    def __init__(self, directory: StrPath, identity: Identity, *, redactor: Redactor | None = None) -> None:
        self._redactor = (redactor or Redactor())._native
        self._open: _core.Journal | None = _core.Journal(_convert.path(directory), identity._native)

    @property
    def _native(self) -> _core.Journal:
        if self._open is None:
            raise NotReadyError("the journal is closed")
        return self._open

    def append(self, stream: str, kind: str, data: Json, *, observed: bool = True) -> int:
        """Adds an event, and returns its sequence number once it is on disk."""
        return self._native.append(self._redactor, stream, kind, data, observed)

    def queue(self, stream: str, kind: str, data: Json, *, observed: bool = True) -> None:
        """As `append`, without waiting: the event is on disk within 100 ms, or when `flush` returns."""
        self._native.queue(self._redactor, stream, kind, data, observed)

    def flush(self) -> None:
        """Waits until every queued event is on disk."""
        self._native.flush()

    def seal(self, stream: str, summary: Mapping[str, Any] | None = None) -> None:
        """Ends a stream. `summary` goes into its receipt."""
        self._native.seal(self._redactor, stream, dict(summary or {}))

    def streams(self) -> list[Stream]:
        """Oldest first."""
        return [Stream(*fields) for fields in self._native.streams()]

    def events(self, stream: str, first: int = 0) -> Iterator[Event]:
        """The events that are on disk, from `first` on."""
        return read_events(self._native, stream, first)

    def verify(self, stream: str, *, signers: Iterable[str] = ()) -> Verification:
        """Recomputes the stream, and expects one of `signers`, or else this journal's key, to have signed it."""
        return Verification._parse(self._native.verify(stream, _convert.strings(signers)))

    def verify_since(self, checkpoint: str) -> Verification:
        """As `verify`, and "altered" too if the stream was rolled back or rewritten since `checkpoint`."""
        return Verification._parse(self._native.verify_since(checkpoint))

    def prove_inclusion(self, stream: str, seq: int) -> Proof:
        """For Proof.includes."""
        return Proof(*self._native.prove(stream, seq, True))

    def prove_consistency(self, stream: str, old_size: int) -> Proof:
        """For Proof.continues."""
        return Proof(*self._native.prove(stream, old_size, False))

    def follow(self, stream: str, first: int = 0) -> Iterator[Event]:
        """As `events`, but goes on with those that any process adds, until the stream is sealed."""
        while True:
            with contextlib.suppress(NotFoundError):
                # Starting one early finds the seal even where `first` lies just past it.
                for event in self.events(stream, max(first - 1, 0)):
                    if event.seq >= first:
                        first = event.seq + 1
                        yield event
                    if event.kind == "seal":
                        return
            time.sleep(0.02)

    def export(self, stream: str, *, events: bool | Iterable[int] = True) -> str:
        """A receipt that discloses all events, none, or those with the given sequence numbers."""
        return self._native.export(stream, _convert.events(events))

    def close(self) -> None:
        """Flushes, and lets go of the directory."""
        if self._open is not None:
            self._open.flush()
        self._open = None

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def expected_signers(signer: str | PublicKey | Iterable[str | PublicKey] | None, file: StrPath | None) -> list[str]:
    keys = [] if signer is None else [signer] if isinstance(signer, (str, PublicKey)) else signer
    expected = [_core.parse_signer(str(key)) for key in keys]
    if file is not None:
        with open(file, "rb") as listed:
            expected += _core.parse_signers(listed.read())
    return expected


def verify_receipt(
    receipt: "str | bytes | Mapping[str, Any] | os.PathLike[str]",
    *,
    signer: str | PublicKey | None = None,
    signers: StrPath | None = None,
    save_patch: StrPath | None = None,
) -> Verification:
    """Checks a receipt offline: its text, its parsed JSON, or the file at a pathlib.Path.

    Without `signer`, or a file of `signers`, the best verdict is "intact", which anyone could have made. An embedded
    patch is written to `save_patch`.
    """
    expected = expected_signers(signer, signers)
    patch = _convert.path(save_patch)
    if isinstance(receipt, os.PathLike):
        return Verification._parse(*_core.verify_receipt(_convert.path(receipt), expected, True, patch))
    if isinstance(receipt, str) and receipt.endswith(".json") and "{" not in receipt:
        raise InvalidError("that looks like a file's name; pass it as a pathlib.Path")
    text = receipt if isinstance(receipt, (str, bytes)) else json.dumps(dict(receipt))
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return Verification._parse(*_core.verify_receipt(data, expected, False, patch))


def verify_messages(receipt: StrPath, messages: StrPath, *, signer: str | PublicKey | None = None) -> Verification:
    """As `verify_receipt` for a file. It is "altered" too unless the receipt names each line of the file `messages`."""
    expected = expected_signers(signer, None)
    return Verification._parse(*_core.verify_messages(_convert.path(receipt), _convert.path(messages), expected))
