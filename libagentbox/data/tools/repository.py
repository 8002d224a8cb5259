"""The repository's tools, run in a box. It reads one JSON request and prints one answer."""

from __future__ import annotations

import difflib
import fnmatch
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any, Dict, Iterator

Message = Dict[str, Any]
ROOT = "/workspace"
MAX_LINES = 150
MAX_OUTPUT = 64 << 10
MAX_FILE = 16 << 20
BOM = b"\xef\xbb\xbf"


def inside(path: str) -> str:
    real = os.path.realpath(path)
    if ".." in path.split("/") or os.path.commonpath([real, ROOT]) != ROOT:
        raise ValueError(f"{path} leads outside the workspace")
    return real


def read(path: str) -> bytes:
    if not os.path.isfile(path):
        raise ValueError(f"{path} is not a file")
    if os.path.getsize(path) > MAX_FILE:
        raise ValueError(f"{path} is over the limit of 16 MiB")
    with open(path, "rb") as file:
        return file.read()


def lines_of(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def shown(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def view(request: Message) -> Message:
    first, count = request.get("start_line") or 1, request.get("max_lines") or MAX_LINES
    if count > MAX_LINES:
        raise ValueError("max_lines is over the limit of 150")
    lines = lines_of(read(inside(request["path"])))
    content = b"".join(lines[first - 1 : first - 1 + count])
    truncated = first - 1 + count < len(lines) or len(content) > MAX_OUTPUT
    return {"content": shown(content[:MAX_OUTPUT]), "total_lines": len(lines), "truncated": truncated}


def diff_of(name: str, old: list[bytes], new: list[bytes], existed: bool) -> bytes:
    names = os.fsencode(f"a/{name}" if existed else os.devnull), os.fsencode(f"b/{name}")
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, *names)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def edit(request: Message) -> Message:
    path, first, last = inside(request["path"]), request["start_line"], request["end_line"]
    existed = os.path.exists(path)
    data = read(path) if existed else b""
    mark = BOM if data.startswith(BOM) else b""
    lines = lines_of(data[len(mark) :])
    if not 1 <= first <= len(lines) + 1 or last < first - 1:
        return {"diff": "", "exit_kind": "oob"}
    ending = b"\r\n" if lines and lines[0].endswith(b"\r\n") else b"\n"
    added = [line.rstrip(b"\r\n") + ending for line in lines_of(request["replacement"].encode())]
    before = lines[: first - 1]
    if added and before and not before[-1].endswith(b"\n"):
        before[-1] += ending
    changed = mark + b"".join(before + added + lines[last:])
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as file:
        try:
            file.write(changed)
            file.flush()
            os.chmod(file.name, os.stat(path).st_mode if existed else 0o644)
            os.replace(file.name, path)
        except OSError:
            os.unlink(file.name)
            raise
    diff = diff_of(os.path.relpath(path, ROOT), lines_of(data), lines_of(changed), existed)
    return {"diff": diff[:MAX_OUTPUT].decode(errors="replace"), "exit_kind": "ok"}


def files() -> Iterator[str]:
    listing = subprocess.run(["git", "ls-files", "-zco", "--exclude-standard"], capture_output=True, check=False)
    if listing.returncode == 0:
        yield from sorted(map(os.fsdecode, filter(None, set(listing.stdout.split(b"\0")))))
        return
    for directory, folders, names in os.walk("."):
        folders[:] = sorted(set(folders) - {".git", "node_modules"})
        yield from (os.path.normpath(os.path.join(directory, name)) for name in sorted(names))


def search(request: Message) -> Message:
    most, glob = request.get("max_results") or 20, request.get("path_glob") or "**"
    if most > 500:
        raise ValueError("max_results is over the limit of 500")
    pattern, found = re.compile(request["query"]), 0
    hits: list[Message] = []
    for name in files():
        if not any(fnmatch.fnmatch(name, each) for each in (glob, glob.replace("**/", ""))):
            continue
        try:
            data = read(inside(name))
        except (OSError, ValueError):
            continue
        for number, line in enumerate([] if b"\0" in data[:8000] else shown(data).split("\n"), 1):
            if pattern.search(line.rstrip("\r")):
                found += 1
                if found <= most:
                    hits.append({"path": shown(os.fsencode(name)), "line": number, "snippet": line.strip()[:200]})
    return {"hits": hits, "total_found": found, "truncated": found > most}


def test(request: Message) -> Message:
    command, began = request["command"].strip(), time.monotonic()
    patterns = (re.escape(entry).replace(r"\*", ".*") + "( .*)?" for entry in request["allowed"])
    if not any(re.fullmatch(pattern, command) for pattern in patterns):
        raise ValueError("the command must start with one of: " + ", ".join(request["allowed"]))
    signal.setitimer(signal.ITIMER_REAL, 0)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            argv, seconds = shlex.split(command), request["timeout"]
            code = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err, timeout=seconds).returncode
        except subprocess.TimeoutExpired:
            code = -1
            os.write(err.fileno(), b"[TIMEOUT]")
        sizes = [(file.fileno(), os.fstat(file.fileno()).st_size) for file in (out, err)]
        tails = [shown(os.pread(file, MAX_OUTPUT, max(0, size - MAX_OUTPUT))) for file, size in sizes]
    elapsed = int((time.monotonic() - began) * 1000)
    return {"stdout": tails[0], "stderr": tails[1], "exit_code": code, "duration_ms": elapsed}


def git(*argv: str) -> bytes:
    done = subprocess.run(["git", "-C", ROOT, *argv], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode != 0:
        raise ValueError(f"cannot list the changes: {shown(done.stderr[-1000:]).strip()}")
    return done.stdout


def changes(request: Message) -> Message:
    """Git gets an index and an object store of its own, so the repository stays as it is."""
    scratch = tempfile.mkdtemp()
    if not os.path.exists(f"{ROOT}/.git"):
        os.environ.update(GIT_DIR=f"{scratch}/git", GIT_WORK_TREE=ROOT)
        git("init", "--quiet")
    paths = os.fsdecode(git("rev-parse", "--git-path", "index", "--git-path", "objects"))
    index, objects = (os.path.join(ROOT, path) for path in paths.splitlines())
    if os.path.exists(index):
        shutil.copy2(index, f"{scratch}/index")
    os.environ.update(GIT_INDEX_FILE=f"{scratch}/index", GIT_OBJECT_DIRECTORY=scratch)
    os.environ.update(GIT_ALTERNATE_OBJECT_DIRECTORIES=objects)
    git("add", "--all", "--intent-to-add")
    base = request["base"] or shown(git("rev-parse", "--revs-only", "HEAD") or git("mktree")).strip()
    diff = "diff", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", base
    names = [name.decode(errors="replace") for name in git(*diff, "--name-only", "-z", "--").split(b"\0")[:-1]]
    digest = hashlib.sha256(git(*diff, "--binary", "--full-index", "--")).hexdigest()
    return {"files": names[:1000], "file_count": len(names), "diff_sha256": digest}


def give_up(*_: object) -> None:
    print(json.dumps({"failure": "that takes too long"}))
    sys.exit()


def main() -> None:
    request = json.load(sys.stdin.buffer)
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, request["timeout"])
    try:
        result = {tool.__name__: tool for tool in (view, edit, search, test, changes)}[request["op"]](request)
    except (OSError, ValueError, re.error) as error:
        result = {"failure": str(error).encode(errors="replace").decode()}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
