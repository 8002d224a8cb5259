"""init, check, trust and allow."""

import json
import tomllib

import jsonschema
import pytest

from support.terminal import Terminal
from support.world import ABX, SOURCE, VECTORS, needs_vectors

ASKS = "[egress]\nallow = ['a.test'] # The docs.\n"
REACHES = "getent hosts a.test"


def test_init_finds_the_tests_and_needs_no_further_step(world):
    world.commit({"Makefile": "test:\n\ttest -e fixed\n"})
    assert "make test" in world.abx("init").stdout
    assert world.run("touch fixed")["status"] == "passed"
    assert "exists already" in world.abx("init", status=125).stderr


def test_a_cloned_manifest_grants_nothing_until_it_is_trusted(world):
    world.write({"agentbox.toml": ASKS})
    digest = world.json("check")["digest"]
    assert not world.state.exists()
    refusal = world.box(REACHES, status=125).stderr
    assert "a.test" in refusal and digest in refusal
    world.box(REACHES, "--trust", "0" * 64, status=125)
    world.box(REACHES, "--trust", digest)
    world.box(REACHES, status=125)
    world.abx("trust")
    world.write({"agentbox.toml": ASKS + "[verify]\ncommands = ['true']\n"})
    world.box(REACHES)
    world.call("cp", "-r", world.repo, world.home / "copy")
    world.box(REACHES, cwd=world.home / "copy", status=125)
    world.write({"agentbox.toml": ASKS + "forward = [22]\n"})
    world.box(REACHES, status=125)


def test_the_users_own_files_are_the_users_word(world):
    world.write({"outside.toml": ASKS}, under=world.root)
    world.box(REACHES, "--manifest", world.root / "outside.toml")
    world.box(REACHES, status=2)
    world.write({".config/agentbox/agentbox.toml": ASKS}, under=world.home)
    world.box(REACHES)


@pytest.mark.parametrize("answer, status", [("y", 0), ("", 125)])
def test_on_a_terminal_trust_is_a_question(world, answer, status):
    world.write({"agentbox.toml": ASKS})
    terminal = Terminal(world, ABX, "exec", "--", "true")
    terminal.expect("[y/N]")
    assert "a.test" in terminal.screen
    terminal.type(answer + "\n")
    assert terminal.finish() == status


def test_allow_consents_only_to_what_it_writes(world):
    world.abx("allow", "A.test")
    world.box(REACHES)
    world.write({"agentbox.toml": ASKS})
    world.abx("allow", "b.test", "*.c.test")
    assert (world.repo / "agentbox.toml").read_text() == ASKS.replace("']", '\', "b.test", "*.c.test"]')
    world.box("getent hosts x.c.test")
    world.write({"agentbox.toml": ASKS + "forward = [22]\n"})
    world.abx("allow", "b.test")
    world.box("true", status=125)


@pytest.mark.parametrize("trusted", [True, False])
def test_init_keeps_the_hosts_that_allow_wrote_before_it(world, trusted):
    world.commit({"Makefile": "test:\n\ttrue\n"})
    world.abx("allow", "a.test", "b.test")
    if not trusted:
        world.abx("trust", "--revoke")
    assert "make test" in world.abx("init").stdout
    world.box(REACHES, status=0 if trusted else 125)
    assert "exists already" in world.abx("init", status=125).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_from_another_editor_means_the_same(world, encoding):
    world.write({"agentbox.toml": ASKS})
    plain = world.json("check")
    world.write({"agentbox.toml": ASKS.replace("\n", "\r\n").encode(encoding)})
    assert world.json("check") == plain


def test_the_example_manifests_are_valid_and_fit_the_schema(world):
    schema = json.loads(world.abx("check", "--schema").stdout)
    examples = list((SOURCE / "examples/manifests").glob("*.toml"))
    assert examples
    for example in examples:
        assert world.json("check", example)["findings"] == []
        jsonschema.validate(tomllib.loads(example.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"egress": {"alow": []}}, schema)


@needs_vectors
@pytest.mark.parametrize("name", ["full", "minimal", "shipped", "standalone"])
def test_the_ecosystems_manifests_pass_with_warnings(world, name):
    assert "has no effect here" in world.abx("check", "--manifest", VECTORS / f"agentbox/manifests/{name}.toml").stderr
