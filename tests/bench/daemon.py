import asyncio
import json
import re
import resource
import sys
import time
from pathlib import Path

import websockets

from bench.timing import medians
from support.browser import Browser
from support.daemon import Daemon, console
from support.servers import UNPRIVILEGED, free_port
from support.world import BUILD, wait_until

WRITER = """
wrk.method, wrk.headers.Authorization = "POST", "%s"
local n = os.time() %% 1000 * 1000000
request = function()
  n = n + 1
  return wrk.format(nil, nil, nil, '{"key": "k' .. n %% %d .. '", "value": "a few words", "kind": "x"}')
end
"""


def rate(world, url, connections, *flags, seconds=4):
    report = world.call("wrk", "-t1", f"-c{connections}", f"-d{seconds}", *flags, url, timeout=seconds + 60).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec: *([\d.]+)", report)[1])


def writer(world, daemon, keys=10**9):
    world.write({"write.lua": WRITER % (daemon.tcp.headers["Authorization"], keys)}, under=world.root)
    return "-s", world.root / "write.lua"


def http(world):
    daemon, port = Daemon(world, api=""), free_port()
    temporary = "".join(f"{name}_temp_path .;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    site = f"server {{ listen 127.0.0.1:{port}; keepalive_requests 1000000; return 200 '{{\"live\":true}}'; }}"
    settings = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {site} }}"
    world.write({"nginx.conf": settings})
    world.spawn(*UNPRIVILEGED, "nginx", "-p", world.repo, "-e", "errors", "-c", "nginx.conf")
    wait_until(lambda: world.call("curl", "-s", f"127.0.0.1:{port}", status=None).returncode == 0)
    ours, theirs = medians(
        3, lambda: rate(world, f"{daemon.url}/livez", 64), lambda: rate(world, f"http://127.0.0.1:{port}/", 64)
    )
    peer = f"one nginx worker: {theirs:,.0f}/s"
    yield "`/livez`, 64 connections", f"{ours:,.0f}/s", peer, f"{ours / theirs:.2f} of its rate"
    for name in ("events", "memory"):
        url, script = f"{daemon.url}/v1/{name}", writer(world, daemon)
        many, one = medians(3, lambda: rate(world, url, 64, *script), lambda: rate(world, url, 1, *script))
        bound = f"one at a time: {one:,.0f}/s"
        yield f"Durable writes to {name}, 64 at once", f"{many:,.0f}/s", bound, f"{many / one:.1f} times"


def subscribers(world):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    daemon, action = Daemon(world), {"source_agent_id": 1, "target_node_id": 2, "action_type": 0}

    async def hear(link, count):
        await link.recv()
        return [json.loads(await link.recv())["params"]["event"]["id"] for _ in range(count)]

    async def play():
        links = [
            await websockets.unix_connect(str(daemon.socket), "ws://localhost/v1/agent-events/stream")
            for _ in range(1000)
        ]
        sent = daemon.own("POST", "/v1/agent-events/batch", {"events": [action] * 200}).json["event_ids"]
        return sum(heard == sent for heard in await asyncio.gather(*(hear(link, 200) for link in links)))

    yield "Subscribers of 1,000 that get all of 200 events, in order", f"{asyncio.run(play()):,}", "", ""


def long_run(world):
    sys.path.insert(0, str(BUILD / "python"))
    import agentbox

    runtime = agentbox.open(world.repo, state=world.state, manifest={})
    with runtime.runs.session(workspace="empty") as session:
        journal = agentbox.Journal(world.state / "journal", runtime.identity)
        for n in range(100_000):
            journal.queue(session.id, "output", {"text": f"line {n} of what a build prints"})
        journal.flush()
    browser, link = Browser(world), console(world, "serve")
    browser.open(link)

    def load():
        began = time.perf_counter()
        browser.open(f"{link.split('?')[0]}runs/last")
        browser.one("h1 .trusted")
        return time.perf_counter() - began

    yield "Open a run of 100,000 events in Chromium, with its verdict", f"{medians(5, load)[0]:.2f} s", "", ""


def soak(world):
    daemon, minutes = Daemon(world, "observability.metrics = true", api=""), 10
    sizes = []
    for _ in range(minutes):
        for name in ("events", "memory"):
            rate(world, f"{daemon.url}/v1/{name}", 32, *writer(world, daemon, keys=1000), seconds=20)
        rate(
            world,
            f"{daemon.url}/v1/memory/k1",
            32,
            "-H",
            "Connection: close",
            "-H",
            f"Authorization: {daemon.tcp.headers['Authorization']}",
            seconds=20,
        )
        sizes.append(
            int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) / 1024
        )
    yield f"Its own memory after each of {minutes} minutes under load, in MB", ", ".join(
        f"{size:.0f}" for size in sizes
    ), "", ""
