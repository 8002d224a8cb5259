"""The files of a live session, as its sandbox sees them."""

import builtins
import threading
from dataclasses import dataclass
from typing import IO, AsyncIterator, Iterable, Iterator, Literal

from . import _convert, _core, _live
from ._convert import StrPath

__all__ = ["FileEvent", "FileInfo", "Files", "FileWatch"]

Data = str | bytes | bytearray | memoryview | IO[bytes] | Iterable[bytes]


@dataclass(frozen=True)
class FileInfo:
    """One entry of a directory. `modified` is in seconds since 1970, and `target` is what a link holds."""

    name: str
    kind: Literal["file", "directory", "link", "other"]
    size: int
    mode: int
    modified: float
    target: str


@dataclass(frozen=True)
class FileEvent:
    """One change. A rename is a removal and a creation, and "missed" means that some were lost."""

    kind: Literal["created", "modified", "removed", "missed"]
    path: str


class FileWatch:
    """A watch on a directory and all beneath it. To iterate gives each change, until it is closed."""

    def __init__(self, native: _core.FileWatcher) -> None:
        self._native: _core.FileWatcher | None = native
        self._unread: list[FileEvent] = []

    def _attempt(self, seconds: float) -> bool | None:
        if (native := self._native) is not None and not self._unread:
            self._unread += [FileEvent(*event) for event in native.next(seconds)]
        return True if self._unread or native is None else None

    def _fetch(self, timeout: float | None, stop: threading.Event | None) -> None:
        _live.until(self._attempt, timeout, stop)

    def _take(self) -> list[FileEvent]:
        events, self._unread = self._unread, []
        return events

    def changes(self, timeout: float | None = None) -> list[FileEvent]:
        """What has happened since the last call. It waits for something, and is empty if the time runs out."""
        self._fetch(timeout, None)
        return self._take()

    async def changes_async(self, timeout: float | None = None) -> list[FileEvent]:
        """As `changes`, for asyncio."""
        await _live.stoppable(lambda stop: self._fetch(timeout, stop))
        return self._take()

    def close(self) -> None:
        """Ends the watch."""
        self._native = None

    def __iter__(self) -> Iterator[FileEvent]:
        while events := self.changes():
            yield from events

    async def __aiter__(self) -> AsyncIterator[FileEvent]:
        while events := await self.changes_async():
            for event in events:
                yield event

    def __enter__(self) -> "FileWatch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _pieces(data: Data) -> Iterator[str | bytes]:
    if isinstance(data, (str, bytes)):
        yield data
    elif isinstance(data, (bytearray, memoryview)):
        yield bytes(data)
    elif hasattr(data, "read"):
        while piece := data.read(1 << 18):
            yield piece
    else:
        yield from data


class Files:
    """A process of the sandbox does each operation, so a path or a link leads only where a command's would.

    A relative path starts where work does, and raises InvalidError if it climbs out of the workspace. Other failures
    are the usual ones, such as FileNotFoundError. Reads and changes are on the record.
    """

    def __init__(self, native: _core.Files) -> None:
        self._native = native

    def read(self, path: StrPath, *, allow_secrets: bool = False) -> bytes:
        """The exact bytes, up to 1 GiB. A file that holds a granted secret raises RefusedError unless allowed."""
        return self._native.read(_convert.path(path), allow_secrets)

    def read_text(self, path: StrPath, *, allow_secrets: bool = False) -> str:
        """The same as UTF-8. Other bytes become surrogate escapes, which `write` turns back."""
        return self.read(path, allow_secrets=allow_secrets).decode(errors="surrogateescape")

    def read_into(self, path: StrPath, file: IO[bytes], *, allow_secrets: bool = False) -> None:
        """Streams a file of any size."""
        self._native.read_to(_convert.path(path), file.write, allow_secrets)

    def write(self, path: StrPath, data: Data, *, append: bool = False, mode: int | None = None) -> None:
        """Missing directories are made. An open file, or an iterable of pieces, is streamed."""
        pieces = (piece for piece in _pieces(data) if piece not in ("", b""))
        self._native.write(_convert.path(path), lambda: next(pieces, b""), append, mode)

    def list(self, path: StrPath = ".") -> builtins.list[FileInfo]:
        """A directory's entries, by name. Links are not followed."""
        return [FileInfo(*entry) for entry in self._native.list(_convert.path(path))]

    def stat(self, path: StrPath, *, follow_link: bool = True) -> FileInfo:
        """What is at that path."""
        return FileInfo(*self._native.stat(_convert.path(path), follow_link))

    def exists(self, path: StrPath) -> bool:
        """As os.path.exists."""
        try:
            return bool(self.stat(path))
        except OSError:
            return False

    def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        """Removes a file, a link or an empty directory; with `recursive`, any directory."""
        self._native.remove(_convert.path(path), recursive)

    def rename(self, path: StrPath, to: StrPath) -> None:
        """As os.rename."""
        self._native.rename(_convert.path(path), _convert.path(to))

    def mkdir(self, path: StrPath) -> None:
        """Makes a directory with its parents, unless it is there."""
        self._native.mkdir(_convert.path(path))

    def symlink(self, path: StrPath, target: StrPath) -> None:
        """Makes `path` a link that holds `target`."""
        self._native.symlink(_convert.path(path), _convert.path(target))

    def watch(self, path: StrPath = ".") -> FileWatch:
        """Starts to watch a directory. A session can have 64 watches."""
        return FileWatch(self._native.watch(_convert.path(path)))

    def upload(self, source: StrPath, path: StrPath) -> builtins.list[str]:
        """Copies a file or a tree of the host in. Returns the pipes, sockets and devices that it left out."""
        return self._native.upload(_convert.path(source), _convert.path(path))

    def download(self, path: StrPath, target: StrPath, *, allow_secrets: bool = False) -> builtins.list[str]:
        """Copies one out, to a new path or an empty directory. It also leaves out each .git and outward links."""
        return self._native.download(_convert.path(path), _convert.path(target), allow_secrets)

    read_async = _live.twin(read)
    read_text_async = _live.twin(read_text)
    read_into_async = _live.twin(read_into)
    write_async = _live.twin(write)
    list_async = _live.twin(list)
    stat_async = _live.twin(stat)
    exists_async = _live.twin(exists)
    remove_async = _live.twin(remove)
    rename_async = _live.twin(rename)
    mkdir_async = _live.twin(mkdir)
    symlink_async = _live.twin(symlink)
    watch_async = _live.twin(watch)
    upload_async = _live.twin(upload)
    download_async = _live.twin(download)
