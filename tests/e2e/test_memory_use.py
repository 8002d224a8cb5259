"""Memory does not follow the size of a receipt."""

import sys

from support.daemon import Daemon
from support.world import ABX, BUILD

MIB = 1 << 20
PYTHON = """import agentbox, pathlib, sys
with agentbox.open(".") as runtime:
    runtime.runs.export_file("last", sys.argv[1], patch=True)
    assert agentbox.verify_receipt(pathlib.Path(sys.argv[1])) and sum(1 for _ in runtime.runs.events())
"""
# A child starts with its parent's peak, so the parent must be small.
METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)
"""


def peak(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) << 10


def peak_of(world, *argv):
    return int(world.call(sys.executable, "-S", "-c", METER, *argv, env={"PYTHONPATH": str(BUILD / "python")}).stdout)


def peaks(world, size):
    lines = f"yes '{'word ' * 200}' | head -c {size}"
    run = world.run(f"{lines}; head -c {size} /dev/urandom > large", "--quiet")["id"]
    receipt = world.root / "receipt.json"
    found = {
        verb: peak_of(world, ABX, *verb.format(receipt).split())
        for verb in ("export", "export --html", "export --patch -o {}", "verify-receipt {}", "show --events")
    }
    assert receipt.stat().st_size > 2 * size
    found["python"] = peak_of(world, sys.executable, "-c", PYTHON, receipt)
    daemon = Daemon(world)
    for part in ("receipt", "diff"):
        world.call("curl", "-fso", receipt, "--unix-socket", daemon.socket, f"http://localhost/v1/runs/{run}/{part}")
        assert receipt.stat().st_size > size
    found["daemon"] = peak(daemon.process.pid)
    daemon.process.terminate()
    daemon.process.wait()
    return found


def test_a_larger_record_and_patch_take_no_more_memory(world):
    small, large = peaks(world, 16 * MIB), peaks(world, 112 * MIB)
    assert {name: large[name] - small[name] for name in small if large[name] - small[name] > 32 * MIB} == {}
