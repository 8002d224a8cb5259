"""For tests of live sessions."""

import contextlib
import os
import stat
from pathlib import Path

import agentbox
import pytest


def open_live(world, **options):
    session = agentbox.open(".").runs.session(live=True, **options)

    def end():
        with contextlib.suppress(agentbox.Error):
            session.__exit__(True)

    world.cleanups.append(end)
    return session


@pytest.fixture
def live(world):
    return open_live(world)


def events(session, kind):
    return [event.data for event in agentbox.open(".").runs.events(session.id) if event.kind == kind]


def keepers(world):
    """The processes that hold this world's sessions."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_bytes().endswith(b"/abx-keeper\0"):
                if f"HOME={world.home}\0".encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
    return found


def tree(root, skip=(".git",), times=False):
    """Every entry beneath `root`, with its mode and what it holds."""
    found = {}
    for entry in os.scandir(root):
        if entry.name in skip:
            continue
        status = entry.stat(follow_symlinks=False)
        mode = stat.S_IMODE(status.st_mode)
        if entry.is_symlink():
            found[entry.name] = os.readlink(entry)
        elif entry.is_dir():
            found[entry.name] = (mode, tree(entry, skip, times))
        else:
            found[entry.name] = (mode, entry.is_file() and Path(entry).read_bytes(), times and status.st_mtime_ns)
    return found
