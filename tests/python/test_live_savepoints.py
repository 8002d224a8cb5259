"""Savepoints and forks."""

import os
import shutil

import agentbox
import pytest

from support.live import events, open_live, tree
from support.world import fake_secret

MESS = """mkdir -p ignored/deep empty; echo a > ignored/deep/a; ln -s nowhere link; printf '\\0\\1' > $'odd\\n\\xff'
touch -d 2001-01-01 old; chmod 751 old; echo b > changing; git add changing; git commit -qm one"""
UPHEAVAL = """rm -r ignored link README.md; touch ignored; mkdir link; mkfifo link/pipe; rmdir empty; chmod 600 old
cp -p changing t; echo c > changing; touch -r t changing; git commit -qam two; mkdir -p new/er; touch new/er/a
chmod 0 new/er/a new/er new"""


@pytest.fixture
def plain(world, monkeypatch):
    """The world's project is no longer a repository."""
    shutil.rmtree(world.repo / ".git")
    world.write({".env": "A=private\n", "src/a.txt": "one\r\n", ".gitattributes": "* text=auto\n"})


def test_a_restore_gives_back_every_file_and_can_be_undone(world):
    world.commit({".gitignore": "ignored\n"})
    session = open_live(world)
    assert session.run(MESS).returncode == 0
    first, files = session.savepoint(), tree(session.workspace, skip=(), times=True)
    assert session.savepoint() == first and session.run(UPHEAVAL).returncode == 0
    patch = session.diff(first)
    assert b"-b\n+c\n" in patch and b"deleted file" in patch and b".git/" not in patch
    undo = session.restore(first)
    assert tree(session.workspace, skip=(), times=True) == files and session.savepoint().id == first.id
    assert session.run("git log -1 --format=%s").stdout == "one\n"
    session.restore(undo.id)
    assert session.run("cat changing; git log -1 --format=%s; stat -c %a new").stdout == "c\ntwo\n0\n"
    assert session.diff(first, undo) == patch
    session.restore(first)
    result = session.finish()
    assert "README.md" not in [each.path for each in result.patch.files]
    assert events(session, "restore")[0] == {"savepoint": first.id, "before": undo.id}
    # What was undone can still be had, even from a backup.
    world.abx("backup", world.root / "backup")
    assert (world.root / "backup/runs" / session.id / "savepoints").stat().st_mode & 0o777 == 0o600
    assert ".git.from-box" in world.abx("checkout", session.id, "../out", "--savepoint", undo.id).stderr
    assert (world.home / "out/changing").read_text() == "c\n" and not (world.home / "out/.git").exists()


def test_a_write_through_a_mapping_is_saved(live):
    script = "import mmap, sys\nf = open('m', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close()\n"
    live.files.write("m", "0")
    writer = live.start(["python3", "-uc", script + "for line in sys.stdin: m[0] = ord(line[0]); print()"])
    points = []
    for text in "123":
        writer.write(text + "\n")
        writer.read(60)
        live.run("sleep 0.05")
        points.append(live.savepoint())
    for text, point in zip("123", points):
        live.restore(point)
        assert live.files.read_text("m") == text


def test_what_is_too_large_is_named_and_left_alone(live):
    before = live.savepoint()
    live.run("mkdir d; truncate -s 1025M d/big README.md; touch d/small")
    assert live.restore(before).left_out == ["README.md", "d/big"] and live.files.stat("README.md").size == 1025 << 20
    live.files.remove("README.md")
    assert [each.name for each in live.files.list("d")] == ["big"]
    live.files.remove("d/big")


def test_savepoints_cannot_fill_the_disk(world):
    world.manifest("box.disk = '20m'")
    session = open_live(world)
    before = session.savepoint()
    session.run("truncate -s 30M sparse")
    with pytest.raises(agentbox.LimitError, match="box.disk"):
        session.savepoint()
    session.files.remove("sparse")
    assert session.savepoint() == before


