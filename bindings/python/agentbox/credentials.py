"""W3C Verifiable Credentials with a bip340-jcs-2025 proof, and mandates."""

import json
from datetime import datetime, timedelta
from typing import Callable, Iterable, Mapping

from . import _convert, _core
from ._convert import Json
from .identity import Identity

__all__ = ["Actor", "Credential", "Credentials"]


class Credential:
    """A credential whose proof holds; otherwise DamagedError. `signer` is a did:nostr."""

    def __init__(self, document: str | bytes | Mapping[str, Json]) -> None:
        text = document if isinstance(document, (str, bytes)) else json.dumps(dict(document))
        self.json, self.signer = _core.parse_credential(text)
        self.document: dict[str, Json] = json.loads(self.json)
        self.id: str = self.document.get("id", "")

    def check(self, at: datetime | None = None) -> None:
        """Raises RefusedError unless the signer is the issuer, and that time, or now, is within its term."""
        _core.check_credential(self.json, (at or datetime.now()).timestamp())


class Actor:
    """A key, and a mandate that the owner gave it. See Runtime.slots_for."""

    def __init__(self, identity: Identity, mandate: Credential) -> None:
        self._native = _core.Actor(identity._native, mandate.json)

    @classmethod
    def _of(cls, native: _core.Actor) -> "Actor":
        actor = cls.__new__(cls)
        actor._native = native
        return actor

    @property
    def identity(self) -> Identity:
        """Its own key."""
        return Identity(self._native.identity())

    @property
    def mandate(self) -> Credential:
        """What it may do."""
        return Credential(self._native.mandate())


def _seconds(term: timedelta | None) -> float | None:
    return None if term is None else term.total_seconds()


class Credentials:
    """Credentials on the record. Only the owner may issue or revoke."""

    def __init__(self, native: Callable[[], _core.Slots]) -> None:
        self._native = native

    def issue(self, claims: Mapping[str, Json], *, type: str = "", valid_for: timedelta | None = None) -> Credential:
        """What is signed cannot be redacted, so claims that would be are refused."""
        return Credential(self._native().issue_credential(type, dict(claims), _seconds(valid_for)))

    def mandate(self, holder: str, actions: Iterable[str], *, valid_for: timedelta | None = None) -> Credential:
        """Lets a key use the slots. Actions are such as "beads:read", "memory:write:NAMESPACE", "pods:write:/PATH/"."""
        return Credential(self._native().issue_mandate(holder, _convert.strings(actions), _seconds(valid_for)))

    def check(self, credential: Credential) -> None:
        """As Credential.check, and also raises RefusedError if it was revoked here."""
        self._native().check_credential(credential.json)

    def revoke(self, credential: str | Credential) -> None:
        """Takes a credential, or its URN."""
        self._native().revoke(credential if isinstance(credential, str) else credential.id)
