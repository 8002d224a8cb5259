"""A real agent against a real model server."""

import re
import urllib.request

from support.servers import free_port
from support.world import wait_until
from toolchains.projects import TOOLS


def read(url):
    try:
        return urllib.request.urlopen(url).read().decode()
    except OSError:
        return ""


def test_opencode_with_llama_cpp(world):
    """The model is too small to work, but it answers, and the server's own count of tokens is ours."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    log = open(world.root / "server.log", "w")
    flags = f"--port {port} --ctx-size 32768 --parallel 1 --temp 0 --n-predict 16 --metrics --no-warmup"
    world.spawn(
        TOOLS / "llama/bin/llama-server", "--model", TOOLS / "model/small.gguf", *flags.split(), stdout=log, stderr=log
    )
    wait_until(lambda: "ok" in read(f"{url}/health"))
    world.env["PATH"] = f"{TOOLS}/by-npm/bin:{world.env['PATH']}"
    world.manifest(f"providers.local.url = '{url}/v1'")
    result = world.json(
        "run", "opencode", "--task", "Say hello.", "--provider", "local", "--model", "small", timeout=900
    )
    assert world.events("agent.message")[0]["data"]["text"].strip()
    metrics = dict(re.findall(r"(?m)^llamacpp:(\w+) (\d+)$", read(f"{url}/metrics")))
    usage = result["usage"]
    assert (usage["input"] - usage["cached"], usage["output"]) == (
        int(metrics["prompt_tokens_total"]),
        int(metrics["tokens_predicted_total"]),
    )
    assert result["usage_source"] == "observed" and usage["output"] > 0
