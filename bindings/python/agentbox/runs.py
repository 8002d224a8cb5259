"""Starting recorded work, and reading the record."""

import builtins
import concurrent.futures
from datetime import timedelta
from typing import IO, Any, Callable, Generator, Iterable, Iterator, Literal, Mapping

from . import _convert, _core, _live
from ._convert import Argv, StrPath
from .credentials import Actor
from .errors import InvalidError
from .journal import read_events
from .results import Event, RunResult, Verification
from .session import Session

__all__ = ["Run", "Runs"]

OnText = Callable[[str, str], object] | None
OnEvent = Callable[[Event], object] | None
Approve = Callable[[str, int], bool] | None
_WORKSPACES = ("copy", "in_place", "empty")


def _observer(
    callbacks: _live.Callbacks, on_progress: OnText, on_output: OnText, on_event: OnEvent, approve: Approve
) -> dict[str, Any]:
    return {
        "on_progress": callbacks.guard(on_progress),
        "on_output": callbacks.guard(on_output),
        "on_event": callbacks.guard(on_event, Event._parse),
        "approve": callbacks.guard(approve),
    }


def _id(run: "str | Run | RunResult | Session") -> str:
    return run if isinstance(run, str) else run.id


class Run:
    """Work that is under way. `wait()` or `await` gives its result; Ctrl-C, or cancelling the task, cancels it."""

    def __init__(self, native: _core.Run, journal: _core.Journal, callbacks: _live.Callbacks) -> None:
        self._native = native
        self._journal = journal
        self.id = native.id()
        self._job = _live.Job(lambda: RunResult._parse(callbacks.call(native.wait)), native.cancel)

    @property
    def agent(self) -> Actor | None:
        """As Session.agent. An exec has none."""
        native = self._native.agent()
        return None if native is None else Actor._of(native)

    @property
    def done(self) -> bool:
        """Whether `wait` would return at once."""
        return self._job.done()

    def wait(self, timeout: float | None = None) -> RunResult:
        """The result, whether the agent did well or not."""
        return self._job.wait(timeout)

    def __await__(self) -> Generator[Any, None, RunResult]:
        return self._job.wait_async().__await__()

    def events(self) -> Iterator[Event]:
        """Every event from the first, as each reaches the disk, until the run ends."""
        first, ended = 0, False
        while not ended:
            try:
                ended = bool(concurrent.futures.wait([self._job], 0.05).done)
            except KeyboardInterrupt:
                self._job.abandon()
                raise
            for event in read_events(self._journal, self.id, first):
                first += 1
                yield event

    def cancel(self) -> None:
        """Ends the agent. Its work so far is still saved, and the record sealed."""
        self._native.cancel()

    def resize(self, rows: int, columns: int) -> None:
        """Resizes the command's terminal."""
        self._native.resize(rows, columns)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Waits for the run; if the block raised, cancels it first."""
        if error is None:
            self.wait()
        else:
            self._job.abandon()


RunRef = str | Run | RunResult | Session


class Runs:
    """A runtime's runs. Wherever one is named, give its result, its id, the start of that, or "last".

    `allow`, `read_only`, `env`, `secrets` and `timeout` grant more than the manifest does. `verify` replaces its
    checks. The callbacks run on other threads and get redacted text: `on_progress(kind, text)`,
    `on_output(channel, text)` and `on_event(event)`. `approve(host, port)` is asked about a host that is not allowed.
    An exception in one stops the run.
    """

    def __init__(self, native: Callable[[], _core.Runtime]) -> None:
        self._native = native

    def start(
        self,
        agent: str,
        *,
        task: str,
        verify: Iterable[str] | None = None,
        model: str = "",
        command: str = "",
        args: Iterable[StrPath] = (),
        allow: Iterable[str] = (),
        read_only: Iterable[StrPath] = (),
        env: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        timeout: float | None = None,
        keep_workspace: bool = False,
        on_progress: OnText = None,
        on_output: OnText = None,
        on_event: OnEvent = None,
        approve: Approve = None,
    ) -> Run:
        """Starts an agent on a disposable copy of the project, as `abx run` does."""
        callbacks, runtime = _live.Callbacks(), self._native()
        options = {
            "agent": agent,
            "task": task,
            "verify": None if verify is None else _convert.strings(verify),
            "model": model,
            "command": command,
            "args": _convert.strings(args),
            "keep_workspace": keep_workspace,
        }
        options |= _convert.grants(allow, read_only, env, secrets, timeout) | _observer(
            callbacks, on_progress, on_output, on_event, approve
        )
        return Run(runtime.start(options), runtime.journal(), callbacks)

    def run(self, agent: str, *, task: str, **options: Any) -> RunResult:
        """`start`, then `wait`."""
        return self.start(agent, task=task, **options).wait()

    def exec(
        self,
        args: Argv,
        *,
        stdin: IO[Any] | None = None,
        raw_output: bool = False,
        terminal: tuple[int, int] | None = None,
        allow: Iterable[str] = (),
        read_only: Iterable[StrPath] = (),
        env: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        timeout: float | None = None,
        insecure_git_write: bool = False,
        on_progress: OnText = None,
        on_output: OnText = None,
        on_event: OnEvent = None,
        approve: Approve = None,
    ) -> Run:
        """Starts one command in the project itself, as `abx exec` does. Keep `stdin` open until it ends."""
        callbacks, runtime = _live.Callbacks(), self._native()
        options = {"argv": _convert.argv(args), "stdin": -1 if stdin is None else stdin.fileno(), "terminal": terminal}
        options["raw_output"] = raw_output
        options |= _convert.grants(allow, read_only, env, secrets, timeout, insecure_git_write)
        return Run(
            runtime.exec(options | _observer(callbacks, on_progress, on_output, on_event, approve)),
            runtime.journal(),
            callbacks,
        )

    def session(
        self,
        *,
        task: str = "",
        agent: str = "",
        model: str = "",
        workspace: Literal["copy", "in_place", "empty"] = "copy",
        verify: Iterable[str] | None = None,
        allow: Iterable[str] = (),
        read_only: Iterable[StrPath] = (),
        env: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        timeout: float | None = None,
        keep_workspace: bool = False,
        insecure_git_write: bool = False,
        on_progress: OnText = None,
        on_output: OnText = None,
        on_event: OnEvent = None,
        approve: Approve = None,
    ) -> Session:
        """Opens a session on a copy of the last commit, on the project itself, or in an empty directory."""
        if workspace not in _WORKSPACES:
            raise InvalidError(f"workspace must be one of {_WORKSPACES}")
        callbacks = _live.Callbacks()
        options = {
            "workspace": _WORKSPACES.index(workspace),
            "agent": agent,
            "model": model,
            "task": task,
            "verify": None if verify is None else _convert.strings(verify),
            "keep_workspace": keep_workspace,
        }
        options |= _convert.grants(allow, read_only, env, secrets, timeout, insecure_git_write)
        options |= _observer(callbacks, on_progress, on_output, on_event, approve)
        return Session(callbacks.call(lambda: self._native().open(options)), callbacks)

    def list(self, limit: int = 0) -> builtins.list[RunResult]:
        """Newest first, from every project. A `limit` of 0 means all."""
        return [RunResult._parse(text) for text in self._native().list(limit)]

    def get(self, run: RunRef = "last") -> RunResult:
        """A run's summary."""
        return RunResult._parse(self._native().get(_id(run)))

    def cancel(self, run: RunRef = "last") -> bool:
        """Asks whichever process has the run to cancel it. False if it has ended."""
        return self._native().cancel(_id(run))

    def events(self, run: RunRef = "last", first: int = 0) -> Iterator[Event]:
        """A run's events so far."""
        return read_events(self._native().journal(), self.get(run).id, first)

    def diff(self, run: RunRef = "last") -> bytes:
        """A run's patch, which is not redacted."""
        return self._native().diff(_id(run))

    def apply(self, run: RunRef = "last", *, allow_secrets: bool = False) -> None:
        """Applies the patch to the project's files, whole or not at all."""
        self._native().apply(_id(run), allow_secrets)

    def export(
        self,
        run: RunRef = "last",
        *,
        events: bool | Iterable[int] = True,
        patch: bool = False,
        allow_secrets: bool = False,
    ) -> str:
        """A receipt with all events, none, or those with the given sequence numbers. `patch` embeds the patch."""
        return self._native().export(_id(run), b"", _convert.events(events), patch, allow_secrets)

    def export_file(
        self,
        run: RunRef,
        file: StrPath,
        *,
        events: bool | Iterable[int] = True,
        patch: bool = False,
        allow_secrets: bool = False,
    ) -> None:
        """As `export`, streamed to a file."""
        self._native().export(_id(run), _convert.path(file) or b".", _convert.events(events), patch, allow_secrets)

    def verify_chain(self, run: RunRef = "", *, signer: str = "") -> builtins.list[Verification]:
        """Verifies one run, or every stream and that no run was removed."""
        return [Verification._parse(text) for text in self._native().verify_chain(_id(run), signer)]

    def checkpoint(self, run: RunRef = "") -> str:
        """The latest signed checkpoint of a run or of the main stream, to keep elsewhere."""
        return self._native().checkpoint(_id(run))

    def verify_since(self, checkpoint: str, *, signer: str = "") -> Verification:
        """Whether all that came before `checkpoint` is still there, unchanged."""
        return Verification._parse(self._native().verify_since(checkpoint, signer))

    def backup(self, directory: StrPath, *, with_key: bool = False) -> None:
        """Copies the journal, local slots, patches and trust to a new directory, for State.restore."""
        self._native().backup(_convert.path(directory), with_key)

    def prune(self, older_than: timedelta) -> builtins.list[str]:
        """Removes old runs' events, patches and workspaces, and returns their ids. Their seals stay."""
        return self._native().prune(older_than.total_seconds())
