"""Runs AI agents in a box and leaves proof of what they did.

    with agentbox.open(".") as runtime:
        result = runtime.runs.run("codex", task="Fix the parser", verify=["pytest -q"])
        receipt = runtime.runs.export(result)
"""

from . import _core
from .box import Box, CompletedBox, Decision, Limits, run
from .doctor import Diagnosis, apparmor_profile, diagnose
from .errors import (
    CancelledError,
    ConflictError,
    DamagedError,
    Error,
    ExistsError,
    InvalidError,
    LimitError,
    NotFoundError,
    NotReadyError,
    RefusedError,
    TimeoutError,
)
from .identity import Identity, PublicKey
from .journal import Journal, Proof, Stream, verify_receipt
from .project import Manifest, Project, State
from .redactor import Finding, RedactingFilter, RedactingStream, Redactor
from .results import Check, Event, FileChange, Outcome, Patch, RunResult, Usage, Verification
from .runs import Run, Runs
from .runtime import Runtime
from .session import CommandResult, Session
from .urn import Urn, canonical_json

__version__ = _core.version()

open = Runtime

__all__ = [
    "Box",
    "CancelledError",
    "Check",
    "CommandResult",
    "CompletedBox",
    "ConflictError",
    "DamagedError",
    "Decision",
    "Diagnosis",
    "Error",
    "Event",
    "ExistsError",
    "FileChange",
    "Finding",
    "Identity",
    "InvalidError",
    "Journal",
    "LimitError",
    "Limits",
    "Manifest",
    "NotFoundError",
    "NotReadyError",
    "Outcome",
    "Patch",
    "Project",
    "Proof",
    "PublicKey",
    "RedactingFilter",
    "RedactingStream",
    "Redactor",
    "RefusedError",
    "Run",
    "RunResult",
    "Runs",
    "Runtime",
    "Session",
    "State",
    "Stream",
    "TimeoutError",
    "Urn",
    "Usage",
    "Verification",
    "apparmor_profile",
    "canonical_json",
    "diagnose",
    "open",
    "run",
    "verify_receipt",
]
