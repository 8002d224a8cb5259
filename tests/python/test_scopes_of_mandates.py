"""What a mandate reaches, in a host and on the daemon."""

import base64
import hashlib
import json
import os
import time

import pytest

import agentbox
from support.daemon import Daemon
from support.host_adapters import DictBeads
from support.slot_servers import serve_beads

ALL = [f"{slot}:{verb}" for slot in ("memory", "pods", "beads", "events", "orchestrator") for verb in ("read", "write")]


@pytest.fixture
def other(world):
    world.git("clone", "-q", world.repo, world.home / "other")
    return agentbox.open(world.home / "other")


def fill(slots, word):
    return [
        slots.memory.store(word, word)["urn"],
        slots.pods.write(f"/{word}", word).urn,
        slots.beads.create(word)["id"],
        slots.events.dispatch("agent_action", {"word": word})["urn"],
    ]


def signed(key, mandate, method, url):
    tags = [["u", url], ["method", method], ["nonce", os.urandom(8).hex()]]
    event = {"pubkey": key.public_key.hex, "created_at": int(time.time()), "kind": 27235, "tags": tags, "content": ""}
    digest = hashlib.sha256(json.dumps([0, *event.values()], separators=(",", ":")).encode()).digest()
    event |= {"id": digest.hex(), "sig": key.sign(digest).hex()}
    token, shown = (base64.b64encode(json.dumps(each).encode()).decode() for each in (event, mandate.document))
    return {"Authorization": f"Nostr {token}", "Agentbox_Mandate": shown}


def test_a_mandate_reaches_only_its_projects_records(other):
    runtime, key = agentbox.open(), agentbox.Identity.generate()
    ours, theirs, shared = fill(runtime, "ours"), fill(other, "theirs"), fill(runtime.in_scope("shared"), "common")
    agents = [each.orchestrator.spawn(command="true") for each in (runtime, other)]
    slots = runtime.slots_for(agentbox.Actor(key, runtime.credentials.mandate(key.did, ALL)))
    assert all(map(slots.resolve, ours)) and all(map(runtime.resolve, shared))
    assert all(map(runtime.in_scope(other.project.root).resolve, theirs))
    assert other.project.scope != runtime.project.scope
    for urn in [*theirs, *shared, agents[1].id]:
        with pytest.raises(agentbox.NotFoundError):
            slots.resolve(urn)
    assert [event["payload"] for event in slots.events.read()] == [{"word": "ours"}]
    assert [each.id for each in slots.orchestrator.list()] == [agents[0].id]
    with pytest.raises(agentbox.NotFoundError):
        slots.orchestrator.terminate(agents[1])
    with pytest.raises(agentbox.RefusedError, match="only the owner"):
        slots.in_scope("shared")
    with runtime.runs.session() as session:
        assert runtime.slots_for(session.agent).memory.list() == ["ours"]
        with pytest.raises(agentbox.RefusedError, match="another project"):
            other.slots_for(session.agent).memory.list()


def test_the_daemon_serves_its_own_project(world, other):
    runtime, key = agentbox.open(), agentbox.Identity.generate()
    for slots, word in ((runtime, "ours"), (other, "theirs"), (runtime.in_scope("shared"), "common")):
        fill(slots, word)
    daemon, mandate = Daemon(world, api=""), runtime.credentials.mandate(key.did, ALL)

    def words(answer):
        return [word for word in ("ours", "theirs", "common") if word in answer.text]

    for path in ("/v1/memory", "/v1/beads", "/pods/"):
        assert words(daemon.own("GET", path)) == ["ours", "common"]
    for path in ("/v1/memory", "/v1/beads", "/pods/", "/v1/activities", "/v1/agent-events"):
        assert words(daemon.stranger("GET", path, **signed(key, mandate, "GET", daemon.url + path))) == ["ours"], path
    daemon.own("GET", f"/pods/.scopes/{other.project.scope}/theirs", status=404)
    daemon.own("PUT", "/pods/common", "changed", 204, Content_Type="text/plain")
    assert other.pods.read("/common").body == b"common"
    daemon.own("DELETE", "/pods/common", status=204)
    daemon.own("GET", "/pods/common", status=404)


def test_what_a_daemon_keeps_for_clients_is_not_its_own_agents(world, other):
    daemon = Daemon(world, api=f"keys = ['{other.identity.did}']")
    federation = {"mode": "client", "sign_requests": True, "pods_url": f"{daemon.url}/pods/", "beads_url": daemon.url}
    client = agentbox.open(other.project.root, manifest={"federation": federation})
    client.pods.write("/plan", "text")
    assert client.beads.list() == [] and [client.beads.create("theirs")] == client.beads.list()
    stored = f"/.scopes/{client.project.scope}/plan"
    assert daemon.own("GET", f"/pods{stored}").text == "text"
    with agentbox.open().toolbox() as tools:
        assert tools.call("bead_list")["beads"] == tools.call("pod_list", path="/")["paths"] == []
        with pytest.raises(agentbox.InvalidError, match="reserved"):
            tools.call("pod_read", path=stored)


def test_a_server_that_drops_tags_is_refused(world):
    class Forgetful(DictBeads):
        def create(self, bead):
            return super().create(bead | {"tags": {}})

    manifest = {"federation": {"mode": "client", "beads_url": serve_beads(world, Forgetful()).url}}
    with pytest.raises(agentbox.NotReadyError, match="slots.scope"):
        agentbox.open(manifest=manifest).beads.create("a")
    agentbox.open(manifest=manifest | {"slots": {"scope": "shared"}}).beads.create("a")


def test_a_skill_follows_its_project_into_a_worktree_and_no_further(world):
    skill = {"name": "double", "body_python": "def double(x):\n    return 2 * x", "embed_text": "Doubles a number"}
    world.git("worktree", "add", "-q", world.home / "linked")
    world.git("clone", "-q", world.repo, world.home / "other")
    manifest = {"tools": {"skills": True}}
    with agentbox.open(manifest=manifest).toolbox() as tools:
        urn = tools.call("skills.verify", **skill, assertions=["double(1) == 2"])["skill_urn"]
    for place, offered in (("linked", [urn]), ("other", [])):
        runtime = agentbox.open(world.home / place, manifest=manifest)
        assert runtime.runs.run("custom", task="Double a number", command="true").offered == offered
        with runtime.toolbox() as tools:
            assert len(tools.call("memory_list", namespace="code-harness-skills")["keys"]) == len(offered)
