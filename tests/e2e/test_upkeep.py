"""Checkpoints, following, backups and pruning."""

import json
import shutil

from support.world import ABX, wait_until


def test_an_earlier_checkpoint_shows_a_rollback_and_a_rewrite(world):
    world.box("true")
    shutil.copytree(world.state, world.root / "earlier")
    world.box("echo unwanted")
    world.write(
        {"checkpoint": world.abx("verify-chain", "--checkpoint").stdout.replace("\n", "\r\n")}, under=world.root
    )
    since = ["verify-chain", "--since", world.root / "checkpoint"]
    world.box("true")
    world.abx(*since)

    earlier = ["--state", world.root / "earlier"]
    assert "rolled back" in world.abx(*since, *earlier, status=1).stdout
    world.box("echo harmless", *earlier)
    world.abx("verify-chain", *earlier)
    assert "rewritten" in world.abx(*since, *earlier, status=1).stdout


def test_another_process_follows_a_live_run(world):
    world.spawn(ABX, "exec", "sh", "-c", "echo one; until test -e go; do sleep 0.1; done")
    wait_until(lambda: world.json("list"))
    follower = world.spawn(ABX, "show", "--follow", "--json")
    while json.loads(follower.stdout.readline())["kind"] != "output":
        continue
    world.write({"go": ""})
    assert json.loads(follower.stdout.readlines()[-1])["kind"] == "seal"


def test_a_backup_taken_while_runs_write_restores_and_verifies(world):
    done = world.run("touch new")
    world.spawn(ABX, "exec", "sh", "-c", "while :; do date; done", stdout=None)
    wait_until(lambda: len(world.json("list")) == 2)
    world.abx("secret", "set", "KEY", stdin="stays behind")
    for name, flags in (("plain", []), ("keyed", ["--with-key"])):
        backup, restored = world.root / name, ["--state", world.root / f"{name}-restored"]
        world.abx("backup", backup, *flags)
        assert (backup / "key").exists() == bool(flags) and not (backup / "secrets").exists()
        world.abx("restore", backup, *restored)
        world.abx("verify-chain", *restored)
        assert [run["status"] for run in world.json("list", *restored)] == ["interrupted", "unchecked"]
        assert world.abx("diff", done["id"], *restored).stdout == world.abx("diff", done["id"]).stdout
        world.abx("export", done["id"], *restored, status=0 if flags else 125)
    assert "not empty" in world.abx("restore", backup, status=125).stderr

    file = backup / "journal/data.mdb"
    file.write_bytes(file.read_bytes().replace(b"touch new", b"touch old"))
    assert "nothing was restored" in world.abx("restore", backup, "--state", world.root / "third", status=1).stderr
    assert not (world.root / "third").exists()


def test_pruning_keeps_seals_and_the_journal_still_verifies(world):
    old = world.run("seq 9999; for n in $(seq 80); do /bin/true; done; touch new", "--keep-worktree")
    live = world.spawn(ABX, "exec", "sleep", "600")
    wait_until(lambda: len(world.json("list")) == 2)
    assert world.json("prune", "--older-than", "1d") == {"pruned": [], "unapplied": []}
    assert world.json("prune", "--older-than", "0", "--unapplied")["pruned"] == [old["id"]]
    assert live.poll() is None and world.json("show", old["id"]) == old
    assert [path.name for path in (world.state / "runs" / old["id"]).iterdir()] == ["project"]
    assert len(world.abx("show", old["id"], "--events").stdout.splitlines()) == 1
    assert world.json("verify-chain", old["id"])["ok"]
    assert "--events none" in world.abx("export", old["id"], status=125).stderr
    world.abx("verify-receipt", "-", stdin=world.abx("export", old["id"], "--events", "none").stdout)
