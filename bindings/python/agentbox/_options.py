"""Keyword arguments, as the dicts that the native module takes."""

from typing import IO, Any, Callable, Iterable, Mapping

from . import _convert, _live
from ._convert import StrPath
from .results import Event

OnText = Callable[[str, str], object] | None
OnEvent = Callable[[Event], object] | None
Approve = Callable[[str, int], bool] | None


def observer(
    callbacks: _live.Callbacks, on_progress: OnText, on_output: OnText, on_event: OnEvent, approve: Approve
) -> dict[str, Any]:
    return {
        "on_progress": callbacks.guard(on_progress),
        "on_output": callbacks.guard(on_output),
        "on_event": callbacks.guard(on_event, Event._parse),
        "approve": callbacks.guard(approve),
    }


def origin(base: str, dirty: bool, include: Iterable[str], filters: Iterable[str], baseline: bool) -> dict[str, Any]:
    lists = {"include": _convert.strings(include), "filters": _convert.strings(filters)}
    return {"base": base, "dirty": dirty, "baseline": baseline, **lists}


def run(
    callbacks: _live.Callbacks,
    agent: str = "",
    *,
    task: str = "",
    verify: Iterable[str] | None = None,
    model: str = "",
    provider: str = "",
    command: str = "",
    args: Iterable[StrPath] = (),
    max_tokens: int | None = None,
    base: str = "",
    dirty: bool = False,
    include: Iterable[str] = (),
    filters: Iterable[str] = (),
    baseline: bool = False,
    from_run: str = "",
    terminal: tuple[int, int] | None = None,
    stdin: IO[Any] | None = None,
    allow: Iterable[str] = (),
    read_only: Iterable[StrPath] = (),
    env: Mapping[str, str] | None = None,
    secrets: Mapping[str, str] | None = None,
    timeout: float | None = None,
    keep_workspace: bool = False,
    inbound: bool = False,
    on_progress: OnText = None,
    on_output: OnText = None,
    on_event: OnEvent = None,
    approve: Approve = None,
) -> dict[str, Any]:
    """For the calls that take what Runs.start does."""
    options = {
        "agent": agent,
        "task": task,
        "verify": None if verify is None else _convert.strings(verify),
        "model": model,
        "provider": provider,
        "command": command,
        "args": _convert.strings(args),
        "max_tokens": max_tokens,
        "from": from_run,
        "terminal": terminal,
        "stdin": -1 if stdin is None else stdin.fileno(),
        "keep_workspace": keep_workspace,
        "inbound": inbound,
    }
    options |= origin(base, dirty, include, filters, baseline)
    options |= _convert.grants(allow, read_only, env, secrets, timeout)
    return options | observer(callbacks, on_progress, on_output, on_event, approve)
