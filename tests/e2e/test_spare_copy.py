"""A copy that is made from the last one's files is the same as a new one."""

import json
import os
import random
import time

import pytest

from support.world import fake_secret

FOLDERS = [f"d{a}/e{b}" for a in range(5) for b in range(4)]
FILES = [f"{folder}/f{n}" for folder in FOLDERS for n in range(36)]

# All that a program can tell of its workspace, but for inodes and the very moment.
DESCRIBE = """
import fcntl, hashlib, json, os, stat, subprocess
found, times = {}, []
for top, folders, files in os.walk("."):
    for path in [top] + [f"{top}/{name}" for name in folders + files]:
        status = os.lstat(path)
        times += [] if path.endswith(".ignored") else [status.st_mtime, status.st_atime]
        facts = found[path] = [status.st_mode, status.st_nlink, os.listxattr(path, follow_symlinks=False)]
        if stat.S_ISLNK(status.st_mode):
            facts.append(os.readlink(path))
            continue
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            facts.append(fcntl.ioctl(fd, 0x80086601, bytes(8)).hex())  # What `lsattr` shows.
        except OSError:
            pass
        if stat.S_ISREG(status.st_mode) and path != "./.git/index":
            facts.append(hashlib.sha256(os.read(fd, status.st_size + 1)).hexdigest())
        os.close(fd)
for asked in ("diff-files --name-only", "ls-files -stv", "status --porcelain --ignored", "fsck", "log --all"):
    found[asked] = subprocess.check_output(["git", *asked.split()], text=True)
born = float(subprocess.check_output("stat -c %.9W untouched/a", shell=True))
print(json.dumps({"found": found, "times": [min(times), max(times)], "born": born}))
"""

# Has ext4 give a file other blocks, which moves none of its times.
SWAP_BLOCKS = """import fcntl, os, struct, sys
size = os.path.getsize(sys.argv[1])
mine = open("mine", "w+b", 0); mine.write(b"x" * size); os.fsync(mine.fileno())
donor = open(sys.argv[1], "r+b", 0); os.fsync(donor.fileno())
fcntl.ioctl(mine, 0xC028660F, struct.pack("IIQQQQ", 0, donor.fileno(), 0, 0, 1, 0))"""

DEEDS = [
    "cp -p {f} t; echo x | dd of={f} conv=notrunc; touch -r t {f}; rm t",
    'python3 -c \'import mmap; f = open("{f}", "r+b"); mmap.mmap(f.fileno(), 0)[0] = 88\'',
    "python3 swap_blocks.py {f}",
    "touch -d 2001-01-01 {f} {d}",
    "touch -a -d 2099-01-01 {f}",
    "chmod 755 {f}",
    "chmod 0 {f} {d}",
    "chmod 555 {d} {d}/..",
    "chmod 1777 . {d}",
    "chattr +d {f} {d}",
    'python3 -c \'import os; [os.setxattr(p, "user.a", b"b") for p in ("{f}", "{d}", ".")]\'',
    "ln {f} {d}/hard",
    "mv {f} t; mv {g} {f}; mv t {g}",
    "mv {d} t; mv {e} {d}; mv t {e}",
    "mv {d} t; ln -s $PWD/t {d}",
    "rm -r {d}; ln -s {host} {d}",
    "rm {f}; mkdir -p {f}/in; touch {f}/in/a",
    "rm {f}; mkfifo {f}",
    "rm -r {d}",
    "mkdir {d}/empty; echo > {d}/a.ignored",
    "ln -sfn {host} link",
    "echo '* eol=crlf' > {d}/.gitattributes",
    "git update-index --assume-unchanged {f}; echo more >> {f}",
    "git rm -q {f}; git commit -qm gone; git tag t; git config a.b c; git gc -q",
    "chmod +w .git/objects/pack/*; echo >> $(ls .git/objects/pack/*.pack)",
    "rm .git/objects/pack/*.idx",
    "mv .git/objects/pack t; ln -s {host} .git/objects/pack",
]


@pytest.fixture
def large(world):
    files = {name: f"{name}\n" for name in [*FILES, "untouched/a"]}
    (world.repo / "link").symlink_to("README.md")
    world.commit(
        files | {"describe": DESCRIBE, "swap_blocks.py": SWAP_BLOCKS, "run": "#!/bin/sh\n", ".gitignore": "*.ignored\n"}
    )
    world.write({"fresh.toml": "workspace.reuse = false", "host/f1": "the host's"}, under=world.root)
    world.can_reuse = world.call("stat", "-fc", "%T", world.root).stdout.strip() in ("ext2/ext3", "xfs", "btrfs")
    return world


