import os
import re
import resource
import statistics
import subprocess
from pathlib import Path

from bench.timing import medians, seconds
from support.servers import echo, serve_tcp, start_squid
from support.world import ABX, BUILD

BARE_BWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp true".split()
GIB = 2**30


def start(world):
    world.abx("exec", "true")
    ours, bare = medians(300, lambda: seconds(world, ABX, "exec", "--", "true"), lambda: seconds(world, *BARE_BWRAP))
    [srt] = medians(15, lambda: seconds(world, BUILD / "bench/node_modules/.bin/srt", "true"))
    work = "`abx exec -- true`, recorded and sealed", f"{ours * 1000:.1f} ms"
    yield *work, f"bare `bwrap`: {bare * 1000:.1f} ms", f"{ours / bare:.1f} times its time"
    yield *work, f"`srt` 0.0.78: {srt * 1000:.0f} ms", f"{srt / ours:.0f} times faster"
    if "cgroup" in world.json("show")["policy"]["enforced_by"].values():
        trace = world.call("strace", "-fTy", "-e", "trace=mkdir,openat,write,rmdir", ABX, "exec", "true").stderr
        spent = sum(float(time) for time in re.findall(r"/sys/fs/cgroup.*<([\d.]+)>$", trace, re.MULTILINE))
        yield "Of that, cgroup calls under `strace`", f"{spent * 1000:.1f} ms", "", ""


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def tunnel(world):
    payload = os.memfd_create("payload")
    os.write(payload, os.urandom(2**22))

    def send(client):
        client.recv(4096)
        client.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {2 * GIB}\r\n\r\n".encode())
        for _ in range(2 * GIB // 2**22):
            assert os.sendfile(client.fileno(), payload, 0, 2**22) == 2**22

    port = serve_tcp(world, send).port
    world.manifest(f"egress.hosts.'site.test' = '127.0.0.1:{port}'")
    squid, squid_port = start_squid(world)
    curl = f"curl -sS --proxytunnel -o /dev/null -w '%{{speed_download}}\\n' http://site.test:{port}/"
    box = world.spawn(ABX, "exec", "sh", "-c", f"while read go; do {curl}; done", stdin=subprocess.PIPE)

    def through_box():
        print(file=box.stdin, flush=True)
        return float(box.stdout.readline())

    def through_squid():
        return float(world.call("sh", "-c", f"{curl} -x http://me:p%40ss@127.0.0.1:{squid_port}").stdout)

    rounds, before = 5, [cpu_seconds(child.pid) for child in (box, squid)]
    ours, theirs = medians(rounds, through_box, through_squid)
    our_cpu, their_cpu = ((cpu_seconds(child.pid) - was) / (2 * rounds) for child, was in zip((box, squid), before))
    yield (
        "Tunnel a curl download",
        f"{ours / 1e9:.2f} GB/s",
        f"Squid: {theirs / 1e9:.2f} GB/s",
        f"{ours / theirs:.1f} times its rate",
    )
    yield (
        "CPU for that",
        f"{our_cpu:.2f} s/GiB",
        f"Squid: {their_cpu:.2f} s/GiB",
        f"{our_cpu / their_cpu:.2f} of its CPU",
    )


def build(world):
    units = [f"unit{n}" for n in range(60)]
    body = "".join(
        f'int f{n}(int *a, int n) {{ int s = {n}; while (n--) s = s * 31 + abs(a[n]); return printf("%d", s); }}\n'
        for n in range(12)
    )
    world.write({f"{unit}.c": "#include <stdio.h>\n#include <stdlib.h>\n" + body for unit in units})
    world.write({"Makefile": f"CFLAGS = -O2\nall: {' '.join(unit + '.o' for unit in units)}\n"})
    make = ["make", "-sB", "-j2"]
    pairs = [(seconds(world, ABX, "exec", *make), seconds(world, *make)) for _ in range(15)]
    ours, outside = (statistics.median(column) for column in zip(*pairs))
    ratio = statistics.median(inside / plain for inside, plain in pairs)
    yield "Build 60 C files, each program recorded", f"{ours:.2f} s", f"outside: {outside:.2f} s", f"{ratio - 1:+.1%}"


def connections(world):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    port = serve_tcp(world, echo).port
    world.manifest(f"egress.hosts.'site.test' = '127.0.0.1:{port}'")
    box = world.spawn(
        ABX,
        "exec",
        "python3",
        "-uc",
        f"""
import socket, time
held = [socket.create_connection(("site.test", {port})) for _ in range(500)]
for each in held:
    each.sendall(b"x" * 20000)
    assert len(each.makefile("rb").read(20000)) == 20000
print("open")
time.sleep(600)""",
    )
    assert box.stdout.readline() == "open\n"
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{box.pid}/status").read_text())[1])
    yield "The supervisor's peak memory with 500 open connections", f"{peak * 1024 / 1e6:.1f} MB", "", ""
