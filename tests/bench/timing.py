import json
import statistics
import subprocess
import time

from support.world import BUILD


def seconds(world, *argv, env=None):
    began = time.perf_counter()
    subprocess.run(
        [str(word) for word in argv],
        cwd=world.repo,
        env=world.env | (env or {}),
        check=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    return time.perf_counter() - began


def medians(rounds, *measures):
    """Takes the measures in turn, so that a change in the machine's speed meets them all."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def native(world, pattern):
    """Nanoseconds for each of the C++ benchmarks that match."""
    report = world.call(
        BUILD / "bin/benchmarks", f"--benchmark_filter={pattern}", "--benchmark_format=json", timeout=900
    ).stdout
    return [each["real_time"] for each in json.loads(report)["benchmarks"] if each["run_type"] == "iteration"]
