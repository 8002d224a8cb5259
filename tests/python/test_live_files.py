"""A live session's files."""

import errno
import io
import os
import pickle
from pathlib import Path

import agentbox
import pytest

from support.live import events, open_live, tree
from support.world import fake_secret


def test_files_are_read_and_changed_as_the_box_sees_them(world, live):
    files, data = live.files, os.urandom(1 << 20)
    files.write("a/b/data", data, mode=0o750)
    files.write("/tmp/caf\udce9 \n", "é")
    files.write("/tmp/caf\udce9 \n", [b"", b"\xff"], append=True)
    assert files.read("/workspace/a/b/data") == data and files.read_text("/tmp/caf\udce9 \n") == "é\udcff"
    files.write("a/b/data", io.BytesIO(b"short"))
    files.symlink("a/link", "b/data")
    files.rename("README.md", "a/README")
    files.mkdir("a/empty/too")
    listed = [(each.name, each.kind, each.target) for each in files.list("a")]
    assert listed == [
        ("README", "file", ""),
        ("b", "directory", ""),
        ("empty", "directory", ""),
        ("link", "link", "b/data"),
    ]
    found = files.stat("a/link")
    assert (found.name, found.kind, found.size, found.mode) == ("link", "file", 5, 0o750)
    assert found.modified == pytest.approx((live.workspace / "a/b/data").stat().st_mtime)
    assert live.run("cat a/link; wc -c < /tmp/caf*").stdout == "short3\n"
    files.remove("a/b", recursive=True)
    assert not files.exists("a/link") and files.stat("a/link", follow_link=False).kind == "link"
    assert {each.path for each in live.finish().patch.files} == {"a/README", "a/link"}
    assert events(live, "file")[0] == {"action": "write", "path": "/workspace/a/b/data", "bytes": 1 << 20}


def test_errors_are_the_usual_ones(live):
    files = live.files
    live.run("mkdir -p d/e; mkfifo pipe; ln -s loop loop; touch closed; chmod 0 closed")
    for error, call in (
        (FileNotFoundError, lambda: files.read("missing")),
        (FileNotFoundError, lambda: files.remove("missing", recursive=True)),
        (FileNotFoundError, lambda: files.upload("/missing", "a")),
        (IsADirectoryError, lambda: files.read("d")),
        (IsADirectoryError, lambda: files.write("d", bytes(1 << 20))),
        (NotADirectoryError, lambda: files.list("README.md")),
        (FileExistsError, lambda: files.mkdir("README.md")),
        (PermissionError, lambda: files.read("closed")),
        (errno.ENOTEMPTY, lambda: files.remove("d")),
        (errno.EROFS, lambda: files.write("/usr/a", "")),
        (errno.ELOOP, lambda: files.read("loop")),
        (errno.ENXIO, lambda: files.read("pipe")),
        (errno.ENXIO, lambda: files.read("/dev/zero")),
        (errno.ENAMETOOLONG, lambda: files.stat("a" * 100000)),
        (ValueError, lambda: files.read("../etc/passwd")),
        (ValueError, lambda: files.rename("README.md", "d/../../tmp/a")),
        (ValueError, lambda: files.read("a\0b")),
        (ValueError, lambda: files.read("")),
        (ValueError, lambda: files.remove("d/..", recursive=True)),
        (ValueError, lambda: files.write("README.md", "", mode=0o4755)),
    ):
        with pytest.raises(OSError if isinstance(error, int) else error) as caught:
            call()
        assert isinstance(caught.value, agentbox.Error) and (not isinstance(error, int) or caught.value.errno == error)
        assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type
        assert files.read("README.md") == b"hello\n"


def test_a_stream_that_fails_raises_its_own_error(live):
    class Full(io.BytesIO):
        def write(self, _):
            raise MemoryError

    for data in (7, (1 / 0 for _ in "a"), [None]):
        with pytest.raises((TypeError, ZeroDivisionError)):
            live.files.write("README.md", data)
    live.files.write("big", (bytes(1 << 20) for _ in range(20)))
    with pytest.raises(MemoryError):
        live.files.read_into("big", Full())
    assert live.files.read("README.md") == b"hello\n" and live.files.stat("big").size == 20 << 20


def test_a_file_with_a_granted_secret_is_not_read_unasked(world):
    secret = fake_secret()
    session = open_live(world, secrets={"KEY": secret})
    session.run("{ head -c 65520 /dev/zero; cat $KEY_FILE; } > a")
    for path in ("a", "/run/agent-secrets/KEY"):
        seen = io.BytesIO()
        with pytest.raises(agentbox.RefusedError, match="secret"):
            session.files.read_into(path, seen)
        assert secret[:8].encode() not in seen.getvalue()
        assert session.files.read_text(path, allow_secrets=True).endswith(secret)


