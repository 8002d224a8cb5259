"""The journal under killed writers, a full disk and a damaged file."""

import itertools
import os
import random
import signal
import sys
import time

import agentbox
import pytest

ROUNDS = int(os.environ.get("AGENTBOX_KILL_ROUNDS", 40))


def start_writer(directory, identity, name):
    """Returns the writer's id, and a pipe on which it tells of each event that the journal acknowledged."""
    ours, theirs = os.pipe()
    if pid := os.fork():
        os.close(theirs)
        return pid, open(ours)
    try:
        journal = agentbox.Journal(directory, identity)
        for n in itertools.count():
            journal.queue("s", "filler", n)
            os.write(theirs, f"{journal.append('s', 'mark', f'{name}.{n}')} {name}.{n}\n".encode())
    finally:
        os._exit(1)


def test_killed_writers_lose_no_acknowledged_event(world):
    identity, directory, acknowledged = agentbox.Identity.generate(), world.root / "journal", {}
    for round_number in range(ROUNDS):
        writers = [start_writer(directory, identity, f"{round_number}.{n}") for n in range(4)]
        lines = [writers[0][1].readline()]
        for pid, pipe in random.sample(writers, 4):
            time.sleep(random.random() / 200)
            os.kill(pid, signal.SIGKILL)
            assert os.waitpid(pid, 0)[1] == signal.SIGKILL
            with pipe:
                lines += pipe.readlines()
        fresh = {int(seq): mark for seq, mark in map(str.split, lines)}
        acknowledged |= fresh
        with agentbox.Journal(directory, identity) as journal:
            assert journal.verify("s").verdict == "unsealed"
            assert fresh.items() <= {event.seq: event.data for event in journal.events("s", min(fresh))}.items()
    assert (
        acknowledged.items()
        <= {event.seq: event.data for event in agentbox.Journal(directory, identity).events("s")}.items()
    )


def test_one_journal_resumes_when_space_returns(world):
    script = """
import os, agentbox
journal = agentbox.Journal("disk/journal", agentbox.Identity.generate())
open("disk/ballast", "wb").write(bytes(3 << 20))
try:
    for count in range(999):
        journal.append("s", "k", "x " * 20000)
except agentbox.Error as error:
    print(error)
os.remove("disk/ballast")
assert journal.append("s", "k", 1) == count and journal.verify("s").events == count + 1
"""
    mount = 'mkdir disk; mount -t tmpfs -o size=4m none disk; exec "$@"'
    assert (
        "free some disk space"
        in world.call(
            "unshare", "--map-root-user", "--mount", "sh", "-ec", mount, "sh", sys.executable, "-c", script
        ).stdout
    )


@pytest.mark.parametrize("damage", ["truncate", "zeros", "noise"])
def test_a_damaged_database_gives_a_message_not_a_crash(world, damage):
    for _ in range(3):
        world.box("seq 20000")
    file = world.state / "journal/data.mdb"
    sound, chance, noticed = file.read_bytes(), random.Random(1), 0
    pages = list(range(0, len(sound), 4096))
    for at in pages[1:12] + chance.sample(pages, 20):
        filler = bytes(4096) if damage == "zeros" else sound[at : at + 10] + chance.randbytes(4086)
        file.write_bytes(sound[:at] if damage == "truncate" else sound[:at] + filler + sound[at + 4096 :])
        for argv in (["verify-chain"], ["list"], ["exec", "true"]):
            done = world.abx(*argv, status=None, timeout=60)
            assert done.returncode in (0, 1, 125) and (done.returncode == 0 or done.stdout + done.stderr)
            noticed += done.returncode != 0
    assert noticed
