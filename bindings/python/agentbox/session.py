"""One recorded workspace with many boxed commands, for an agent loop of your own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, TypeVar

from . import _convert, _core, _live, _options
from ._convert import Argv, Json, StrPath
from .credentials import Actor
from .results import Outcome, RunResult
from .toolbox import Toolbox

__all__ = ["CommandResult", "Session"]

_Self = TypeVar("_Self", bound="_Recorded")


@dataclass(frozen=True)
class CommandResult:
    """A command's exact output, except that the value of a granted secret is replaced, which `masked` tells.

    Bytes that are not UTF-8 are surrogate escapes, so the text can be given back as `input`; for a file, there is
    `stdout_bytes`. The redacted forms are as the journal has them, which has it all even if these are `truncated`.
    """

    outcome: Outcome
    stdout: str
    stderr: str
    truncated: bool
    masked: bool = False
    redacted_stdout: str = ""
    redacted_stderr: str = ""

    @property
    def stdout_bytes(self) -> bytes:
        """`stdout` as the command wrote it."""
        return self.stdout.encode(errors="surrogateescape")

    @property
    def stderr_bytes(self) -> bytes:
        """`stderr` as the command wrote it."""
        return self.stderr.encode(errors="surrogateescape")

    @property
    def returncode(self) -> int:
        """As a shell gives it."""
        return self.outcome.returncode

    @classmethod
    def _parse(cls, parts: tuple[Any, ...]) -> "CommandResult":
        return cls(Outcome._parse(parts[0]), *parts[1:])


class _Recorded:
    def __init__(self, native: _core.Session | _core.LiveSession, callbacks: _live.Callbacks) -> None:
        self._native = native
        self._callbacks = callbacks
        self.id = native.id()
        self.workspace = Path(native.workspace())
        self.agent = Actor._of(native.agent())
        self.tools = Toolbox(native.tools())
        _live.track(self, self._leave)

    def record(self, kind: str, data: Json, *, observed: bool = False) -> None:
        """Redacts and durably records an event of your own, as "host.KIND"."""
        self._callbacks.call(lambda: self._native.record(kind, data, observed))

    def add_usage(
        self,
        *,
        input: int | None = None,
        output: int | None = None,
        cached: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Adds one model call's tokens. `input` includes cached tokens, and `output` includes reasoning."""
        self._native.add_usage(
            {
                "input": input,
                "output": output,
                "cached": cached,
                "cache_write": cache_write,
                "reasoning": reasoning,
                "cost_usd": cost_usd,
            }
        )

    def cancel(self) -> None:
        """Ends the running commands and refuses new ones."""
        self._native.cancel()

    def finish(self) -> RunResult:
        """Takes the patch, runs the checks and seals the record. Later calls give the same result."""
        try:
            return RunResult._parse(_live.Job(lambda: self._callbacks.call(self._native.finish), self.cancel).wait())
        finally:
            _live.forget(self)

    def _leave(self) -> None:
        self.__exit__(True)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.finish()
            return
        # No thread can be started while the interpreter exits, and a cancelled session ends quickly.
        self.cancel()
        _live.forget(self)
        self._native.finish()


class Session(_Recorded):
    """One recorded workspace, in which you run commands.

    Runs.session makes one. Leaving its `with` block finishes it; an exception cancels it first.

    `workspace` is its directory on the host. The box wrote what is in it, so do not follow its links or run git there.
    `agent` is the agent's own key and mandate, for Runtime.slots_for; they are good until the end.
    `tools` are those that its boxes have, under that key.
    """

    _native: _core.Session

    def _start(
        self,
        args: Argv,
        input: str | bytes,
        env: Mapping[str, str] | None,
        cwd: StrPath | None,
        timeout: float | None,
        capture: int,
    ) -> _live.Job[CommandResult]:
        options = _options.command(_convert.argv(args), input, env, cwd, timeout, capture)

        def call() -> CommandResult:
            return CommandResult._parse(self._callbacks.call(lambda: self._native.run(options)))

        return _live.Job(call, self.cancel)

    def run(
        self,
        args: Argv,
        *,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        timeout: float | None = None,
        capture: int = 1 << 20,
    ) -> CommandResult:
        """Runs a command, or a string of shell, in a new box. The workspace and HOME carry over; processes do not.

        `capture` is how many bytes of each stream to keep. Ctrl-C cancels the session.
        """
        return self._start(args, input, env, cwd, timeout, capture).wait()

    async def run_async(
        self,
        args: Argv,
        *,
        input: str | bytes = "",
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        timeout: float | None = None,
        capture: int = 1 << 20,
    ) -> CommandResult:
        """As `run`, for asyncio. Cancelling the task cancels the session."""
        return await self._start(args, input, env, cwd, timeout, capture).wait_async()