def test_trees_are_copied_in_and_out(world, live):
    source, copy = world.root / "source", world.root / "copy"
    world.write({"a/b": os.urandom(300000), "run": "#!/bin/sh\n", "empty": "", ".git/config": ""}, under=source)
    (source / "link").symlink_to(world.home / ".gitconfig")
    for name, target in (("a/up", "../run"), ("a/top", ".."), ("a/out", "../.."), ("sly", "a/top/..")):
        (source / name).symlink_to(target)
    (source / "a/none").mkdir()
    os.mkfifo(source / "pipe")
    for _ in range(2):
        assert live.files.upload(source, "in/here") == [str(source / "pipe")]
    assert live.files.download("in/here", copy) == [f"in/here/{name}" for name in (".git", "a/out", "link", "sly")]
    assert tree(copy, skip=()) == tree(source, skip=(".git", "pipe", "out", "link", "sly"))
    with pytest.raises(FileExistsError):
        live.files.download("in/here", copy)
    live.files.download("in/here/run", world.root / "one/run")
    assert os.access(world.root / "one/run", os.X_OK)


def test_a_watch_tells_what_changes(live):
    with live.files.watch() as watch:
        assert watch.changes(0.01) == []
        live.run("mkdir -p a/b; touch a/b/c; echo >> README.md; mv a z; rm z/b/c; touch end")
        seen = []
        for event in watch:
            seen.append((event.kind, event.path))
            if event.path == "end":
                break
        assert {("created", "a"), ("modified", "README.md"), ("removed", "a"), ("created", "z/b")} <= set(seen)
        live.files.write("z/b/later", "")
        assert next(event for event in watch if "later" in event.path) == agentbox.FileEvent("created", "z/b/later")
    with pytest.raises(FileNotFoundError):
        live.files.watch("missing")


SWAP = """
import ctypes, os, sys
os.mkdir("d"); open("d/secret", "w").write("inside"); os.symlink(sys.argv[1], "other")
open("f", "w").write("inside"); os.symlink(sys.argv[1] + "/secret", "g")
print("up", flush=True)
while True:
    for a, b in ((b"d", b"other"), (b"f", b"g")):
        ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)
    for make in (lambda: os.mkdir("d"), lambda: os.symlink(sys.argv[1], "other")):
        try: make()
        except OSError: pass
"""


@pytest.mark.parametrize("workspace", ["copy", "in_place"])
def test_links_and_races_never_reach_the_host(world, workspace):
    host, secret = world.root / "host", fake_secret()
    world.write({"secret": secret}, under=host)
    before = tree(host, times=True), host.stat().st_ctime_ns, (host / "secret").stat().st_ctime_ns
    session = open_live(world, workspace=workspace)
    files = session.files
    session.run(f"ln -s {host} plain; ln -s /proc/1/root/{host} init; ln -s ../../../../../../../../../{host} up")
    assert session.start(["python3", "-c", SWAP, host]).read(60)[1].startswith(b"up")
    points, read = [session.savepoint()], set()
    for turn in range(60):
        place = ("d", "d", "d", "plain", "init", "up")[turn % 6]
        for attempt in (
            lambda: read.add(files.read(f"{place}/secret")),
            lambda: read.add(files.read("f")),
            lambda: files.write(f"{place}/secret", "inside", mode=0o600 + turn % 2),
            lambda: files.write("f", "inside" * (1 + turn % 2)),
            lambda: files.write(f"{place}/new/file", "inside"),
            lambda: points.append(session.savepoint()),
            lambda: files.download(".", world.root / f"out{turn}"),
            lambda: files.rename(f"{place}/secret", f"{place}/moved"),
            lambda: files.remove(f"{place}/new", recursive=True),
            lambda: session.restore(points[turn * 7 % len(points)]),
        ):
            try:
                attempt()
            except agentbox.Error:
                continue
    assert b"inside" in read and secret.encode() not in read and len(points) > 10
    session.fork().finish()
    session.finish()
    assert (tree(host, times=True), host.stat().st_ctime_ns, (host / "secret").stat().st_ctime_ns) == before
    places = [*world.root.glob("out*"), world.state]
    copied = [Path(top, name) for place in places for top, _, names in os.walk(place) for name in names]
    assert not any(secret.encode() in path.read_bytes() for path in copied if not path.is_symlink() and path.is_file())
