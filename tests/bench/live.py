import os
import subprocess
import sys
import time
from pathlib import Path

from bench.runs import FILES, commits
from bench.timing import medians, seconds
from support.world import BUILD


def runs_of(world):
    sys.path.insert(0, str(BUILD / "python"))
    import agentbox

    os.environ.clear()
    os.environ.update(world.env)
    return agentbox.open(world.repo).runs


def timed(call):
    def measure():
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    return measure


def row(work, ours, peer, theirs):
    return work, f"{ours * 1000:.2f} ms", f"{peer}: {theirs * 1000:.2f} ms", f"{ours / theirs:.2f} times its time"


def live_calls(world):
    with runs_of(world).session(live=True) as session:
        shell, data = session.shell(), os.urandom(1024)
        session.files.write("a", data)
        works = {
            "Run `true`": lambda: session.run(["true"]),
            "Run `true` in a shell that stays": lambda: shell.run("/bin/true"),
            "Read 1 KB": lambda: session.files.read("a"),
            "Write 1 KB": lambda: session.files.write("a", data),
        }
        for work, call in works.items():
            ours, theirs = medians(1000, timed(call), timed(lambda: subprocess.run(["true"], capture_output=True)))
            yield row(work, ours, "`subprocess.run`", theirs)


def savepoints(world):
    commits(world, 0, 100)
    names = [f"d{n % 400}/f{n}.txt" for n in range(0, FILES, FILES // 10 + 1)]

    def change(root):
        for name in names:
            (root / name).write_bytes(os.urandom(1000).hex().encode())
        # As after a command, so that the clock has ticked.
        time.sleep(0.02)

    def after_a_change(root, measure):
        return lambda: change(root) or measure()

    # Git reads every file that is as new as its index.
    time.sleep(1.1)
    world.git("status")
    with runs_of(world).session(live=True) as session:
        began = time.perf_counter()
        first = session.savepoint()
        yield f"The first savepoint of {FILES:,} files", f"{time.perf_counter() - began:.2f} s", "", ""
        save, restore, status = medians(
            31,
            after_a_change(session.workspace, timed(session.savepoint)),
            after_a_change(session.workspace, timed(lambda: session.restore(first))),
            after_a_change(world.repo, lambda: seconds(world, "git", "status")),
        )
    yield row("A savepoint after 10 of them changed", save, "`git status`", status)
    yield row("A restore after that", restore, "`git status`", status)


def idle_sessions(world):
    def processes():
        return {int(path.name) for path in Path("/proc").glob("[0-9]*")}

    def proportional_bytes(pid):
        try:
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        except OSError:
            return 0
        return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))

    def available_bytes():
        return int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) * 1024

    runs, count = runs_of(world), 200
    others, own, free = processes() - {os.getpid()}, proportional_bytes(os.getpid()), available_bytes()
    sessions = [runs.session(live=True) for _ in range(count)]
    for session in sessions:
        session.run(["true"])
    time.sleep(3)
    used, taken = sum(map(proportional_bytes, processes() - others)) - own, free - available_bytes()
    for session in sessions:
        session.finish()
    yield f"{count} idle sessions: the memory of their processes (PSS)", f"{used / count / 1e6:.1f} MB each", "", ""
    yield "The fall in the machine's available memory, with the kernel's", f"{taken / count / 1e6:.1f} MB each", "", ""
