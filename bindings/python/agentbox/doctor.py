"""Whether boxes work on this machine, and hold."""

from dataclasses import dataclass
from typing import Literal

from . import _convert, _core
from ._convert import StrPath
from .project import Project, State

__all__ = ["Diagnosis", "apparmor_profile", "diagnose"]


@dataclass(frozen=True)
class Diagnosis:
    """One finding of `diagnose`. Unless `level` is "ok", `detail` gives the cause and the fix."""

    subject: str
    level: Literal["ok", "warning", "failure"]
    detail: str


def diagnose(project: StrPath = ".", *, state: StrPath | None = None) -> list[Diagnosis]:
    """What `abx doctor` finds. Changes nothing."""
    return [Diagnosis(**_convert.loads(text)) for text in State(state)._native.diagnose(Project.load(project)._native)]


def apparmor_profile() -> str:
    """A profile that lets this package's box helper make user namespaces on Ubuntu 24.04."""
    return _core.apparmor_profile()
