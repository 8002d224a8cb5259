"""A run step by step. Plain, frozen values."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ._convert import Json, loads
from .results import Usage, _build, _time

__all__ = ["Bisection", "BlamedLine", "Playback", "Step", "StepCall", "StepFile"]


@dataclass(frozen=True)
class StepFile:
    """A file that a step changed. `old_path` is a renamed file's."""

    path: str
    change: Literal["added", "modified", "deleted", "renamed"]
    old_path: str | None
    lines_added: int
    lines_removed: int


@dataclass(frozen=True)
class StepCall:
    """A call of a tool, with its `result` as the model was told it."""

    id: str | None
    name: str
    input: Json
    gist: str
    result: str | None
    failed: bool


@dataclass(frozen=True)
class Step:
    """One reply of the model, and what the agent did until it next called the model.

    `tree` is the git tree of the files afterwards. `thread` is 0 for the agent itself, and a number for each subagent.
    """

    run: str
    step: int
    source: Literal["observed", "claimed"]
    cut_by: Literal["call", "events", "pause", "mark", "open"]
    thread: int
    parallel: bool
    started: datetime
    model: str | None
    prompt: str
    said: str
    thought: str
    calls: list[StepCall]
    tree: str | None
    file_count: int
    files: list[StepFile]
    left_out: list[str]
    program_count: int
    programs: list[str]
    hosts: list[dict[str, Any]]
    usage: Usage
    side_calls: list[dict[str, Any]]
    flags: list[dict[str, Any]]

    @classmethod
    def _parse(cls, text: str) -> "Step":
        data = loads(text)
        return _build(
            cls,
            data,
            started=_time(data["started"]),
            calls=[_build(StepCall, call) for call in data["calls"]],
            files=[_build(StepFile, file, old_path=file["from"]) for file in data["files"]],
            usage=_build(Usage, data["usage"]),
        )


@dataclass(frozen=True)
class BlamedLine:
    """A line, the step that last changed it, and the reason that the model gave there. Step 0 is an earlier run."""

    line: int
    text: str
    step: int
    reason: str


@dataclass(frozen=True)
class Bisection:
    """The `step` that fixed the checks, if the run `passes` them at its end, or else broke them; None if none did.

    `passed` and `failed` are the steps that were tried, and `id` is the search's own record.
    """

    run: str
    id: str
    step: int | None
    passes: bool
    passed: list[int]
    failed: list[int]


@dataclass(frozen=True)
class Playback:
    """It is true only if the result is the `same`. `step` is the first that differs, and `id` the playback's record."""

    run: str
    id: str
    same: bool
    steps: int
    step: int | None
    why: str | None

    def __bool__(self) -> bool:
        return self.same
