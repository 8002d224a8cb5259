"""A state directory that has lost its journal, and one that cannot be written."""

import json
import shutil
import subprocess

import pytest

from support.world import ABX, wait_until


def emptied(world, journal):
    for path in journal.iterdir():
        path.write_bytes(b"")


def removed(world, journal):
    shutil.rmtree(journal)


def replaced(world, journal):
    world.abx("list", "--state", world.root / "fresh")
    shutil.copy(world.root / "fresh/journal/data.mdb", journal)


def cut_short(world, journal):
    data = (journal / "data.mdb").read_bytes()
    (journal / "data.mdb").write_bytes(data[: len(data) // 2])


LOSSES = [emptied, removed, replaced, cut_short]


def mounted_read_only(state):
    return ["bwrap", "--dev-bind", "/", "/", "--ro-bind", state, state, ABX]


@pytest.mark.parametrize("backup", [False, True])
@pytest.mark.parametrize("lose", LOSSES)
def test_a_lost_journal_does_not_verify_and_no_write_hides_that(world, lose, backup):
    world.box("echo work")
    state = world.state
    if backup:
        world.abx("backup", state := world.root / "backup")
    world.call(*mounted_read_only(state), "verify-chain", "--state", state)
    lose(world, state / "journal")
    assert "backup" in world.call(*mounted_read_only(state), "verify-chain", "--state", state, status=1).stderr
    if backup:
        assert world.abx("restore", state, "--state", world.root / "restored", status=None).returncode in (1, 125)
    for verb in (["verify-chain"], ["list"], ["exec", "true"], ["memory", "store", "a", "b"], ["verify-chain"]):
        done = world.abx(*verb, env={"AGENTBOX_STATE": str(state)}, status=None)
        assert done.returncode != 0 and "backup" in done.stderr, verb


def test_an_earlier_copy_of_the_journal_shows_even_without_runs(world):
    world.abx("memory", "store", "a", "b")
    file = world.state / "journal/data.mdb"
    earlier = file.read_bytes()
    world.abx("memory", "store", "c", "d")
    later = file.read_bytes()
    file.write_bytes(earlier)
    assert "rolled back" in world.abx("verify-chain", status=1).stderr
    file.write_bytes(later)
    world.abx("verify-chain")


def test_a_run_that_died_before_its_first_event_is_no_loss(world):
    world.abx("list")
    world.write({"runs/0123456789ab/project": str(world.repo)}, under=world.state)
    world.abx("verify-chain")
    world.box("true")


@pytest.mark.parametrize("backup", [False, True])
@pytest.mark.parametrize("by", ["mount", "mode"])
def test_a_read_only_state_is_read_and_refuses_writes(world, by, backup):
    run = world.run("echo more >> README.md")["id"]
    world.abx("memory", "store", "plan", "remembered")
    questions = [
        ["list"],
        ["show", run],
        ["show", run, "--events"],
        ["diff", run],
        ["compare", run],
        ["verify-chain"],
        ["verify-chain", "--checkpoint"],
        ["export", run, "--html"],
        ["memory", "list"],
        ["id"],
    ]
    answers = [world.abx(*question).stdout for question in questions]
    state = world.state
    if backup:
        world.abx("backup", state := world.root / "backup", "--with-key")
    world.env["AGENTBOX_STATE"] = str(state)
    abx = mounted_read_only(state)
    if by == "mode":
        world.call("chmod", "-R", "a-w", state)
        world.cleanups.append(lambda: world.call("chmod", "-R", "u+w", state))
        abx = ["bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL", ABX]  # So that modes bind root too.
    before = world.call("find", state, "-printf", "%p %m %s %T@\n").stdout

    assert [world.call(*abx, *question).stdout for question in questions] == answers
    for empty in (["inbox"], ["bead", "list"], ["secret", "list"]):
        world.call(*abx, *empty)
    world.abx("verify-receipt", "-", stdin=world.call(*abx, "export", run, "--patch").stdout)
    world.call(*abx, "backup", world.root / "copy")
    world.abx("restore", world.root / "copy", "--state", world.root / "restored")
    for write in (
        ["exec", "true"],
        ["run", "custom", "--task", "t", "--command", "true"],
        ["memory", "store", "a", "b"],
        ["secret", "set", "KEY"],
    ):
        assert "is read-only; make it writable" in world.call(*abx, *write, stdin="value", status=125).stderr, write
    assert world.call("find", state, "-printf", "%p %m %s %T@\n").stdout == before


def test_a_read_only_backup_without_its_key_verifies(world):
    world.box("true")
    world.abx("backup", backup := world.root / "backup")
    abx = mounted_read_only(backup)
    world.call(*abx, "verify-chain", "--state", backup)
    assert "with that key" in world.call(*abx, "export", "--state", backup, status=125).stderr


def test_a_read_only_view_of_a_state_in_use_verifies(world):
    writer = world.spawn(ABX, "exec", "sh", "-c", "while :; do date; done")
    world.spawn("cat", stdin=writer.stdout, stdout=subprocess.DEVNULL)
    wait_until(lambda: world.json("list"))
    for _ in range(10):
        assert json.loads(world.call(*mounted_read_only(world.state), "verify-chain", "--json").stdout)["ok"]
    assert writer.poll() is None
