"""Format and static checks for every source file. `./bootstrap lint` runs this after a build."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentbox-tidy"
TIDY = "clang-tidy-19"


def files(*patterns: str) -> list[str]:
    listing = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", *patterns], cwd=ROOT, text=True)
    return [name for name in listing.splitlines() if (ROOT / name).exists()]


def passes(*command: str) -> bool:
    print("==>", *command[:3], flush=True)
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def fingerprint(entry: dict[str, str], settings: bytes) -> str:
    """Covers the flags, the file and every header that the compiler read for it."""
    words = shlex.split(entry["command"])
    listing = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps", words[words.index("-o") + 1]], text=True)
    read = [BUILD / line.strip() for line in listing.splitlines()[1:] if line.strip()]
    if not read:
        sys.exit(f"{entry['file']} has not been built; run ./bootstrap lint")
    digest = hashlib.sha256(settings + entry["command"].replace(str(ROOT), "").encode())
    for path in read:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def tidy_one(entry: dict[str, str], settings: bytes) -> bool:
    stamp = CACHE / fingerprint(entry, settings)
    if stamp.exists():
        return True
    done = subprocess.run(
        [TIDY, "--quiet", "-p", str(BUILD), entry["file"]], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def tidy() -> bool:
    print("==>", TIDY, flush=True)
    entries = {entry["file"]: entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    sources = [str(ROOT / name) for name in files("*.cc")]
    if unbuilt := [source for source in sources if source not in entries]:
        sys.exit(f"not part of the build, so not checked: {unbuilt}")
    settings = subprocess.check_output([TIDY, "--version"]).split(b"Host CPU")[0]
    settings += b"".join((ROOT / name).read_bytes() for name in files("*.clang-tidy"))
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda source: tidy_one(entries[source], settings), sources)))


def main() -> int:
    python = files("*.py", "*.pyi")
    typed = [name for name in python if not name.startswith("tests/")]
    results = [
        passes("clang-format-19", "--dry-run", "--Werror", *files("*.cc", "*.h")),
        passes(sys.executable, "-m", "flake8", *python),
        passes(sys.executable, "-m", "mypy", "--strict", "--cache-dir", str(BUILD / "mypy"), *typed),
        passes("shellcheck", "bootstrap", ".ci/run", *files("*.sh")),
        tidy(),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
