"""The real Codex and Claude Code, in a real box. Only the model is a mock."""

import json
import sys

import pytest

from support.servers import make_certificate
from support.world import BUILD, SOURCE, fake_secret

PROGRAMS = BUILD / "interop/node_modules/.bin"
PINNED = json.loads((SOURCE / "tests/interop/package.json").read_text())["dependencies"]
AGENTS = {
    "codex": {"key": "OPENAI_API_KEY", "host": "api.openai.com", "version": PINNED["@openai/codex"], "path": "/v1"},
    "claude": {
        "key": "ANTHROPIC_API_KEY",
        "host": "api.anthropic.com",
        "version": PINNED["@anthropic-ai/claude-code"],
        "path": "",
    },
}
EDIT = "echo 'Edited in a box.' >> README.md && git commit -qam edit && echo new > added.txt && env"


def start_model(world, *options):
    model = world.spawn(
        sys.executable,
        SOURCE / "tests/support/mock_model.py",
        "--port",
        "0",
        "--command",
        EDIT,
        "--log",
        world.root / "model.log",
        *options,
    )
    return int(model.stdout.readline().split()[1])


def served(world):
    return [entry for entry in map(json.loads, (world.root / "model.log").read_text().splitlines()) if "usage" in entry]


@pytest.fixture(params=AGENTS)
def agent(request, world):
    assert (PROGRAMS / request.param).exists(), "./bootstrap test --all installs the agents"
    facts = AGENTS[request.param] | {"name": request.param, "secret": fake_secret()}
    world.env |= {"PATH": f"{PROGRAMS}:{world.env['PATH']}", facts["key"]: facts["secret"]}
    return facts


def test_the_main_job(world, agent):
    """The provider's own name leads to the mock, over TLS; the agent is told nothing special."""
    port = start_model(world, "--tls", *make_certificate(world, agent["host"]))
    world.write(
        {".config/agentbox/agentbox.toml": f"egress.hosts.'{agent['host']}' = '127.0.0.1:{port}'"}, under=world.home
    )
    world.env |= dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(world.root / "ca.pem"))
    world.git("config", "--global", "safe.directory", "*")
    world.git("clone", "-q", SOURCE, world.home / "clone")
    world.repo = world.home / "clone"

    result = world.json(
        "run",
        agent["name"],
        "--task",
        "Edit the README",
        "--verify",
        "grep -q 'in a box.$' README.md && test -e added.txt",
    )
    assert result["status"] == "passed" and result["checks"][0]["passed"]
    assert agent["version"] in result["agent_version"]
    assert [host["host"] for host in result["hosts"]["allowed"]] == [agent["host"]]
    assert result["hosts"]["denied"] == []
    assert any("git commit" in event["data"]["command"] for event in world.events("exec"))
    assert any("README.md" in event["data"]["text"] for event in world.events("agent.command"))

    usage = [entry["usage"] for entry in served(world)]
    assert len(usage) == 2 and all(entry["auth_headers"] for entry in served(world))
    assert result["usage"]["input"] == sum(each["fresh"] + each["cached"] for each in usage)
    assert result["usage"]["cached"] == sum(each["cached"] for each in usage)
    assert result["usage"]["output"] == sum(each["text"] + each["reasoning"] for each in usage)

    world.abx("apply", "last")
    assert world.git("status", "--porcelain") == " M README.md\n?? added.txt\n"
    world.abx("export", "last", "-o", world.root / "receipt.json")
    verdict = world.json(
        "verify-receipt",
        world.root / "receipt.json",
        "--signer",
        world.json("id")["did"],
        "--state",
        world.root / "empty",
    )
    assert verdict["verdict"] == "trusted" and not (world.root / "empty").exists()
    assert agent["secret"].encode() not in world.stored_bytes()


def test_another_endpoint_and_model(world, agent):
    world.manifest(
        f"egress.hosts.'models.lab' = '127.0.0.1:{start_model(world)}'\n"
        f"agents.{agent['name']}.base_url = 'http://models.lab{agent['path']}'\n"
    )
    done = world.abx("run", agent["name"], "--task", "Edit", "--model", "local-model")
    assert "unchecked" in done.stdout and "Done." in done.stderr
    assert {entry["model"] for entry in served(world)} == {"local-model"}


def test_a_rejected_key_is_a_failed_run_that_says_why(world, agent):
    world.manifest(
        f"egress.hosts.'models.lab' = '127.0.0.1:{start_model(world, '--fail', '401')}'\n"
        f"agents.{agent['name']}.base_url = 'http://models.lab{agent['path']}'\n"
    )
    result = world.json("run", agent["name"], "--task", "Edit", "--env", "CLAUDE_CODE_MAX_RETRIES=0", status=1)
    assert result["status"] == "failed" and "Invalid API key" in result["outcome"]
