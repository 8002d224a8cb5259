"""What a user has: a home, a repository and the abx command."""

import json
import os
import random
import string
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(os.environ.get("AGENTBOX_SOURCE", Path(__file__).resolve().parents[2]))
BUILD = Path(os.environ.get("AGENTBOX_BUILD", SOURCE / "build"))
VECTORS = Path(os.environ.get("AGENTBOX_VECTORS", SOURCE.parent / "shared/vectors"))
ABX = BUILD / "bin/abx"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

needs_vectors = pytest.mark.skipif(not VECTORS.is_dir(), reason="set AGENTBOX_VECTORS to the public test vectors")


def fake_secret(prefix="", size=36):
    return prefix + "".join(random.choices(string.ascii_letters + string.digits, k=size))


def wait_until(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def cgroups_named(names):
    """Others' cgroups come and go meanwhile, which os.walk passes over and pathlib does not."""
    return [Path(at, name) for at, below, _ in os.walk("/sys/fs/cgroup") for name in below if name in names]


def processes_with(marker):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if marker.encode() in Path("/proc", pid, "cmdline").read_bytes():
                found.append(int(pid))
        except OSError:
            continue
    return found


class World:
    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.repo = self.home / "project"
        self.state = self.home / ".local/state/agentbox"
        self.env = {"HOME": str(self.home), "PATH": f"{ABX.parent}:{SYSTEM_PATH}", "LANG": "C.UTF-8"}
        self.cleanups = []
        self.strict_model = False
        self.repo.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(
            "[user]\nname=Test\nemail=test@example.invalid\n[protocol]\nallow=always\n"
        )
        self.git("init", "-q")
        self.commit({"README.md": "hello\n"})

    def close(self):
        for cleanup in reversed(self.cleanups):
            cleanup()

    def call(self, *argv, status=0, env=None, cwd=None, stdin="", timeout=300):
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.repo,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=isinstance(stdin, str),
            timeout=timeout,
            errors="surrogateescape" if isinstance(stdin, str) else None,
            check=False,
        )
        assert status is None or done.returncode == status, f"{done.stdout}\n{done.stderr}"
        return done

    def spawn(self, *argv, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        child = subprocess.Popen(
            [str(word) for word in argv], cwd=self.repo, env=self.env | (env or {}), text=True, **options
        )
        self.cleanups.append(lambda: (child.kill(), child.wait()))
        return child

    def abx(self, *argv, **options):
        return self.call(ABX, *argv, **options)

    def json(self, verb, *argv, **options):
        return json.loads(self.abx(verb, "--json", *argv, **options).stdout)

    def run(self, command, *argv, **options):
        """The result of `abx run` with a shell command as the agent."""
        return self.json("run", "custom", "--task", "a task", "--command", command, *argv, **options)

    def box(self, command, *argv, **options):
        """Runs a shell command under `abx exec`."""
        return self.abx("exec", *argv, "--", "sh", "-c", command, **options)

    def events(self, kind=None):
        lines = self.abx("show", "--events", "--json").stdout.split("\n")
        return [event for event in map(json.loads, filter(None, lines)) if kind in (None, event["kind"])]

    def git(self, *argv, **options):
        return self.call("git", *argv, **options).stdout

    def write(self, files, under=None):
        for name, contents in files.items():
            path = (under or self.repo) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
            if path.read_bytes().startswith(b"#!"):
                path.chmod(0o755)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def manifest(self, text):
        self.write({"agentbox.toml": text})
        self.abx("trust")

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())
