"""The processes and shells of a live session."""

import collections
import threading
from typing import AsyncIterator, Callable, Iterator, Literal

from . import _core, _live, _options
from .errors import TimeoutError
from .session import CommandResult

__all__ = ["Process", "Shell"]

Output = tuple[Literal["stdout", "stderr"], bytes]


class Process:
    """A process of a live session, or a command that one of its shells runs.

    `id` is its number in the record. To iterate gives what `read` does, until the end.
    """

    def __init__(self, native: _core.Process, callbacks: _live.Callbacks, command: str = "") -> None:
        self._native = native
        self._callbacks = callbacks
        self._result: CommandResult | None = None
        self._unread: collections.deque[Output] = collections.deque()
        self.id = native.id()
        self.command = command

    def _attempt(self, seconds: float) -> CommandResult | None:
        if self._result is None and (parts := self._callbacks.call(lambda: self._native.wait(seconds))):
            self._result = CommandResult._parse(parts)
        return self._result

    def _end(self) -> CommandResult | None:
        self.terminate()
        return _live.until(self._attempt, None)

    def _wait(self, timeout: float | None, stop: threading.Event | None) -> CommandResult:
        try:
            result = _live.until(self._attempt, timeout, stop)
        except (KeyboardInterrupt, SystemExit):
            self._end()
            raise
        if result is None and stop is not None and stop.is_set():
            result = self._end()
        if result is None:
            raise TimeoutError(f"process {self.id} is still running after {timeout} seconds")
        return result

    def poll(self) -> CommandResult | None:
        """Its result, or None while it runs."""
        return self._attempt(0)

    def wait(self, timeout: float | None = None) -> CommandResult:
        """Its result. After a TimeoutError it goes on, but Ctrl-C ends it."""
        return self._wait(timeout, None)

    async def wait_async(self, timeout: float | None = None) -> CommandResult:
        """As `wait`, for asyncio. Cancelling the task ends the process."""
        return await _live.stoppable(lambda stop: self._wait(timeout, stop))

    # A piece is kept until it is returned, so that a cancelled task loses none.
    def _fetch(self, timeout: float | None, stop: threading.Event | None) -> None:
        if not self._unread and (piece := _live.until(self._native.read, timeout, stop)):
            self._unread.append(piece)

    def _take(self, timeout: float | None) -> Output | None:
        if not self._unread:
            raise TimeoutError(f"process {self.id} printed nothing in {timeout} seconds")
        piece = self._unread.popleft()
        return piece if piece[1] else None

    def read(self, timeout: float | None = None) -> Output | None:
        """The stream and the exact bytes of its next output, or None at the end. Granted secrets are masked."""
        self._fetch(timeout, None)
        return self._take(timeout)

    async def read_async(self, timeout: float | None = None) -> Output | None:
        """As `read`, for asyncio. Cancelling the task leaves the process running."""
        await _live.stoppable(lambda stop: self._fetch(timeout, stop))
        return self._take(timeout)

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)

    async def __aiter__(self) -> AsyncIterator[Output]:
        while piece := await self.read_async():
            yield piece

    def _write(self, data: str | bytes) -> _live.Job[None]:
        piece = data.encode(errors="surrogateescape") if isinstance(data, str) else bytes(data)
        return _live.Job(lambda: self._native.write(piece), self.kill)

    def write(self, data: str | bytes) -> None:
        """Adds to its input, and waits while 1 MiB of that is unread. Ctrl-C then kills it."""
        self._write(data).wait()

    async def write_async(self, data: str | bytes) -> None:
        """As `write`, for asyncio. Cancelling the task kills the process."""
        await self._write(data).wait_async()

    def close_stdin(self) -> None:
        """Ends its input. On a terminal, that is Ctrl-D."""
        self._native.close_input()

    def send_signal(self, number: int) -> None:
        """Signals its process group. Raises NotReadyError once it has ended."""
        self._native.signal(number)

    def resize(self, rows: int, columns: int) -> None:
        """Resizes its terminal."""
        self._native.resize(rows, columns)

    def terminate(self) -> None:
        """Asks it and all that it started to end, and kills them after two seconds. It does not wait."""
        self._native.terminate()

    def kill(self) -> None:
        """Kills it and all that it started."""
        self._native.kill()


async def _run_async(start: Callable[[], Process]) -> CommandResult:
    return await _live.stoppable(lambda stop: start()._wait(None, stop))


class Shell:
    """One bash, or sh where the box has none, that keeps its directory, variables, functions and jobs.

    It runs one command at a time, and raises NotReadyError while it is busy and once it has exited.
    """

    def __init__(self, native: _core.Shell, callbacks: _live.Callbacks) -> None:
        self._native = native
        self._callbacks = callbacks
        self.id = native.id()

    def _start(self, script: str, timeout: float | None, capture: int, foreground: bool) -> Process:
        if not isinstance(script, str):
            raise TypeError("a shell's command is one string")
        options = _options.command(script, timeout=timeout, capture=capture)
        return Process(self._callbacks.call(lambda: self._native.start(options, foreground)), self._callbacks, script)

    def run(self, script: str, *, timeout: float | None = None, capture: int = 1 << 20) -> CommandResult:
        """Runs a command, with no input. A timeout or Ctrl-C ends it and what it started, and the shell goes on."""
        return self._start(script, timeout, capture, True).wait()

    async def run_async(self, script: str, *, timeout: float | None = None, capture: int = 1 << 20) -> CommandResult:
        """As `run`, for asyncio. Cancelling the task ends the command."""
        return await _run_async(lambda: self._start(script, timeout, capture, True))

    def start(self, script: str, *, timeout: float | None = None, capture: int = 1 << 20) -> Process:
        """As `run`, without waiting, so that its output can be read as it comes."""
        return self._start(script, timeout, capture, False)

    def close(self) -> None:
        """Ends the shell, with its jobs."""
        self._native.close()

    start_async = _live.twin(start)
    close_async = _live.twin(close)

    def __enter__(self) -> "Shell":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
