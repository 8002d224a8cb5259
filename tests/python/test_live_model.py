"""A live session agrees with a plain directory, whatever is done to it in whatever order."""

import os
import random
import shutil
import subprocess

import agentbox
import pytest

from support.live import keepers, open_live, tree
from support.world import wait_until

COMMANDS = (
    "mkdir -p {a}",
    "echo {n} >> {a}",
    "printf {n} > {a}",
    "rm -rf {a}",
    "mv -T {a} {b}",
    # What `cp` leaves of a copy into itself depends on the order of inodes.
    "cp -RT {a} t && mv -T t {b} || ! rm -rf t",
    "ln -sT {n} {a}",
    "chmod {mode} {a}",
)


def errno_of(call):
    try:
        return None, call()
    except OSError as error:
        return error.errno, None


class Pair:
    """A session, and the directory that it should equal."""

    def __init__(self, session, model, points):
        self.session, self.model, self.points = session, model, dict(points)
        self.shell = session.shell()


class Trial:
    def __init__(self, world, seed, workspace):
        self.world, self.random, self.copies = world, random.Random(seed), 0
        self.pairs = [Pair(open_live(world, workspace=workspace), self.copy(world.repo), {})]

    def copy(self, directory):
        self.copies += 1
        target = self.world.root / f"model{self.copies}"
        return shutil.copytree(directory, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))

    def path(self):
        return "/".join(self.random.choices("abc", k=self.random.choice((1, 1, 2, 3))))

    def script(self):
        values = {"n": self.random.choice("abc"), "mode": self.random.choice((755, 700, 750))}
        return self.random.choice(COMMANDS).format(a=self.path(), b=self.path(), **values)

    def command(self, pair):
        script = self.script()
        run = self.random.choice((pair.session.run, pair.shell.run, lambda s: pair.session.start(s).wait()))
        expected = subprocess.run(["bash", "-c", script], cwd=pair.model, capture_output=True)
        assert run(script).returncode == expected.returncode, script

    def kill(self, pair):
        script = self.script()
        start = self.random.choice((pair.session.start, pair.shell.start))
        process = start(f"{script} 2>&-; echo ready; (sleep 600; touch late) & sleep 600; touch late")
        while b"ready" not in process.read(60)[1]:
            continue
        subprocess.run(["bash", "-c", script], cwd=pair.model, capture_output=True)
        process.kill()
        assert process.wait().outcome.ending == "cancelled"

    def massacre(self, pair):
        pair.session.run("kill -KILL -1")
        pair.shell = pair.session.shell()

    def file(self, pair):
        files, name, other = pair.session.files, self.path(), self.path()
        path, data = pair.model / name, self.random.randbytes(self.random.choice((0, 5, 70000, 300000)))

        def write():
            if errno_of(lambda: path.write_bytes(data))[0] == 2:
                os.makedirs(path.parent, exist_ok=True)
            path.write_bytes(data)

        ours, theirs = self.random.choice(
            (
                (lambda: files.write(name, data), write),
                (lambda: files.read(name), path.read_bytes),
                (lambda: [each.name for each in files.list(name)], lambda: sorted(os.listdir(path))),
                (lambda: files.stat(name).mode, lambda: path.stat().st_mode & 0o777),
                (lambda: files.rename(name, other), lambda: os.rename(path, pair.model / other)),
                (
                    lambda: files.remove(name),
                    lambda: (os.rmdir if isinstance(tree_at(path), dict) else os.remove)(path),
                ),
            )
        )
        got, expected = errno_of(ours), errno_of(theirs)
        # Making the parents can fail at another step, and so with another reason.
        assert got == expected or (theirs is write and got[0] and expected[0]), name

    def save(self, pair):
        pair.points[pair.session.savepoint().id] = self.copy(pair.model)

    def restore(self, pair):
        if pair.points:
            point = self.random.choice(list(pair.points))
            pair.points[pair.session.restore(point).id] = pair.model
            pair.model = self.copy(pair.points[point])

    def fork(self, pair):
        if len(self.pairs) < 4:
            point = self.random.choice([None, *pair.points])
            self.pairs.append(
                Pair(pair.session.fork(point), self.copy(pair.points.get(point, pair.model)), pair.points)
            )

    def reconnect(self, pair):
        pair.session = agentbox.open(".").runs.attach(pair.session.detach())
        (pair.shell,) = [shell for shell in pair.session.shells() if shell.id == pair.shell.id]

    def step(self):
        weights = {self.command: 10, self.file: 10, self.save: 3, self.restore: 3, self.kill: 2}
        weights |= {self.fork: 1, self.massacre: 1, self.reconnect: 1}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        action(self.random.choice(self.pairs))
        for pair in self.pairs:
            assert tree(pair.session.workspace) == tree(pair.model), action.__name__


def tree_at(path):
    return {} if path.is_dir() and not path.is_symlink() else None


def as_git_has_it(files):
    """Without empty directories, and with only one bit of each mode."""
    kept = {}
    for name, entry in files.items():
        if isinstance(entry, str):
            kept[name] = entry
        elif not isinstance(entry[1], dict):
            kept[name] = (entry[0] & 0o100, entry[1])
        elif below := as_git_has_it(entry[1]):
            kept[name] = below
    return kept


@pytest.mark.parametrize("seed", range(6))
def test_a_session_agrees_with_a_plain_directory(world, seed):
    if seed % 2:
        shutil.rmtree(world.repo / ".git")
    trial = Trial(world, seed, "copy")
    for _ in range(200):
        trial.step()
    # However it ends, its patch gives the same files.
    if seed % 3 == 0:
        os.kill(*keepers(world), 9)
        wait_until(lambda: not keepers(world))
    for pair in trial.pairs:
        if seed % 3:
            pair.session.finish()
        wait_until(lambda: agentbox.open(".").runs.get(pair.session.id).status != "running")
        patched = trial.copy(world.repo)
        patch = world.abx("diff", pair.session.id, stdin=b"").stdout
        world.call("git", "apply", "--allow-empty", cwd=patched, stdin=patch)
        assert as_git_has_it(tree(patched)) == as_git_has_it(tree(pair.model))
