"""The real agents, as ./bootstrap installs them."""

import json

import pytest

from support.world import BUILD, SOURCE, fake_secret

PROGRAMS = BUILD / "interop/node_modules/.bin"
PINNED = json.loads((SOURCE / "tests/interop/package.json").read_text())["dependencies"]
AGENTS = {
    "codex": ("@openai/codex", "OPENAI_API_KEY", "api.openai.com"),
    "claude": ("@anthropic-ai/claude-code", "ANTHROPIC_API_KEY", "api.anthropic.com"),
    "opencode": ("opencode-ai", "OPENAI_API_KEY", "api.openai.com"),
    "gemini": ("@google/gemini-cli", "GEMINI_API_KEY", "generativelanguage.googleapis.com"),
}
# Without a model, Gemini CLI first asks a router, whose questions the mock does not know.
MODELS = {"gemini": "gemini-2.5-pro"}
ALL = ",".join(f"{name}:{MODELS[name]}" if name in MODELS else name for name in AGENTS)
EDIT = "echo 'Edited in a box.' >> README.md && git commit -qam edit && echo new > added.txt"
DUMP = "(env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find ~ /tmp /run /etc -xdev -type f -exec cat {} +) 2>&1"
CHECK = "grep -q 'in a box.$' README.md && test -e added.txt"


@pytest.fixture
def installed(world):
    assert all((PROGRAMS / name).exists() for name in AGENTS), "./bootstrap test --all installs the agents"
    world.env |= {key: fake_secret() for _, key, _ in AGENTS.values()} | {"PATH": f"{PROGRAMS}:{world.env['PATH']}"}
    world.strict_model = True


def run(world, agent, *argv, **options):
    model = ["--model", MODELS[agent]] if agent in MODELS else []
    return world.json("run", agent, "--task", "Edit the README", *model, *argv, **options)


def verify(world, result):
    receipt = world.abx("export", result["id"]).stdout
    signer = ["--signer", world.json("id")["did"], "--state", world.root / "empty"]
    assert world.json("verify-receipt", "-", *signer, stdin=receipt)["verdict"] == "trusted"
    assert not (world.root / "empty").exists()