def look(world, *options, deed="true", fresh=False):
    """What the agent finds before it does the deed, and what a check finds after that."""
    began = time.time()
    manifest = ["--manifest", world.root / "fresh.toml"] if fresh else []
    world.run(f"python3 describe; ({deed}) >/dev/null 2>&1; true", "--verify", "python3 describe", *manifest, *options)
    output = "".join(event["data"]["text"] for event in world.events("output"))
    views = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert len(views) == 2 and all(began - 0.1 <= when <= time.time() for view in views for when in view["times"])
    return [view | {"reused": 0 < view["born"] < began} for view in views]


def same(reused, fresh):
    for ours, theirs in zip(reused, fresh):
        assert ours["found"] == theirs["found"]


def spares(world):
    return list(world.state.glob("cache/copy-*"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("AGENTBOX_SEEDS", 1))))
def test_whatever_the_last_agent_did(large, seed):
    chance, host = random.Random(seed), large.root / "host"
    clean, before = look(large, fresh=True), (host.stat(), (host / "f1").stat())
    assert not spares(large)
    deeds = chance.sample(DEEDS, len(DEEDS))
    for turn in range(4):
        script = ""
        for deed in deeds[turn::4]:
            (f, g), (d, e) = chance.sample(FILES, 2), chance.sample(FOLDERS, 2)
            script += deed.format(f=f, g=g, d=d, e=e, host=host) + "\n"
        same(look(large, deed=script), [clean[0], look(large, deed=script, fresh=True)[1]])
        # A check can do as much, and a run without one hands an earlier agent's copy on to the next agent.
        large.run("true", "--verify", f"{script}true")
        large.run(f"{script}true")
    for _ in range(3):
        last = look(large)
        same(last, clean)
        assert [view["reused"] for view in last + clean] == [large.can_reuse] * 2 + [False] * 2
    assert (host.stat(), (host / "f1").stat()) == before


def test_whatever_the_user_did(large):
    def commit(files, *gone):
        for name in gone:
            large.git("rm", "-rq", name)
        large.commit(files)

    look(large)
    for reusable, options, change in (
        (True, [], lambda: commit({"d0/e0/f0": "new\n", "d1": "a file now", "new/a": "#!/bin/sh\n"}, "d1", "d2/e1")),
        (True, ["--base", "HEAD~"], lambda: None),
        (True, [], lambda: commit({f"more/{n}": "" for n in range(200)}) or large.git("tag", "v1")),
        (True, ["--include", "*.ignored"], lambda: large.write({"d0/a.ignored": "", "untouched/b.ignored": ""})),
        (True, [], lambda: None),
        (False, [], lambda: commit({"d0/.gitattributes": "* eol=crlf\n"})),
        (False, [], lambda: large.git("config", "core.autocrlf", "true")),
        (False, [], lambda: large.write({".git/info/attributes": "d3/** -text\n"})),
        (False, [], lambda: large.cleanups.append(lambda old=os.umask(0o077): os.umask(old))),
        (False, [], lambda: [(spare / "list").write_text("") for spare in spares(large)]),
        (True, [], lambda: [(spare / "files/d0/e1/f1").write_text("x") for spare in spares(large)]),
    ):
        change()
        reused = look(large, *options)
        same(reused, look(large, *options, fresh=True))
        assert reused[0]["reused"] == (reusable and large.can_reuse)


def test_a_spare_holds_only_what_is_committed_and_is_pruned(large):
    secret = fake_secret()
    large.write({".git/info/attributes": "d4/e0/f0 filter=turn\n"})
    large.git("config", "filter.turn.smudge", f"echo {secret}")
    large.git("config", "filter.turn.clean", "echo d4/e0/f0")
    large.write({"d0/e0/f0": secret, "d1/e0/a.ignored": secret})
    options = ["--dirty", "--include", "*.ignored", "--filter", "turn"]
    # The fourth run's spare is the first agent's workspace, and the last one's is a check's.
    for count, checks in (4, []), (1, ["--verify", "cmp d0/e0/f0 d1/e0/a.ignored && grep -qf d0/e0/f0 d4/e0/f0"]):
        for _ in range(count):
            large.run("cp d0/e0/f0 d2/e0/f0; cp d0/e0/f0 d3/new", *options, *checks)
        kept = [path for spare in spares(large) for path in spare.rglob("*") if path.is_file()]
        assert (len(kept) > 500) == large.can_reuse and not any(secret.encode() in path.read_bytes() for path in kept)
        assert len([path for path in kept if path.suffix == ".pack"]) == large.can_reuse
    large.abx("prune", "--older-than", "0", "--unapplied")
    assert not spares(large)


def test_only_four_projects_have_a_spare(large):
    for number in range(6):
        large.git("clone", "-q", ".", large.home / f"clone{number}")
        large.run("true", "--verify", "true", cwd=large.home / f"clone{number}")
        assert len(spares(large)) == min(number + 1, 4) * large.can_reuse
