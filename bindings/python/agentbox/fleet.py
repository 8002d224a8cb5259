"""Jobs, and the worker that carries one of their tasks out on a cluster's node."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Iterable

from . import _convert, _core, _live, _options
from ._convert import StrPath
from ._options import OnText
from .results import RunResult
from .work import Batch

__all__ = ["JobInfo", "make_worker_key", "run_task"]


@dataclass(frozen=True)
class JobInfo:
    """A list of tasks that was handed to the orchestrator.

    `status` is "running", "unattended", "cancelled" or "done". `runs` are those of the tasks that have a result.
    """

    id: str
    orchestrator: str
    status: str
    started: datetime
    project: Path
    tasks: int
    runs: list[str]

    @classmethod
    def _parse(cls, text: str) -> "JobInfo":
        given = json.loads(text)
        started = datetime.fromisoformat(given["started"].replace("Z", "+00:00"))
        return cls(**given | {"started": started, "project": Path(given["project"])})


def run_task(
    bundle: StrPath, *, owner: str, index: int | None = None, tasks: Iterable[int] = (), on_progress: OnText = None
) -> RunResult | None:
    """As `abx work`, under the key in AGENTBOX_SECRETS. None if the task had its result already."""
    callbacks = _live.Callbacks()
    observer = _options.observer(callbacks, on_progress, None, None, None)
    results = Batch(_core.work(_convert.path(bundle), owner, list(tasks), index, observer), callbacks).wait()
    return results[0] if results else None


def make_worker_key(secrets: StrPath) -> str:
    """Makes the workers' key in a directory of secrets, unless it is there, and returns its did:nostr."""
    return _core.make_worker_key(_convert.path(secrets))
