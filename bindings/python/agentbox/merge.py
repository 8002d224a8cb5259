"""The merge check on a range of commits, and the receipts that travel with them. None of it needs a state."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Iterable, Literal

from . import _convert, _core
from ._convert import StrPath
from .errors import InvalidError
from .identity import PublicKey
from .journal import expected_signers
from .results import RunResult

__all__ = [
    "CoveredRun",
    "JudgedChange",
    "JudgedCommit",
    "RangeRefusal",
    "RangeReport",
    "fetch_receipts",
    "follow_receipts",
    "push_receipts",
    "verify_range",
]


@dataclass(frozen=True)
class JudgedChange:
    """`count` lines from line `first`, or a change to a file as a whole."""

    path: str
    kind: Literal["added", "removed", "omitted", "kept", "file"]
    first: int
    count: int
    by: Literal["run", "person", "differs", "unproven"]
    run: str | None


@dataclass(frozen=True)
class JudgedCommit:
    id: str
    subject: str
    verdict: Literal["run", "person", "mixed", "empty", "differs", "unproven"]
    changes: list[JudgedChange]


@dataclass(frozen=True)
class CoveredRun:
    """A run whose work the range has. `git show` takes `receipt`."""

    run: RunResult
    signer: str
    receipt: str
    lines_added: int
    lines_removed: int


@dataclass(frozen=True)
class RangeRefusal:
    rule: str
    commit: str
    reason: str
    places: list[str]


@dataclass(frozen=True)
class RangeReport:
    """Who made each change of a range. It is true only if nothing is refused."""

    base: str
    head: str
    merge_base: str
    policy: str | None
    commits: list[JudgedCommit]
    runs: list[CoveredRun]
    refusals: list[RangeRefusal]
    rerun: RunResult | None
    _native: _core.RangeReport = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return not self.refusals

    def to_markdown(self) -> str:
        """For a pull request."""
        return self._native.to_markdown()

    @classmethod
    def _of(cls, native: _core.RangeReport) -> "RangeReport":
        data = _convert.loads(native.to_json())
        return cls(
            data["base"],
            data["head"],
            data["merge_base"],
            data["policy"],
            [
                JudgedCommit(**each | {"changes": [JudgedChange(**c) for c in each["changes"]]})
                for each in data["commits"]
            ],
            [CoveredRun(**each | {"run": RunResult._parse(json.dumps(each["run"]))}) for each in data["runs"]],
            [RangeRefusal(**each) for each in data["refusals"]],
            data["rerun"] and RunResult._parse(json.dumps(data["rerun"])),
            native,
        )


def verify_range(
    commits: str,
    project: StrPath = ".",
    *,
    signer: str | PublicKey | Iterable[str | PublicKey] | None = None,
    signers: StrPath | None = None,
    policy: str | None = None,
    approved: str | None = None,
    at: datetime | None = None,
) -> RangeReport:
    """Judges "BASE..HEAD" under the merge policy of BASE, as `abx verify-range` does.

    `signer` and the file `signers` name keys to trust besides the policy's. `approved` is the commit that a person has
    approved. `Runs.check_head` runs the checks on the head.
    """
    if "" in (policy, approved):
        raise InvalidError("policy and approved cannot be empty")
    given = (expected_signers(signer, signers), policy or "", approved or "", _convert.past(at))
    return RangeReport._of(_core.verify_range(_convert.path(project), commits, *given))


def push_receipts(revisions: Iterable[str] = (), project: StrPath = ".", *, remote: str = "") -> list[str]:
    """Pushes the receipts that the history of `revisions` names, by default HEAD's. Returns the new refs."""
    return _core.push_receipts(_convert.path(project), remote, _convert.strings(revisions))


def fetch_receipts(project: StrPath = ".", *, remote: str = "") -> list[str]:
    """Fetches all of the remote's receipts, and returns the new refs."""
    return _core.fetch_receipts(_convert.path(project), remote)


def follow_receipts(project: StrPath = ".", *, remote: str = "") -> None:
    """Has plain `git push` and `git fetch` carry receipts in this clone."""
    _core.follow_receipts(_convert.path(project), remote)