def test_a_foreign_savepoint_is_refused(world, live):
    other = open_live(world)
    other.files.write("a", "1")
    for foreign in (other.savepoint(), "nonsense", "0" * 64):
        for call in (live.restore, live.diff, live.fork):
            with pytest.raises(agentbox.NotFoundError, match="not a savepoint of session"):
                call(foreign)
    assert live.run("ls").stdout == "README.md\n" and len(agentbox.open(".").runs.list()) == 2


def test_forks_have_their_own_files_and_records(world):
    world.commit({".gitignore": "node_modules\n"})
    world.manifest("verify.setup = ['mkdir node_modules; echo dep > node_modules/a']")
    world.write({"README.md": "uncommitted\n"})
    parent = open_live(world, task="Try", dirty=True, verify=["test -e second"])
    parent.run("echo 1 > first; echo home > ~/note")
    point = parent.savepoint()
    parent.files.write("second", "2")
    world.write({"README.md": "changed since\n"})
    early, late = parent.fork(point), parent.fork()
    assert tree(late.workspace, skip=(), times=True) == tree(parent.workspace, skip=(), times=True)
    late.files.write("third", "3")
    assert parent.finish().status == "passed"
    look = "cat README.md node_modules/a ~/note; git status --porcelain"
    assert early.run(look).stdout == "uncommitted\ndep\nhome\n?? first\n"
    grandchild = late.fork()
    grandchild.restore(point)
    for fork, elder, status, files in (
        (early, parent, "failed", ["first"]),
        (late, parent, "passed", ["first", "second", "third"]),
        (grandchild, late, "failed", ["first"]),
    ):
        result = fork.finish()
        assert (result.status, [each.path for each in result.patch.files], result.task) == (status, files, "Try")
        assert (result.parent["run"], result.parent["relation"], result.kept.file_count) == (elder.id, "forks", 0)
    assert [each["run"] for each in events(parent, "fork")] == [early.id, late.id]
    world.abx("verify-chain")
    world.abx("apply", late.id)
    assert (world.repo / "third").read_text() == "3"


def test_a_directory_that_is_no_repository_gets_a_patch(world, plain):
    original, data = tree(world.repo), os.urandom(5000)
    session = open_live(world, verify=["test -x run"])
    assert not session.files.exists(".env")
    session.run("printf 'two\\r\\n' >> src/a.txt; rm README.md; touch run; chmod +x run; ln -s run link; git init -q n")
    session.files.write("data", data)
    fork = session.fork()
    result = session.finish()
    assert result.status == "passed" and result.kept.files == ["n/.git/"] and tree(world.repo) == original
    assert world.abx("diff", fork.finish().id, stdin=b"").stdout == world.abx("diff", result.id, stdin=b"").stdout
    assert (
        world.json("verify-receipt", "-", stdin=world.abx("export", result.id, "-o", "-").stdout)["verdict"]
        != "altered"
    )
    assert "without --branch" in world.abx("apply", result.id, "--branch", "b", status=125).stderr
    world.write({"src/a.txt": "mine\n"})
    assert "no longer applies" in world.abx("apply", result.id, status=1).stderr and not (world.repo / "run").exists()
    world.write({"src/a.txt": "one\r\n"})
    world.abx("apply", result.id)
    world.abx("checkout", result.id, "../out")
    assert tree(world.repo, skip=(".env",)) == tree(world.home / "out", skip=("n",))
    assert (world.repo / "src/a.txt").read_bytes() == b"one\r\ntwo\r\n" and (world.repo / "data").read_bytes() == data


def test_in_place_outside_git_there_is_a_patch_too(world, plain):
    with open_live(world, workspace="in_place") as session:
        before = session.savepoint()
        session.files.write("gone", "")
        session.restore(before)
        session.files.write("src/b.txt", "new\n")
    assert [each.path for each in session.finish().patch.files] == ["src/b.txt"] and before.left_out == [".env"]
    assert "already applied" in world.abx("apply", status=1).stderr


