"""The person's side of cards."""

import builtins
from typing import Any, Mapping, TypedDict

from . import _core
from ._convert import loads

__all__ = ["Card", "Inbox"]


class Card(TypedDict):
    """A question or a notice for a person.

    Its text is an agent's: escape it wherever it is shown. It is exact unless `redacted` is set. `waiting` says if
    it takes an answer, and `default` is what a question's asker takes without one.
    """

    id: int
    kind: str
    waiting: bool
    answered: bool
    collapsed: bool
    asker: str
    run: str | None
    level: str
    title: str
    body: str
    options: list[str]
    fields: list[dict[str, Any]]
    destination: str | None
    created: str
    expires: str
    default: str | None
    redacted: bool


def _id(card: Card | int) -> int:
    return card if isinstance(card, int) else card["id"]


def _text(value: str | bool) -> str:
    return value if isinstance(value, str) else "yes" if value else "no"


class Inbox:
    """Lists and answers the cards of every project and process. A card that has been settled raises NotFoundError."""

    def __init__(self, native: _core.Inbox) -> None:
        self._native = native

    def list(self) -> builtins.list[Card]:
        """Oldest first."""
        return [*map(loads, self._native.list())]

    def get(self, card: Card | int) -> Card:
        """As it is now."""
        found: Card = loads(self._native.get(_id(card)))
        return found

    def content(self, card: Card | int) -> str:
        """A review's diff, a document's Markdown or an artifact's HTML."""
        return self._native.content(_id(card))

    def answer(
        self,
        card: Card | int,
        value: str | bool | Mapping[str, str | bool] = "",
        *,
        comment: str = "",
        at_once: bool = False,
    ) -> None:
        """With a yes or no, an option, text or a form's values. Unless `at_once`, it can be undone for 3 seconds."""
        if isinstance(value, Mapping):
            self._native.answer(_id(card), "", comment, {key: _text(each) for key, each in value.items()}, at_once)
        else:
            self._native.answer(_id(card), _text(value), comment, {}, at_once)

    def undo(self, card: Card | int) -> None:
        """Raises ConflictError once it is too late."""
        self._native.undo(_id(card))

    def dismiss(self, card: Card | int) -> None:
        """To a card that waits, this is never a yes."""
        self._native.dismiss(_id(card))
