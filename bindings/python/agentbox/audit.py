"""What many runs came to, by project."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Iterable

from . import _convert, _core
from ._convert import StrPath
from .identity import PublicKey
from .journal import expected_signers

__all__ = ["Audit", "ProjectAudit", "audit_receipts"]


@dataclass(frozen=True)
class ProjectAudit:
    """`statuses` and `agents` count runs, `hosts` and `refusals` connections. `unpriced` runs have no known cost."""

    project: str
    runs: int
    statuses: dict[str, int]
    agents: dict[str, int]
    tokens: int | None
    cost_usd: float | None
    unpriced: int
    hosts: dict[str, int]
    refusals: dict[str, int]


@dataclass(frozen=True)
class Audit:
    """`rejected` says why each of those files is not counted. `csv` has a row for each project."""

    projects: list[ProjectAudit]
    rejected: dict[Path, str]
    csv: str = field(repr=False)

    @classmethod
    def _parse(cls, text: str, csv: str) -> "Audit":
        data = _convert.loads(text)
        rejected = {Path(each["file"]): each["reason"] for each in data["rejected"]}
        return cls([ProjectAudit(**each) for each in data["projects"]], rejected, csv)


def audit_receipts(
    folder: StrPath,
    since: datetime | timedelta | str | None = None,
    *,
    signer: str | PublicKey | Iterable[str | PublicKey] | None = None,
    signers: StrPath | None = None,
) -> Audit:
    """As `Runs.audit`, from the receipts beneath a folder. A receipt's project is the folder that it is in."""
    expected = expected_signers(signer, signers)
    return Audit._parse(*_core.audit_receipts(_convert.path(folder), _convert.past(since), expected))
