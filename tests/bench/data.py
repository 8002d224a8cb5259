import json
import os
import random
import re
import subprocess
import sysconfig
import uuid
from pathlib import Path

from bench.timing import medians, native, seconds
from support.world import ABX, BUILD

MB = 10**6


def source_text(size):
    """Half system headers, half Python's standard library."""
    halves = []
    for files in (Path("/usr/include").rglob("*.h"), Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        halves.append(b"".join(path.read_bytes() for path in sorted(files) if path.is_file())[: size // 2])
    return b"".join(halves)


def json_logs(size):
    chance, lines = random.Random(1), []
    for n in range(size // 250):
        lines.append(
            json.dumps(
                {
                    "ts": f"2026-01-01T00:{n // 60 % 60:02}:{n % 60:02}.{n % 1000:03}Z",
                    "level": chance.choice(["info", "warn"]),
                    "request_id": str(uuid.UUID(int=chance.getrandbits(128))),
                    "path": f"/v1/orders/{chance.randrange(10**6)}",
                    "status": 200,
                    "input_tokens": chance.randrange(9999),
                    "client": f"10.0.{n % 256}.7",
                    "message": "served from the cache" if n % 100 else "mail to jo@example.org bounced",
                }
            )
        )
    return "\n".join(lines).encode()


def redact(world):
    world.write({".secretlintrc.json": json.dumps({"rules": [{"id": "@secretlint/secretlint-rule-preset-recommend"}]})})
    (world.repo / "node_modules").symlink_to(BUILD / "bench/node_modules")
    for name, text in (("source text", source_text(20 * MB)), ("JSON logs", json_logs(20 * MB))):
        world.write({"input.txt": text})
        peer = ["sh", "-c", "node_modules/.bin/secretlint input.txt; test $? -le 1"]
        [ours], [theirs] = medians(15, lambda: seconds(world, ABX, "redact", "input.txt")), medians(
            3, lambda: seconds(world, *peer)
        )
        rates = [len(text) / MB / time for time in (ours, theirs)]
        yield (
            f"`abx redact` on {len(text) / MB:.0f} MB of {name}",
            f"{rates[0]:.0f} MB/s",
            f"secretlint 13: {rates[1]:.1f} MB/s",
            f"{theirs / ours:.0f} times its rate",
        )
    world.write({"input.txt": "one line\n"})
    ours, bare = medians(
        300, lambda: seconds(world, ABX, "redact", "input.txt"), lambda: seconds(world, ABX, "--version")
    )
    yield (
        "`abx redact` on one line",
        f"{ours * 1000:.1f} ms",
        f"`abx --version`: {bare * 1000:.1f} ms",
        f"{ours / bare:.2f} times its time",
    )


def hostile(world):
    """Near misses from wall to wall, each as one line: the slowest, and how its time grows."""

    def measure(unit, size):
        world.write({"input.txt": unit.encode() * (size // len(unit))})
        report = subprocess.run(
            ["/usr/bin/time", "-f", "%e %M", ABX, "redact", world.repo / "input.txt"],
            env=world.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
        ).stderr
        return list(map(float, re.findall(r"[\d.]+", report)))

    units = [
        "a",
        "ghp_",
        "token=",
        'password="',
        "eyJa.",
        "4111 ",
        "a@b.c",
        "://a:b@",
        "+1 2",
        "\x1b[0m",
        "x\0",
        "mysql -p ",
        "sk-aaaaaaaa",
    ]
    small = {unit: measure(unit, 5 * MB) for unit in units}
    worst = max(units, key=small.get)
    rows = {unit: measure(unit, 100 * MB) for unit in dict.fromkeys([worst, "a"])}
    peak = max(row[1] for row in [*rows.values(), *small.values()]) * 1024 / MB
    yield (
        f"The slowest of {len(units)} lines of near misses (`{worst}`), 100 MB long",
        f"{rows[worst][0]:.1f} s; at most {peak:.0f} MB",
        f"5 MB long: {small[worst][0]:.2f} s",
        f"{rows[worst][0] / small[worst][0]:.0f} times for 20 times",
    )


def journal(world):
    ours, raw = medians(3, lambda: native(world, "QueuedAppends")[0], lambda: native(world, "RawLmdb")[0])
    yield (
        "Queue 300-byte events: redacted, chained, signed, synced",
        f"{1e9 / ours:,.0f}/s",
        f"LMDB, 4,096 a commit: {1e9 / raw:,.0f}/s",
        f"{raw / ours:.0%} of it",
    )
    [every] = native(world, "VerifyEvents")
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cpus)])
    one, bare = native(world, "VerifyEvents|HashEvents")
    os.sched_setaffinity(0, cpus)
    yield (
        "Verify events on one core",
        f"{1e9 / one:,.0f}/s",
        f"SHA-256 of the same: {1e9 / bare:,.0f}/s",
        f"{bare / one:.0%} of it",
    )
    yield (f"The same on {len(cpus)} cores", f"{1e9 / every:,.0f}/s", "", f"{one / every:.1f} times one core")


def scale(world):
    times = native(world, "OpenAppendProve")
    for when, small, large in zip(("the first time", "again, from memory"), times[:2], times[2:]):
        yield (
            f"Open, append and make two proofs, with ten million events, {when}",
            f"{large / 1e6:.2f} ms",
            f"with one million: {small / 1e6:.2f} ms",
            f"{large / small:.2f} times",
        )
