"""What comes of taking a run's work. Plain, frozen values."""

from dataclasses import dataclass

__all__ = ["Landing", "PullRequest"]


@dataclass(frozen=True)
class Landing:
    """What `Runs.land` did. On a branch, `commits` were made, `commit` is the last, and `receipt` is a ref."""

    id: str
    files: int
    partial: bool
    commit: str | None
    commits: int
    conflicts: list[str]
    warnings: list[str]
    receipt: str | None


@dataclass(frozen=True)
class PullRequest:
    """A branch that was pushed. Without a `url` the warnings say why, and `refused` if `gh` or `glab` failed."""

    id: str
    remote: str
    branch: str
    commit: str
    title: str
    body: str
    url: str | None
    refused: bool
    warnings: list[str]