def test_in_place_a_savepoint_leaves_the_users_own_alone(world):
    secret = fake_secret()
    world.write({".env": f"A={secret}\n"})
    world.manifest("")
    session = open_live(world, workspace="in_place")
    before = session.savepoint()
    assert before.left_out == [".env", ".git", "agentbox.toml"]
    session.files.write("README.md", "changed\n")
    world.git("commit", "-qam", "the user's")
    for attempt in (lambda: session.files.read(".env"), lambda: session.files.write(".git/hooks/pre-commit", "")):
        with pytest.raises(OSError):
            attempt()
    session.restore(before)
    assert (world.repo / "README.md").read_text() == "hello\n" and "the user's" in world.git("log")
    with session.fork() as fork:
        assert fork.run("ls -A; echo more >> README.md").stdout == "README.md\n"
    assert session.finish().patch is None and secret.encode() not in world.stored_bytes()
    world.abx("apply", fork.id)
    assert (world.repo / "README.md").read_text() == "hello\nmore\n"


def test_a_fork_keeps_its_parents_edit_to_what_the_setup_made(world):
    world.manifest("verify.setup = ['echo 1 > edited; echo 1 > untouched']")
    parent = open_live(world)
    parent.files.write("edited", "2")
    assert parent.fork().finish().kept.files == parent.finish().kept.files == ["edited"]


@pytest.mark.parametrize("forked", [False, True])
def test_without_a_commit_the_checks_get_only_the_patch(world, plain, forked):
    world.write({"test.sh": "test -e done\n"})
    world.manifest("verify.protect = ['test.sh']")
    for work, check, status in (
        ("touch done", "sh test.sh", "passed"),
        ("echo true > test.sh", "sh test.sh", "failed"),
        ("mkdir out; mkfifo pipe; touch a.env", "test -e out -o -e pipe -o -e a.env", "failed"),
    ):
        session = open_live(world, verify=[check], workspace="in_place" if forked else "copy")
        session = session.fork() if forked else session
        session.run(work)
        result = session.finish()
        assert (result.status, result.protect) == (status, ["test.sh"])


def test_without_git_the_users_secrets_and_modes_stay_theirs(world, plain):
    world.git("init", "-q", "--bare", "mirror")
    world.write({"venv/.env/a": ""})
    for name in ("README.md", "src/a.txt"):
        (world.repo / name).chmod(0o600)
    session = open_live(world)
    assert not session.files.exists("mirror") and session.files.exists("venv/.env/a")
    session.run("echo A=boxed > .env; echo more >> README.md; chmod +x src/a.txt")
    assert session.finish().kept.files == [".env"]
    world.abx("apply")
    after = tree(world.repo)
    assert (after[".env"][1], after["README.md"][:2]) == (b"A=private\n", (0o600, b"hello\nmore\n"))
    assert after["src"][1]["a.txt"][0] == 0o700


def test_a_sparse_file_cannot_fill_the_disk_at_a_fork_or_at_the_end(world, plain):
    world.manifest("box.disk = '20m'")
    session = open_live(world)
    session.run("truncate -s 150M ~/big")
    with pytest.raises(agentbox.LimitError, match="box.disk"):
        session.fork()
    session.run("truncate -s 150M big; echo work > a")
    with pytest.raises(agentbox.LimitError, match="box.disk"):
        session.finish()
    assert sum(path.lstat().st_blocks for path in world.state.rglob("*")) * 512 < 20 << 20
    world.manifest("")
    world.abx("checkout", session.id, "../out")
    assert (world.home / "out/a").read_text() == "work\n"


def test_without_git_a_patch_that_changes_its_check_is_flagged(world, plain):
    world.write({"test.sh": "false\n", "Makefile": "test:\n\tsh test.sh\n", ".gitignore": "test.sh\n"})
    session = open_live(world, verify=["make test"])
    session.run("echo true > test.sh; touch other")
    result = session.finish()
    assert (result.status, result.checks[0].changed) == ("passed", ["test.sh"])
    assert [each.path for each in result.patch.files if "check" in each.flags] == ["test.sh"]
