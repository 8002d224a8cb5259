"""A session whose sandbox stays alive, so that servers, shells and /tmp last from one call to the next."""

import contextlib
import threading
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from . import _convert, _core, _live, _options
from ._convert import Argv, StrPath
from ._options import Approve, OnEvent, OnText
from .errors import InvalidError, NotReadyError, TimeoutError
from .files import Files
from .processes import Process, Shell, _run_async
from .results import RunResult
from .session import CommandResult, _Recorded

__all__ = ["LiveSession", "Savepoint"]


@dataclass(frozen=True)
class Savepoint:
    """The workspace's files at one moment. `left_out` names those of over 1 GiB, and in place what is guarded."""

    id: str
    files: int
    bytes: int
    left_out: list[str]


def _savepoint_id(savepoint: Savepoint | str | None) -> str:
    if savepoint == "":
        raise InvalidError("a savepoint's id cannot be empty")
    return savepoint.id if isinstance(savepoint, Savepoint) else savepoint or ""


class LiveSession(_Recorded):
    """One recorded workspace in a sandbox that lasts. `runs.session(live=True)` and `runs.attach` give one.

    Its attributes are as in Session, and `files` has its files. Leaving its `with` block ends what still runs and
    finishes it, unless it was detached; an exception cancels it first.
    """

    _native: _core.LiveSession

    def __init__(self, native: _core.LiveSession, callbacks: _live.Callbacks, attached: bool = False) -> None:
        super().__init__(native, callbacks)
        self._attached = attached
        self._detached = False
        self.files = Files(native.files())

    def _start(self, args: Argv, options: dict[str, Any], foreground: bool) -> Process:
        native = self._callbacks.call(lambda: self._native.start(options, foreground))
        return Process(native, self._callbacks, args if isinstance(args, str) else " ".join(options["argv"]))

    def run(
        self,
        args: Argv,
        *,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        timeout: float | None = None,
        capture: int = 1 << 20,
        terminal: tuple[int, int] | None = None,
    ) -> CommandResult:
        """Runs a command, or a string under bash. A timeout or Ctrl-C ends it and its children, and not the session.

        Of a stream that is longer than `capture` bytes, the start and the end are kept. `terminal` is rows and columns.
        """
        return self._start(args, _options.command(args, input, env, cwd, timeout, capture, terminal), True).wait()

    async def run_async(
        self,
        args: Argv,
        *,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        timeout: float | None = None,
        capture: int = 1 << 20,
        terminal: tuple[int, int] | None = None,
    ) -> CommandResult:
        """As `run`, for asyncio. Cancelling the task ends the command and its children."""
        options = _options.command(args, input, env, cwd, timeout, capture, terminal)
        return await _run_async(lambda: self._start(args, options, True))

    def start(
        self,
        args: Argv,
        *,
        input: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        timeout: float | None = None,
        capture: int = 1 << 20,
        terminal: tuple[int, int] | None = None,
    ) -> Process:
        """As `run`, in the background. Without `input`, it reads what Process.write gives."""
        process = self._start(args, _options.command(args, input or "", env, cwd, timeout, capture, terminal), False)
        if input is not None and not input:
            with contextlib.suppress(NotReadyError):
                process.close_stdin()
        return process

    def shell(self, *, env: Mapping[str, str] | None = None, cwd: StrPath | None = None) -> Shell:
        """Opens a new shell."""
        options = _options.command([], env=env, cwd=cwd)
        return Shell(self._callbacks.call(lambda: self._native.open_shell(options)), self._callbacks)

    def processes(self) -> list[Process]:
        """Those that are running, oldest first, with their commands as the record has them."""
        running = self._native.processes()
        return [Process(self._native.process(id), self._callbacks, line) for id, line, shell in running if not shell]

    def process(self, id: int) -> Process:
        """The process with that id, which may be one of the last 256 that have ended."""
        process = Process(self._native.process(id), self._callbacks)
        process.poll()
        return process

    def shells(self) -> list[Shell]:
        """Those that are open, oldest first."""
        return [Shell(self._native.shell(id), self._callbacks) for id, _, shell in self._native.processes() if shell]

    def _wait_for_port(self, port: int, timeout: float | None, stop: threading.Event | None) -> str:
        if not 0 < port < 65536:
            raise InvalidError("a port must be from 1 to 65535")
        if url := _live.until(lambda seconds: self._native.wait_for_port(port, seconds), timeout, stop):
            return url
        raise TimeoutError(f"nothing in the box listens on port {port} after {timeout} seconds")

    def wait_for_port(self, port: int, timeout: float | None = 60) -> str:
        """Waits until something listens there. Returns the "http://127.0.0.1:PORT" of the host that leads to it."""
        return self._wait_for_port(port, timeout, None)

    async def wait_for_port_async(self, port: int, timeout: float | None = 60) -> str:
        """As `wait_for_port`, for asyncio."""
        return await _live.stoppable(lambda stop: self._wait_for_port(port, timeout, stop))

    def mark_step(self, text: str = "") -> None:
        """Ends the step that is under way, and begins one that `text` describes; see `Runs.steps`."""
        self._native.mark_step(text)

    def savepoint(self) -> Savepoint:
        """Saves the workspace's files, ignored ones and .git included. Processes go on, and are not saved."""
        return Savepoint(*self._native.save())

    def restore(self, savepoint: Savepoint | str) -> Savepoint:
        """Puts those files back. Returns a savepoint of what was there, so that this can be undone."""
        return Savepoint(*self._native.restore(_savepoint_id(savepoint)))

    def diff(self, savepoint: Savepoint | str, to: Savepoint | str | None = None) -> bytes:
        """The patch from a savepoint to another, or to the files as they are. It is not redacted."""
        return self._native.diff(_savepoint_id(savepoint), _savepoint_id(to))

    def fork(
        self,
        savepoint: Savepoint | str | None = None,
        *,
        on_progress: OnText = None,
        on_output: OnText = None,
        on_event: OnEvent = None,
        approve: Approve = None,
    ) -> "LiveSession":
        """A new session with those files or the present ones, a copy of HOME, the same grants and no process.

        Its record names this one, and its patch covers the work of both. Finish it as any other.
        """
        callbacks = _live.Callbacks()
        observer = _options.observer(callbacks, on_progress, on_output, on_event, approve)
        return LiveSession(callbacks.call(lambda: self._native.fork(_savepoint_id(savepoint), observer)), callbacks)

    def grant(
        self, *, allow: Iterable[str] = (), read_only: Iterable[StrPath] = (), env: Mapping[str, str] | None = None
    ) -> None:
        """Hosts are allowed at once, and variables are for later processes. Paths change only while nothing runs."""
        self._native.grant(_convert.grants(allow, read_only, env, None, None))

    def revoke(
        self,
        *,
        allow: Iterable[str] = (),
        read_only: Iterable[StrPath] = (),
        env: Iterable[str] = (),
        secrets: Iterable[str] = (),
    ) -> None:
        """Takes grants back, as `grant` gives them. A host's open connections end. Secrets go as paths do."""
        self._native.revoke({"allow": allow, "read_only": read_only, "env": env, "secrets": secrets})

    def detach(self, idle: float | None = 1800) -> str:
        """Leaves it running, and returns its id for `runs.attach`. Left alone for `idle` seconds, it is finished."""
        self._native.detach(float("inf") if idle is None else idle)
        self._detached = True
        _live.forget(self)
        return self.id

    async def finish_async(self) -> RunResult:
        """As `finish`, for asyncio. Cancelling the task cancels the checks."""
        return await _live.Job(self.finish, self.cancel).wait_async()

    start_async = _live.twin(start)
    shell_async = _live.twin(shell)
    mark_step_async = _live.twin(mark_step)
    savepoint_async = _live.twin(savepoint)
    restore_async = _live.twin(restore)
    diff_async = _live.twin(diff)
    fork_async = _live.twin(fork)
    grant_async = _live.twin(grant)
    revoke_async = _live.twin(revoke)
    detach_async = _live.twin(detach)

    # One that was attached to is detached again when this process ends.
    def _leave(self) -> None:
        if not self._attached:
            super()._leave()

    def __exit__(self, error: object, *_: object) -> None:
        if not self._detached:
            super().__exit__(error)

    async def __aenter__(self) -> "LiveSession":
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        await _live.Job(lambda: self.__exit__(error), self.cancel).wait_async()
