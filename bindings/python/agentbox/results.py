"""What runs, commands and verification come to. Plain, frozen values."""

import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Iterable, Literal, TypeVar, cast

from . import _convert, _core
from ._convert import Json, StrPath, loads
from .errors import InvalidError

__all__ = ["Check", "Event", "FileChange", "Kept", "Outcome", "Patch", "Pruned", "RunResult", "Usage", "Verification"]

T = TypeVar("T")


def _build(kind: type[T], data: dict[str, Any], **given: Any) -> T:
    names = [each.name for each in fields(cast(Any, kind))]
    return kind(**{name: given[name] if name in given else data[name] for name in names})


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@dataclass(frozen=True)
class Event:
    """One entry of the journal. `json` is the whole of it, exactly as hashed."""

    stream: str
    seq: int
    time: datetime
    kind: str
    source: Literal["observed", "claimed"]
    data: Json
    json: str = field(repr=False)

    @classmethod
    def _parse(cls, text: str) -> "Event":
        data = json.loads(text)
        return _build(cls, data, time=_time(data["ts"]), json=text)


@dataclass(frozen=True)
class Outcome:
    """How a command ended. `returncode` is as a shell gives it: 128 plus a signal, and 124 for a timeout."""

    returncode: int
    ending: Literal["exited", "signaled", "timed_out", "cancelled", "over_limit"]
    limit: str | None
    description: str
    seconds: float

    @classmethod
    def _parse(cls, parts: tuple[Any, ...]) -> "Outcome":
        return cls(parts[0], parts[1], parts[2] or None, parts[3], parts[4])


@dataclass(frozen=True)
class Usage:
    """Tokens as reported; None where they were not. `input` includes `cached`, and `output` includes `reasoning`."""

    input: int | None
    cached: int | None
    cache_write: int | None
    output: int | None
    reasoning: int | None
    total: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Check:
    """A check, or a step that sets the checks up. `exit_status` is None if it never ran.

    `changed` has the scripts and recipes that it runs and that the patch changed.
    """

    command: str
    setup: bool
    passed: bool
    exit_status: int | None
    outcome: str
    directory: str
    redacted: bool
    changed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FileChange:
    """One file of a patch.

    `flags` name what deserves a second look: symlink, executable, mode, test, check, ci, hook, agent, config.
    """

    path: str
    change: Literal["added", "modified", "deleted", "renamed"]
    renamed_from: str | None
    flags: list[str]


@dataclass(frozen=True)
class Patch:
    """A summary of a patch.

    `tree` is the git tree of the base commit with the patch applied. `files` lists at most 500.
    """

    sha256: str
    bytes: int
    tree: str
    file_count: int
    files: list[FileChange]
    findings: list[dict[str, str]]
    holds_granted_secret: bool
    lines_added: int
    lines_removed: int

    @classmethod
    def _parse(cls, data: dict[str, Any] | None) -> "Patch | None":
        if data is None:
            return None
        return _build(cls, data, files=[_build(FileChange, file, renamed_from=file["from"]) for file in data["files"]])


@dataclass(frozen=True)
class Kept:
    """Work that is not in the patch, which `Runs.checkout` writes out. Each list holds at most 50 names."""

    file_count: int = 0
    files: list[str] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    stashes: int = 0


@dataclass(frozen=True)
class RunResult:
    """A run's summary. `raw` is the same as `abx show --json` prints it."""

    id: str
    kind: Literal["run", "exec", "session", "shell", "rerun", "playback", "bisect"]
    status: Literal["passed", "failed", "unchecked", "timed_out", "cancelled", "interrupted", "running"]
    outcome: str | None
    exit_status: int | None
    agent: str | None
    agent_version: str | None
    agent_did: str | None
    offered: list[str]
    model: str | None
    task: str | None
    task_redacted: bool
    started: datetime
    seconds: float
    base_commit: str | None
    snapshot: Patch | None
    directory: str
    parent: dict[str, Any] | None
    patch: Patch | None
    checks: list[Check]
    baseline: list[Check]
    allowed: list[dict[str, Any]]
    denied: list[dict[str, Any]]
    usage: Usage
    usage_source: Literal["observed", "claimed"] | None
    cost_source: Literal["prices", "agent"] | None
    deliveries: list[dict[str, Any]]
    warnings: list[str]
    project: Path | None
    policy: dict[str, Any] = field(repr=False)
    raw: dict[str, Any] = field(repr=False)
    kept: Kept = field(default_factory=Kept)
    protect: list[str] = field(default_factory=list)
    recovered: bool = False
    settings: dict[str, Any] | None = None
    with_repositories: list[dict[str, Any]] = field(default_factory=list)
    shells: int = 0
    name: str | None = None
    waiting: bool = False
    steps: int = 0
    flags: list[dict[str, Any]] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    batch: str | None = None
    chosen: bool = False

    @property
    def passed(self) -> bool:
        """Whether there were checks, and all passed."""
        return self.status == "passed"

    @classmethod
    def _parse(cls, text: str) -> "RunResult":
        data = loads(text)
        return _build(
            cls,
            data | data["hosts"],
            started=_time(data["started"]),
            seconds=data["elapsed_ms"] / 1000,
            patch=Patch._parse(data["patch"]),
            snapshot=Patch._parse(data["snapshot"]),
            baseline=[_build(Check, check) for check in data["baseline"]],
            checks=[_build(Check, check) for check in data["checks"]],
            kept=_build(Kept, data["kept"]),
            usage=_build(Usage, data["usage"]),
            project=data["project"] and Path(data["project"]),
            with_repositories=data["with"],
            raw=json.loads(text),
        )


@dataclass(frozen=True)
class Pruned:
    """The ids of the runs that were `pruned`, and the old runs whose work was never applied."""

    pruned: list[str]
    unapplied: list[RunResult]


@dataclass(frozen=True)
class Verification:
    """A verdict on a receipt or a stream. It is true only if that is "trusted" or "intact".

    The verdict says who attests to `run`, not that it went well: see `run.passed`.
    """

    verdict: Literal["trusted", "intact", "unsealed", "wrong_signer", "altered"]
    reason: str | None
    first_bad_event: int | None
    stream: str | None
    signer: str | None
    issuer: str | None
    events: int
    disclosed: int
    statement: dict[str, Any] | None = field(repr=False)
    run: RunResult | None = field(repr=False)
    cosigners: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.verdict in ("trusted", "intact")

    def unmet(
        self,
        project: StrPath = ".",
        *,
        base: str | None = None,
        head: str | None = None,
        passed: bool = False,
        checks: Iterable[str] = (),
        allow_changed_checks: bool = False,
    ) -> list[str]:
        """What the receipt does not show: that the run led from `base` to `head`'s files, passed, passed these checks,
        and neither changed their scripts nor used an insecure mode. If this is empty, the change may be merged."""
        if "" in (base, head):
            raise InvalidError("base and head cannot be empty")
        required = (base or "", head or "", passed, _convert.strings(checks), allow_changed_checks)
        return _core.unmet(self._facts(), _convert.path(project), *required)

    def _facts(self) -> tuple[int, str, str]:
        verdicts = ("trusted", "intact", "unsealed", "wrong_signer", "altered")
        return verdicts.index(self.verdict), self.stream or "", json.dumps(self.statement)

    @classmethod
    def _parse(cls, text: str, run: str = "null") -> "Verification":
        return _build(cls, json.loads(text), run=None if run == "null" else RunResult._parse(run))
