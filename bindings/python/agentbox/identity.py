"""BIP-340 keys, named as did:nostr."""

import json
from typing import Any

from . import _convert, _core
from ._convert import StrPath

__all__ = ["Identity", "PublicKey"]


class PublicKey:
    """The public half of a key. It is made from a did:nostr, 64 hex digits, an npub or a Multikey."""

    def __init__(self, text: str) -> None:
        self.hex, self.npub, self._document = _core.public_key(text)
        self.did = f"did:nostr:{self.hex}"

    def document(self) -> dict[str, Any]:
        """The DID document."""
        return dict(json.loads(self._document))

    def verify(self, message: bytes, signature: bytes) -> bool:
        """Whether this key signed `message`."""
        return _core.verify_signature(self.hex, message, signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PublicKey) and other.hex == self.hex

    def __hash__(self) -> int:
        return hash(self.hex)

    def __str__(self) -> str:
        return self.did

    def __repr__(self) -> str:
        return f"PublicKey({self.did!r})"


class Identity:
    """A secret key. It stays in native memory, and cannot be pickled or printed."""

    def __init__(self, native: _core.Identity) -> None:
        self._native = native
        self.did = native.did()
        self.public_key = PublicKey(self.did)

    @classmethod
    def generate(cls) -> "Identity":
        """A new key."""
        return cls(_core.Identity.generate())

    @classmethod
    def from_secret(cls, text: str) -> "Identity":
        """From an nsec or 64 hex digits."""
        return cls(_core.Identity.from_secret(text))

    @classmethod
    def load(cls, file: StrPath, *, create: bool = False) -> "Identity":
        """Reads a key file. With `create`, makes it if it is missing; processes that race get the same key."""
        return cls(_core.Identity.load(_convert.path(file), create))

    def save(self, file: StrPath) -> None:
        """Writes a new file with mode 0600."""
        self._native.save(_convert.path(file))

    def sign(self, message: bytes) -> bytes:
        """A 64-byte signature."""
        return self._native.sign(message)

    def reveal_secret(self) -> str:
        """The secret key, as an nsec."""
        return self._native.reveal_secret()

    def __repr__(self) -> str:
        return f"<Identity {self.did}>"
