"""What a reviewer asks of a run first."""

import json
from dataclasses import dataclass
from typing import Any

from ._convert import loads
from .results import RunResult, _build

__all__ = ["Failure", "Review"]


@dataclass(frozen=True)
class Failure:
    """A command that failed. `check` is its place in the run's checks, or None for the work itself.

    `lines` are those of its output that are likeliest to show why. Each has its `number` and `text`, and is `telling`
    if it reads like an error.
    """

    check: int | None
    command: str
    outcome: str
    lines: list[dict[str, Any]]


@dataclass(frozen=True)
class Review:
    """Of a run that is `pruned`, only `run` is left. `continued` is the latest run that went on with it."""

    run: RunResult
    answer: str
    failures: list[Failure]
    pruned: bool
    applied: bool
    continued: str | None

    @classmethod
    def _parse(cls, text: str) -> "Review":
        data = loads(text)
        run = RunResult._parse(json.dumps(json.loads(text)["run"]))
        return _build(cls, data, run=run, failures=[_build(Failure, each) for each in data["failures"]])
