"""The mock model, and scripted agents that call it."""

import json
import sys

from support.servers import make_certificate
from support.world import BUILD, SOURCE

PROVIDERS = ["api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com"]

# One call that the mock answers with 11 tokens in and 3 out.
ASK = """curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"model":"m"}' $OPENAI_BASE_URL/chat/completions"""


def start_model(world, *options, command="true"):
    program = [sys.executable, SOURCE / "tests/support/mock_model.py"]
    program += ["--sdks", BUILD / "sdks"] if world.strict_model else []
    model = world.spawn(*program, "--port", "0", "--command", command, "--log", world.root / "model.log", *options)
    return int(model.stdout.readline().split()[1])


def pose_as_providers(world, *options, command="true", names=PROVIDERS):
    """The providers' own names lead to the mock, over TLS; an agent is told nothing special."""
    certificate = make_certificate(world, *names)
    port = start_model(world, "--tls", *certificate, *options, command=command)
    pins = "".join(f"egress.hosts.'{name}' = '127.0.0.1:{port}'\n" for name in names)
    world.write({".config/agentbox/agentbox.toml": pins}, under=world.home)
    world.env["SSL_CERT_FILE"] = str(world.root / "ca.pem")


def requests(world):
    log = world.root / "model.log"
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def served(entries):
    usage = [entry["usage"] for entry in entries if "usage" in entry]
    return {
        "input": sum(each["fresh"] + each["cached"] for each in usage),
        "cached": sum(each["cached"] for each in usage),
        "output": sum(each["text"] + each["reasoning"] for each in usage),
    }


def counted(*results):
    return {name: sum(result["usage"][name] or 0 for result in results) for name in ("input", "cached", "output")}
