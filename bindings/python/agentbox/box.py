"""One command in a box, in the manner of the subprocess module. Nothing here is redacted or recorded."""

import concurrent.futures
import contextlib
import io
import os
import signal
import subprocess
from dataclasses import dataclass
from typing import IO, Any, Callable, Iterable, Mapping

from . import _convert, _core, _live
from ._convert import Argv, StrPath
from .results import Outcome

__all__ = ["Box", "CompletedBox", "Decision", "Limits", "run"]

File = int | IO[Any] | None


@dataclass(frozen=True)
class Limits:
    """What one box may use, in bytes, CPUs and processes. `require_kernel` refuses to rely on a watchdog."""

    memory: int = 4 << 30
    cpus: float = 2
    pids: int = 512
    tmp: int = 2 << 30
    output: int = 1 << 30
    require_kernel: bool = False
    disk: int = 32 << 30


@dataclass(frozen=True)
class Decision:
    """What the gate decided about one connection or DNS query."""

    host: str
    port: int
    via: str
    allowed: bool
    reason: str
    detail: str


class Box:
    """A running command, like subprocess.Popen. A string is run by the shell.

    The box sees the system's programs, `workspace` (writable, at /workspace) and `read_only`. It inherits no variable
    and no input, and reaches only `allow`, `hosts` and `forward`, which are as in the manifest's [egress]. Each of
    `secrets` is a file whose path is in NAME_FILE. `approve(host, port)` may let another host through. Callbacks run
    on other threads. `stdin`, `stdout` and `stderr` take subprocess.PIPE, DEVNULL and STDOUT, or a file.
    The programs in the directories of `search_path`, such as os.get_exec_path(), are shown too.
    """

    def __init__(
        self,
        args: Argv,
        *,
        workspace: StrPath | None = None,
        cwd: StrPath | None = None,
        home: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        read_only: Iterable[StrPath] = (),
        programs: Iterable[StrPath] = (),
        allow: Iterable[str] = (),
        hosts: Mapping[str, str] | None = None,
        forward: Iterable[int] = (),
        publish: Iterable[int] = (),
        private: Iterable[str] = (),
        limits: Limits = Limits(),
        timeout: float | None = None,
        stdin: File = None,
        stdout: File = None,
        stderr: File = None,
        text: bool = False,
        terminal: tuple[int, int] | None = None,
        on_decision: Callable[[Decision], object] | None = None,
        approve: Callable[[str, int], bool] | None = None,
        insecure_git_write: bool = False,
        root: StrPath | None = None,
        devices: Iterable[StrPath] = (),
        search_path: Iterable[StrPath] = (),
        deny: Iterable[str] = (),
    ) -> None:
        self.args = args
        self._text = text
        self._exchange: list[concurrent.futures.Future[Any]] | None = None
        self._box_ends = contextlib.ExitStack()
        callbacks = _live.Callbacks()
        self.stdin, source = self._connect(subprocess.DEVNULL if stdin is None else stdin, "w")
        self.stdout, out = self._connect(1 if stdout is None else stdout, "r")
        self.stderr, err = (
            (None, out) if stderr == subprocess.STDOUT else self._connect(2 if stderr is None else stderr, "r")
        )
        try:
            self._native = _core.Box.start(
                _convert.grants(allow, read_only, env, secrets, timeout, insecure_git_write)
                | {
                    "argv": _convert.argv(args),
                    "programs": _convert.strings(programs),
                    "workspace": _convert.path(workspace),
                    "cwd": _convert.path(cwd),
                    "home": _convert.path(home),
                    "root": _convert.path(root),
                    "devices": _convert.strings(devices),
                    "search_path": _convert.strings(search_path),
                    "hosts": dict(hosts or {}),
                    "forward": list(forward),
                    "publish": list(publish),
                    "private": _convert.strings(private),
                    "deny": _convert.strings(deny),
                    "limits": limits,
                    "terminal": terminal,
                    "stdin": source,
                    "out": out,
                    "err": err,
                    "on_decision": callbacks.guard(on_decision, Decision),
                    "approve": callbacks.guard(approve),
                }
            )
        except BaseException:
            self._box_ends.close()
            self._close_pipes()
            raise
        self._job = _live.Job(lambda: self._await_end(callbacks), self._stop)

    def _connect(self, file: int | IO[Any], mode: str) -> tuple[IO[Any] | None, int]:
        """Our end, if it is a pipe, and the box's descriptor."""
        if file == subprocess.DEVNULL:
            return None, -1
        if file != subprocess.PIPE:
            theirs = os.dup(file if isinstance(file, int) else file.fileno())
            self._box_ends.callback(os.close, theirs)
            return None, theirs
        ours, theirs = os.pipe() if mode == "r" else reversed(os.pipe())
        self._box_ends.callback(os.close, theirs)
        stream = io.open(ours, mode + "b")
        return (
            io.TextIOWrapper(stream, "utf-8", "surrogateescape", write_through=True) if self._text else stream
        ), theirs

    def _await_end(self, callbacks: _live.Callbacks) -> Outcome:
        try:
            return Outcome._parse(callbacks.call(self._native.wait))
        finally:
            self._box_ends.close()

    def _close_pipes(self) -> None:
        for pipe in filter(None, (self.stdout, self.stderr, self.stdin)):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()

    def _stop(self) -> None:
        self._native.cancel()
        # Output that nobody reads would keep the box from being wound up.
        if self._exchange is None:
            self._close_pipes()

    @property
    def outcome(self) -> Outcome | None:
        """How it ended; None while it runs."""
        return self._job.result() if self._job.done() else None

    @property
    def returncode(self) -> int | None:
        """As a shell gives it; None while it runs."""
        return self.poll()

    def poll(self) -> int | None:
        """The return code, or None while it runs."""
        return self._job.result().returncode if self._job.done() else None

    def wait(self, timeout: float | None = None) -> int:
        """Returns once nothing of the box is left. Ctrl-C ends the box first."""
        return self._job.wait(timeout).returncode

    def communicate(self, input: str | bytes | None = None, timeout: float | None = None) -> tuple[Any, Any]:
        """Sends `input`, and returns all of the output and errors. After a TimeoutError it may be called again."""
        if self._exchange is None:
            workers = concurrent.futures.ThreadPoolExecutor(3)
            self._exchange = [
                workers.submit(lambda pipe: pipe and pipe.read(), pipe) for pipe in (self.stdout, self.stderr)
            ]
            self._exchange.append(workers.submit(self._send, input))
            workers.shutdown(wait=False)
        self.wait(timeout)
        out, err, _ = (part.result() for part in self._exchange)
        self._close_pipes()
        return out, err

    def _send(self, data: str | bytes | None) -> None:
        if self.stdin:
            with contextlib.suppress(BrokenPipeError), self.stdin:
                if data:
                    self.stdin.write(data)

    def send_signal(self, number: int) -> None:
        """Signals the command's process group."""
        self._native.signal(number)

    def terminate(self) -> None:
        """Asks every process to end, and kills them after two seconds."""
        self._native.cancel()

    def kill(self) -> None:
        """Kills the command, and with it everything in the box."""
        self.send_signal(signal.SIGKILL)

    def resize(self, rows: int, columns: int) -> None:
        """Resizes the box's terminal."""
        self._native.resize(rows, columns)

    def __enter__(self) -> "Box":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Waits for the command; if the block raised, ends it first."""
        if error is not None:
            self._job.abandon()
        if self._exchange is None or error is not None:
            self._close_pipes()
        if error is None:
            self.wait()


class CompletedBox(subprocess.CompletedProcess[Any]):
    """A subprocess.CompletedProcess that also tells how the command ended."""

    def __init__(self, args: Argv, outcome: Outcome, stdout: Any, stderr: Any) -> None:
        super().__init__(args, outcome.returncode, stdout, stderr)
        self.outcome = outcome


def run(
    args: Argv, *, input: str | bytes | None = None, capture_output: bool = False, check: bool = False, **options: Any
) -> CompletedBox:
    """Like subprocess.run, in a box. `options` are those of Box.

    A `timeout` ends the command and gives return code 124. `check` raises subprocess.CalledProcessError.
    """
    if input is not None:
        options["stdin"] = subprocess.PIPE
    if capture_output:
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with Box(args, **options) as box:
        stdout, stderr = box.communicate(input)
    completed = CompletedBox(args, box._job.result(), stdout, stderr)
    if check:
        completed.check_returncode()
    return completed
