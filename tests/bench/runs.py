import shutil
import time

from bench.timing import medians, seconds
from support.world import ABX

FILES = 20_000


def commits(world, first, count):
    """Each changes one file; the first of all makes every file, of about 2 KB."""

    def put(n, version):
        text = "".join(
            f"line {line} of file {n}, version {version}: {n * line * 2654435761 % 99991}\n" for line in range(50)
        )
        return f"M 100644 inline d{n % 400}/f{n}.txt\ndata {len(text)}\n{text}\n"

    branch = world.git("symbolic-ref", "HEAD").strip()
    stream = []
    for n in range(first, first + count):
        stream.append(f"commit {branch}\ncommitter T <t@example.invalid> {1700000000 + n} +0000\ndata 0\n")
        stream.append(f"from {branch}^0\n" if n == first else "")
        stream += [put(each, n) for each in (range(FILES) if n == 0 else [n % FILES])]
    world.git("fast-import", "--quiet", stdin="".join(stream))
    world.git("reset", "-q", "--hard")
    world.git("gc", "-q")
    world.git("status")


def workspace(world):
    place = world.root / "worktree"
    world.manifest("workspace.reuse = false")

    def worktree():
        steps = (
            ["worktree", "add", "-q", "--detach", place],
            ["-C", place, "status"],
            ["worktree", "remove", "--force", place],
        )
        return sum(seconds(world, "git", *step) for step in steps)

    def run():
        return seconds(world, ABX, "run", "custom", "--task", "nothing", "--command", "true", "-q")

    for first, count in ((0, 100), (100, 19_900)):
        commits(world, first, count)
        ours, theirs = medians(7, run, worktree)
        yield (
            f"A run that does nothing: {FILES:,} files, {first + count:,} commits",
            f"{ours:.2f} s",
            f"`git worktree add`, `status`, `remove`: {theirs:.2f} s",
            f"{ours / theirs:.2f} times its time",
        )


def second_run(world):
    place = world.root / "worktree"

    def worktree():
        steps = (["add", "-q", "--detach", place], ["remove", "--force", place])
        return sum(seconds(world, "git", "worktree", *step) for step in steps)

    def run():
        return seconds(world, ABX, "run", "custom", "--task", "nothing", "--command", "true", "--verify", "true", "-q")

    commits(world, 0, 100)
    # Git reads every file that is as new as its index.
    time.sleep(1.1)
    world.git("status")
    first = run()
    ours, theirs = medians(9, run, worktree)
    for work, taken in (("A first run with one check", first), ("A later one", ours)):
        peer = f"`git worktree add`, `remove`: {theirs:.2f} s"
        yield work, f"{taken:.2f} s", peer, f"{taken / theirs:.2f} times its time"


def going_on(world):
    """Until the agent's first line reaches the caller."""

    def started(*argv):
        begun = time.perf_counter()
        child = world.spawn(ABX, *argv, "--task", "more", "--command", "echo started; echo more >> d0/f0.txt")
        assert "started\n" in iter(child.stderr.readline, "")
        taken = time.perf_counter() - begun
        child.communicate()
        assert child.returncode == 0
        return taken

    def rebuilt():
        for parked in world.state.glob("runs/*/parked"):
            shutil.rmtree(parked)
        return started("continue")

    commits(world, 0, 100)
    time.sleep(1.1)
    world.git("status")
    started("run", "custom")
    for work, ours in ("`abx continue`", lambda: started("continue")), ("The same without a parked workspace", rebuilt):
        taken, theirs = medians(9, ours, lambda: seconds(world, "git", "status"))
        peer = f"`git status`: {theirs * 1000:.0f} ms"
        yield f"{work}: {FILES:,} files", f"{taken * 1000:.0f} ms", peer, f"{taken / theirs:.2f} times its time"
