"""Runs that are under way."""

import concurrent.futures
from typing import Any, Generator, Iterator

from . import _core, _live
from .credentials import Actor
from .journal import read_events
from .results import Event, RunResult

__all__ = ["Batch", "Run"]


class Run:
    """Work that is under way. `wait()` or `await` gives its result; Ctrl-C, or cancelling the task, cancels it."""

    def __init__(
        self, native: _core.Run, journal: _core.Journal, callbacks: _live.Callbacks, joined: bool = False
    ) -> None:
        self._native = native
        self._journal = journal
        self.id = native.id()
        stop = native.detach if joined else native.cancel
        self._job = _live.Job(lambda: RunResult._parse(callbacks.call(native.wait)), stop)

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

    def detach(self) -> RunResult:
        """Leaves a run that is `detachable`, or was rejoined, to go on. Returns it as it is now."""
        self._native.detach()
        return self.wait()

    def notify(self, data: object) -> None:
        """For a run that was started with `inbound`: adds a line of JSON to the file that $AGENTBOX_INBOUND names."""
        self._native.notify(data)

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


class Batch:
    """Several runs that are under way. It is waited for, awaited and cancelled as a Run is.

    `job` is its id, if it can be resumed.
    """

    def __init__(self, native: _core.Batch, callbacks: _live.Callbacks) -> None:
        self._native = native
        self.job = native.job() or None
        self._job = _live.Job(lambda: list(map(RunResult._parse, callbacks.call(native.wait))), native.cancel)

    def wait(self, timeout: float | None = None) -> list[RunResult]:
        """The results, in the order in which the runs were asked for."""
        return self._job.wait(timeout)

    def __await__(self) -> Generator[Any, None, list[RunResult]]:
        return self._job.wait_async().__await__()

    def cancel(self) -> None:
        """Cancels those that have started, and starts no more."""
        self._job.stop()

    def leave(self) -> None:
        """Lets `wait` return, and Python exit. Runs on this machine are cancelled, but a cluster goes on."""
        self._native.leave()
