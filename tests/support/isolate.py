#!/usr/bin/python3
"""Runs a test command in a network namespace that has only loopback, with a bare environment.

    isolate.py [--as-user] COMMAND...

With --as-user, which needs root, the command runs as `nobody` on a copy of the source.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
NOBODY = 65534


def places():
    defaults = {"SOURCE": SOURCE, "BUILD": SOURCE / "build", "VECTORS": SOURCE.parent / "shared/vectors"}
    return {
        f"AGENTBOX_{name}": Path(os.environ.get(f"AGENTBOX_{name}", path)).resolve() for name, path in defaults.items()
    }


def lend_to_nobody(stage, originals):
    """Returns the same places under `stage`, where nobody can reach them even if they lie in root's home."""
    moved = {name: stage / name for name in originals}
    shutil.copytree(
        SOURCE, moved["AGENTBOX_SOURCE"], symlinks=True, ignore=lambda at, _: ["build"] if Path(at) == SOURCE else []
    )
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", stage], check=True)
    binds = []
    for name in ("AGENTBOX_BUILD", "AGENTBOX_VECTORS"):
        if originals[name].is_dir():
            moved[name].mkdir()
            binds += [str(originals[name]), str(moved[name])]
    return moved, binds


def main(arguments):
    # A background job or nohup ignores these, and so would everything that the tests send them to.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    as_user = arguments[0] == "--as-user"
    command = arguments[as_user:]
    paths, binds = places(), []
    with tempfile.TemporaryDirectory(prefix="abx-isolated-") as scratch:
        home = Path(scratch) / "home"
        home.mkdir()
        if as_user:
            build = str(paths["AGENTBOX_BUILD"])
            paths, binds = lend_to_nobody(Path(scratch), paths)
            command = [word.replace(build, str(paths["AGENTBOX_BUILD"])) for word in command]
            enter = ["unshare", "--net", "--mount"]
            drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        elif os.geteuid() == 0:
            enter, drop = ["unshare", "--net"], []
        else:
            enter = ["unshare", "--net", "--map-current-user", "--keep-caps"]
            drop = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
        prepare = (
            'ip link set lo up; while [ "$1" != -- ]; do mount --bind -o ro "$1" "$2"; shift 2; done; '
            'shift; exec "$@"'
        )
        env = {
            name: value
            for name, value in os.environ.items()
            if name.removeprefix("AGENTBOX_")
            in ("NO_SKIP", "KILL_ROUNDS", "OUTAGE", "PICTURES", "SEEDS", "BIG_FILE", "WRITE_DOCS")
            or name.endswith("SAN_OPTIONS")
        }
        env |= {name: str(path) for name, path in paths.items()}
        env |= {"PATH": PATH, "HOME": str(home), "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(
            [*enter, "sh", "-ec", prepare, "sh", *binds, "--", *drop, *command],
            env=env,
            cwd=paths["AGENTBOX_SOURCE"],
            check=False,
        ).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
