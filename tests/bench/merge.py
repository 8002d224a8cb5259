import sys

from bench.timing import medians, seconds
from support.teams import judge, on_main, start_team, verdicts, work
from support.world import ABX, BUILD

FILES, LINES = 40, 400
# An attached receipt has three: its own, its checkpoint's and that of its lines.
SIGNATURES = """
import agentbox, timeit
key = agentbox.Identity.generate()
signature = key.sign(bytes(32))
print(timeit.timeit(lambda: key.public_key.verify(bytes(32), signature), number=600) / 10)
"""


def edit(commit):
    """Six lines in each of three files."""
    names = " ".join(f"f{(commit * 3 + n) % FILES}.c" for n in range(3))
    first = 20 + commit * 3 // FILES * 40
    return f"sed -i '{first},{first + 2}s/;/ + {commit};/; {first + 10},{first + 12}s/int/long/' {names}"


def commit_range(world):
    files = {f"f{n}.c": "".join(f"static int value_{n}_{at} = {at};\n" for at in range(LINES)) for n in range(FILES)}
    start_team(world, files, policy="protect = ['.github/']\nagents = ['custom']")
    for commit in range(100):
        if commit % 5 == 0:
            work(world, edit(commit))
        else:
            world.call("sh", "-c", edit(commit))
            world.git("commit", "-qam", f"Change {commit}")
    on_main(world, {name: "// Moved on.\n" + text for name, text in files.items()})
    world.git("rebase", "-q", "main")
    world.git("gc", "-q")
    assert verdicts(judge(world)).count("run") == 20
    ours, log = medians(
        31,
        lambda: seconds(world, ABX, "verify-range", "main..pr"),
        lambda: seconds(world, "git", "log", "-p", "main..pr"),
    )
    signatures = float(world.call(sys.executable, "-c", SIGNATURES, env={"PYTHONPATH": str(BUILD / "python")}).stdout)
    yield (
        "`verify-range` on 100 rebased commits with 20 receipts",
        f"{ours * 1000:.0f} ms",
        f"`git log -p`: {log * 1000:.0f} ms; the 60 signatures: {signatures * 1000:.0f} ms",
        f"{ours / (log + signatures):.2f}",
    )
