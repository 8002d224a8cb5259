"""A mistake in a table of ours stops the verb, and names the key that was meant."""

import json
import re
import tomllib

import jsonschema
import pytest

from support.world import ABX

MISTAKES = {
    "providers.anthropic.base_url = 'https://a.example'": "providers.anthropic.url",
    "providers.openai.baseURL = 'https://a.example'": "providers.openai.url",
    "providers.openai.api_key = 'A'": "providers.openai.key_from",
    "providers.antropic.url = 'https://a.example'": "providers.anthropic",
    "providers.OpenAI.url = 'https://a.example'": "providers.openai",
    "providers.gemini.url = 'https://a.example'": "providers.google",
    "agents.cluade.base_url = 'https://a.example'": "agents.claude",
    "mesh.approver = []": "mesh.approvers",
    "observability.metric = true": "observability.metrics",
    "payments.consumers.enabled = false": "payments.consumer",
    "security.exceptions.desktop.device = []": "security.exceptions.desktop.devices",
    "networking.host_name = 'a'": "networking.hostname",
    "desktop.enable = true": "desktop.enabled",
    "gpu.backnd = 'none'": "gpu.backend",
    "skills.meida.ffmpeg = true": "skills.media",
    "integrations.comfyui_external.uri = ''": "integrations.comfyui_external.url",
    "sovereign_mesh.relay.allowed_pubkey = []": "sovereign_mesh.relay.allowed_pubkeys",
}
ARGUMENTS = {
    "run": ["custom", "--task", "t", "--command", "true"],
    "exec": ["true"],
    "secret": ["list"],
    "login": ["codex"],
}


@pytest.mark.parametrize("text", MISTAKES)
def test_the_error_names_the_nearest_key(world, text):
    world.write({"agentbox.toml": text})
    assert f"did you mean {MISTAKES[text]}?" in world.abx("check", status=1).stderr


def test_the_ecosystems_keys_and_names_of_ones_own_load(world):
    text = """
        providers.anthropic.enabled = true
        providers.gemini.env_var = 'GOOGLE_API_KEY'
        providers.openai2.url = 'https://a.example'
        providers.claude = {url = 'https://a.example', key_from = []}
        mesh.max_hops = 2
        skills.ontology.anything = 1
        voice.anything = 1"""
    world.write({"agentbox.toml": text})
    assert world.abx("check").stderr.count("has no effect here") == 5
    schema = jsonschema.Draft7Validator(json.loads(world.abx("check", "--schema").stdout))
    assert schema.is_valid(tomllib.loads(text))
    assert not schema.is_valid({"providers": {"anthropic": {"base_url": ""}}})


@pytest.mark.parametrize("place", ["project/agentbox.toml", ".config/agentbox/agentbox.toml"])
def test_every_verb_stops_but_those_that_mend_it(world, place):
    world.write({place: "providers.anthropic.base_url = 'https://a.example'"}, under=world.home)
    verbs = set(re.findall(r"^  ([a-z-]+)  ", world.abx("--help").stdout, re.MULTILINE))
    assert verbs > {"run", "apply", "memory", "mesh", "verify-chain"}
    for verb in sorted(
        verbs - {"check", "doctor", "setup", "trust", "work", "cancel", "help", "verify-range", "receipts"}
    ):
        argv = ARGUMENTS.get(verb, [])
        while missing := re.match(r"abx: (\S+) is missing", (done := world.abx(verb, *argv, status=None)).stderr):
            argv = [*argv, *re.findall("--.*", missing[1]), "a"]
        assert done.returncode == 125 and "did you mean providers.anthropic.url?" in done.stderr, (verb, done.stderr)
    assert not (world.state / "runs").exists()


def test_a_run_can_still_be_stopped(world):
    run = world.spawn(ABX, "run", "custom", "--task", "t", "--command", "echo begun; sleep 600")
    assert any("begun" in line for line in run.stderr)
    world.write({"agentbox.toml": "mesh.approver = []"})
    assert "mesh.approvers" in world.abx("cancel").stderr and run.wait(60) != 0
    assert world.json("list", "--manifest", "/dev/null")[0]["status"] == "cancelled"
