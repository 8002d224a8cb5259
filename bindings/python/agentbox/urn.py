"""Names of the form urn:agentbox:KIND[:OWNER]:LOCAL."""

import json
from dataclasses import dataclass

from . import _core
from ._convert import Json

__all__ = ["Urn", "canonical_json"]


def canonical_json(value: Json) -> str:
    """The RFC 8785 text of `value`."""
    return _core.canonical_json(value)


@dataclass(frozen=True)
class Urn:
    """A parsed name. str() gives it back."""

    kind: str
    owner: str | None
    local: str

    @classmethod
    def mint(cls, kind: str, *, owner: str = "", payload: Json = ..., name: str = "") -> "Urn":
        """Content-addressed kinds need a `payload`, and the others a `name`."""
        return cls._from(_core.mint_urn(kind, owner, None if payload is ... else canonical_json(payload), name))

    @classmethod
    def parse(cls, text: str) -> "Urn":
        """Accepts only what `mint` could have made."""
        return cls._from(_core.parse_urn(text))

    @staticmethod
    def kinds() -> list[str]:
        """The names of all kinds."""
        return _core.urn_kinds()

    @classmethod
    def _from(cls, text: str) -> "Urn":
        fields = json.loads(text)
        return cls(fields["kind"], fields["owner"], fields["local"])

    def __str__(self) -> str:
        return ":".join(filter(None, ["urn:agentbox", self.kind, self.owner, self.local]))
