import json
import statistics

from bench.runs import FILES, commits
from bench.timing import medians, seconds
from support.scripted import AGENT, serve_script
from support.world import ABX

# It calls the same model through the broker, and through a forwarded port, which records nothing.
TIMED = """
import socket, time
from agent import *

HEAD = b"POST /v1/chat/completions HTTP/1.1\\r\\nHost: a\\r\\nContent-Length: %d\\r\\n\\r\\n"

def first_and_last_byte(port, body):
    began = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(HEAD % len(body) + body)
        link.recv(65536)
        first = time.perf_counter()
        while link.recv(65536):
            pass
    return first - began, time.perf_counter() - first

broker, direct = int(os.environ["OPENAI_BASE_URL"].split(":")[2][:-3]), int(sys.argv[1])
messages, samples = [{"role": "system", "content": "word " * 20000}, {"role": "user", "content": "Do it"}], []
for n in range(40):
    time.sleep(0.5)
    subprocess.run(f"echo {n} | tee -a d1/f1.txt d2/f2.txt > d3/new{n}", shell=True, check=True)
    body = json.dumps({"model": "m", "messages": messages, "tools": TOOLS, "stream": True}).encode()
    samples.append(first_and_last_byte(direct, body) + first_and_last_byte(broker, body))
    messages += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": f"{n} " * 1000}]
json.dump(samples, open("samples", "w"))
"""


def recording(world):
    commits(world, 0, 1)
    server = serve_script(world, {})
    world.commit({"agent.py": AGENT, "timed.py": TIMED})
    world.manifest(f"egress.forward = [{server.port}]")
    assert world.run(f"python3 -B timed.py {server.port}", "--provider", "local")["steps"] == 40
    world.abx("apply")
    columns = list(zip(*json.loads((world.repo / "samples").read_text())))
    direct, direct_rest, ours, rest = (statistics.median(column) * 1000 for column in columns)
    yield (
        f"A model call of 150 KB after three edits, {FILES:,} files, until the reply begins",
        f"{ours:.1f} ms; the slowest of 40 took {max(columns[2]) * 1000:.1f} ms",
        f"The same through a forwarded port: {direct:.1f} ms; the slowest took {max(columns[0]) * 1000:.1f} ms",
        f"{ours - direct:.1f} ms more",
    )
    yield "The rest of that reply", f"{rest:.2f} ms", f"{direct_rest:.2f} ms", f"{rest - direct_rest:.2f} ms more"


def long_log(world):
    world.commit({"agent.py": AGENT})
    sizes = {}
    for count in (50, 500):
        script = [
            (f"Step {n} of the work.", f"echo {n} >> f{n % 50}; seq {n}0001 {n}0500") for n in range(1000, 999 + count)
        ]
        server = serve_script(world, {"Do it": script})
        result = world.run("python3 -B agent.py 'Do it'", "--provider", "local")
        assert result["steps"] == count
        files = [world.state / "runs" / result["id"] / name for name in ("messages", "step-savepoints")]
        sizes[count] = sum(file.stat().st_size for file in files) + len(world.abx("show", "--events", "--json").stdout)
    yield (
        "Events, messages and savepoints of 500 steps, each with 4.5 KB of output",
        f"{sizes[500] / 1e6:.1f} MB",
        f"Of 50 steps: {sizes[50] / 1e6:.2f} MB. The requests had {sum(map(len, server.bodies)) / 1e6:.0f} MB.",
        f"{sizes[500] / sizes[50]:.1f}",
    )
    verbs = (["log"], ["log", "--json"], ["--version"])
    text, whole, start = medians(15, *(lambda argv=argv: seconds(world, ABX, *argv) for argv in verbs))
    yield (
        "`abx log` of that run",
        f"{text * 1000:.0f} ms; with `--json`, {whole * 1000:.0f} ms",
        f"`abx --version`: {start * 1000:.1f} ms",
        f"{(text - start) * 1000:.0f} ms more",
    )
