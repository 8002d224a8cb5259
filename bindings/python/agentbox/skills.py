"""Agent Skills: folders with a SKILL.md, which agents find in their HOME."""

import builtins
import json
from dataclasses import dataclass
from pathlib import Path

from . import _convert, _core
from ._convert import StrPath

__all__ = ["Skill", "Skills"]


@dataclass(frozen=True)
class Skill:
    """An Agent Skills folder. `source` is "capability", "added", "manifest" or "project". `text` is its SKILL.md."""

    name: str
    description: str
    source: str
    folder: Path | None
    text: str

    @classmethod
    def _parse(cls, text: str) -> "Skill":
        given = json.loads(text)
        return cls(**given | {"folder": given["folder"] and Path(given["folder"])})


class Skills:
    """What `abx skill` does."""

    def __init__(self, runtime: _core.Runtime) -> None:
        self._runtime = runtime

    def list(self) -> builtins.list[Skill]:
        """All that an agent would find in a run of the project."""
        return [Skill._parse(text) for text in _core.list_skills(self._runtime)]

    def add(self, source: StrPath) -> builtins.list[Skill]:
        """Copies a skill's folder, a folder of them, or a promoted skill, for all later runs of any project."""
        return [Skill._parse(text) for text in _core.add_skills(self._runtime, _convert.path(source))]

    def remove(self, name: str) -> None:
        """Removes one that was added."""
        _core.remove_skill(self._runtime, name)
