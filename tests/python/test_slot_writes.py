"""What every write goes through, whatever the adapter."""

import datetime
import hashlib
import json
import os
import signal
import sys
import time

import agentbox
import pytest

from support.host_adapters import DictMemory
from support.servers import free_port
from support.slot_servers import serve_embeddings, serve_json, serve_sink
from support.world import fake_secret, wait_until


def activities(world):
    journal = agentbox.Journal(world.state / "journal", agentbox.State().identity())
    return [event.data for event in journal.events("main") if event.kind == "activity"]


def test_every_write_is_an_activity_that_names_its_agent(world):
    with agentbox.open() as runtime:
        memory = runtime.memory.store("a", f"x {fake_secret('ghp_')}")
        runtime.pods.write("/a", "x")
        runtime.beads.close(runtime.beads.create("x"))
        runtime.events.dispatch("x")
        with pytest.raises(agentbox.NotFoundError):
            runtime.pods.delete("/missing")
        records = [runtime.resolve(each["@id"]) for each in activities(world)]
        assert [(each["slot"], each["operation"], each["redacted"], each["result"]) for each in records] == [
            ("memory", "store", True, "stored"),
            ("pods", "write", False, "stored"),
            ("beads", "create", False, "stored"),
            ("beads", "close", False, "stored"),
            ("events", "dispatch", False, "stored"),
            ("pods", "delete", False, "failed"),
        ]
        assert {each["prov:wasAssociatedWith"]["@id"] for each in records} == {runtime.identity.did}
        assert records[0]["prov:generated"][0]["@id"] == memory["urn"]
        place = f"HEAD:.prov/.scopes/{runtime.project.scope}/a"
        sidecar = json.loads(world.git("-C", world.state / "pods", "show", place))
        assert sidecar["@id"] == records[1]["@id"]
        world.git("-C", world.state / "pods", "fsck", "--strict")


def test_a_crash_just_after_storing_leaves_a_record(world):
    script = """
import agentbox, os
class Dies:
    def store(self, records):
        open("stored", "w").write(records[0]["urn"])
        os.kill(os.getpid(), 9)
agentbox.open(adapters={"memory": Dies()}).memory.store("a", "b")"""
    world.call(sys.executable, "-c", script, status=-signal.SIGKILL)
    [activity] = activities(world)
    assert activity["prov:generated"][0]["@id"] == (world.repo / "stored").read_text()
    assert agentbox.open().resolve(activity["@id"])["result"] == "unknown"


def test_writers_that_are_killed_leave_nothing_unrecorded_or_stuck(world):
    script = """
import agentbox, itertools, os
runtime = agentbox.open()
for n in itertools.count():
    runtime.memory.store(f"k{os.getpid()}-{n}", "v")
    runtime.pods.write(f"/k{os.getpid()}-{n}", "v")
    print(flush=True)"""
    for round in range(12):
        writer = world.spawn(sys.executable, "-c", script)
        assert writer.stdout.readline(), writer.stderr.read()
        time.sleep(round * 0.003)
        writer.kill()
    runtime = agentbox.open()
    generated = [each["prov:generated"][0] for each in activities(world)]
    assert {runtime.memory.get(key)["urn"] for key in runtime.memory.list()} <= {each["@id"] for each in generated}
    assert set(runtime.pods.list()) <= {each.get("path") for each in generated}
    assert len(runtime.pods.list()) >= 12


def test_policies(world):
    secret, down = fake_secret("ghp_"), {"enabled": True, "port": free_port()}
    with agentbox.open(manifest={"privacy_filter": down}) as runtime:
        for strict in (lambda: runtime.memory.store("a", "b"), lambda: runtime.pods.write("/a", "b")):
            with pytest.raises(agentbox.UnavailableError, match="nothing is written"):
                strict()
        assert runtime.beads.create(secret)["title"] == "[SECRET]"
    [activity] = activities(world)
    assert "privacy filter" in activity["degraded"]
    with agentbox.open(manifest={"privacy_filter": down | {"policy": {"memory": "off"}}}) as runtime:
        assert runtime.memory.store(secret, secret)["value"] == secret == runtime.memory.get(secret)["value"]
    assert secret.encode() not in (world.state / "journal/data.mdb").read_bytes()


def test_the_second_stage_and_stored_secrets_cover_the_slots(world):
    def classify(_method, _path, body):
        at = body["text"].find("Ada")
        return 200, {"spans": [{"entity_group": "private_person", "start": at, "end": at + 3}][: at >= 0]}

    agentbox.State().set_secret("DEPLOY", "plain words only")
    runtime = agentbox.open(manifest={"privacy_filter": {"enabled": True, "port": serve_json(world, classify).port}})
    assert runtime.memory.store("a", ["Ada knows plain words only"])["value"] == ["[PRIVATE_PERSON] knows [SECRET]"]
    with pytest.raises(agentbox.RefusedError):
        runtime.pods.write("/Ada", "x")


def test_a_slot_that_is_off_says_so():
    slots = ["memory", "pods", "beads", "events", "orchestrator"]
    runtime = agentbox.open(manifest={"adapters": dict.fromkeys(slots, "off")})
    calls = [
        runtime.memory.list,
        runtime.pods.list,
        runtime.beads.ready,
        runtime.events.flush,
        runtime.orchestrator.list,
    ]
    for slot, call in zip(slots, calls):
        with pytest.raises(agentbox.NotReadyError, match=f"the {slot} slot is off"):
            call()


def test_an_adapter_that_raises_is_an_error_on_the_record(world):
    adapter = DictMemory()
    adapter.store = lambda _: 1 / 0
    with agentbox.open(adapters={"memory": adapter}) as runtime:
        with pytest.raises(agentbox.Error, match="ZeroDivisionError"):
            runtime.memory.store("a", "b")
        assert runtime.resolve(activities(world)[0]["@id"])["result"] == "failed"


def test_each_run_has_its_own_key_and_a_narrow_mandate(world):
    runtime = agentbox.open()
    with runtime.runs.session(secrets={"TOKEN": "only for this run"}) as session, runtime.runs.session() as other:
        key, slots = session.agent.identity, runtime.slots_for(session.agent)
        assert len({key.did, other.agent.identity.did, runtime.identity.did}) == 3
        assert slots.memory.store("a", "it is only for this run")["value"] == "it is [SECRET]"
        slots.pods.write(f"/agents/{key.public_key.hex}/note", "x")
        bead = slots.beads.create("x")
        for beyond in (
            lambda: slots.pods.write(f"/agents/{other.agent.identity.public_key.hex}/note", "x"),
            lambda: slots.pods.write(f"/agents/{key.public_key.hex}/.acl", "x"),
            lambda: slots.orchestrator.spawn(command="true"),
            lambda: slots.beads.claim(bead, "someone"),
            lambda: slots.credentials.mandate(key.did, ["pods:write"]),
            lambda: runtime.slots_for(agentbox.Actor(other.agent.identity, session.agent.mandate)).memory.list(),
        ):
            with pytest.raises(agentbox.RefusedError):
                beyond()
    with pytest.raises(agentbox.RefusedError, match="ended with run"):
        slots.memory.list()

    receipt = json.loads(runtime.runs.export(session))
    assert agentbox.verify_receipt(json.dumps(receipt)).run.agent_did == key.did
    [mandate] = [event["data"] for event in receipt["events"] if event["kind"] == "credential"]
    assert agentbox.Credential(mandate).signer == runtime.identity.did
    done = [event["data"] for event in receipt["events"] if event["kind"] == "activity"]
    assert [each["slot"] for each in done] == ["memory", "pods", "beads"]
    signature, _ = done[0].pop("signature"), done[0].pop("@id")
    assert done[0]["prov:wasAssociatedWith"] == {"@id": key.did, "prov:actedOnBehalfOf": {"@id": runtime.identity.did}}
    assert key.public_key.verify(
        hashlib.sha256(agentbox.canonical_json(done[0]).encode()).digest(), bytes.fromhex(signature)
    )
    assert key.reveal_secret().encode() not in world.stored_bytes()


def test_a_mandate_holds_until_it_expires_or_is_revoked(world):
    runtime, key = agentbox.open(), agentbox.Identity.generate()

    def slots(mandate):
        return runtime.slots_for(agentbox.Actor(key, mandate))

    mandate = runtime.credentials.mandate(key.did, ["memory:write:notes"])
    slots(mandate).memory.store("a", "b", namespace="notes")
    for namespace in ("default", "notes2"):
        with pytest.raises(agentbox.RefusedError, match="does not cover"):
            slots(mandate).memory.store("a", "b", namespace=namespace)
    runtime.credentials.revoke(mandate)
    brief = runtime.credentials.mandate(key.did, "memory:write", valid_for=datetime.timedelta(milliseconds=1))
    foreign = agentbox.open(state=world.root / "other").credentials.mandate(key.did, "memory:write")
    no_mandate = runtime.credentials.issue({"id": key.did, "actions": ["memory:write"]})
    for refused, why in (
        (mandate, "revoked"),
        (brief, "expired"),
        (foreign, "not the owner"),
        (no_mandate, "no mandate"),
    ):
        with pytest.raises(agentbox.RefusedError, match=why):
            slots(refused).memory.store("a", "b", namespace="notes")
    with pytest.raises(agentbox.RefusedError, match="cannot be redacted"):
        runtime.credentials.issue({"note": fake_secret("ghp_")})
    assert runtime.resolve(mandate.id) == mandate.document


def test_embeddings_come_from_redacted_text(world, monkeypatch):
    server, key, secret = serve_embeddings(world), fake_secret(), fake_secret("ghp_")
    monkeypatch.setenv("MODEL_KEY", key)
    memory = agentbox.open(
        manifest={"embeddings": {"url": f"{server.url}/v1", "model": "m", "key_from": "MODEL_KEY"}}
    ).memory
    memory.store_all(
        [{"key": f"k{n}", "value": f"the engine {secret}"} for n in range(70)] + [{"key": "pet", "value": "a kitten"}]
    )
    assert memory.search(f"feline {secret}", by="vector")[0]["key"] == "pet"
    assert memory.search("feline", by="text") == []
    assert {request["headers"]["Authorization"] for request in server.seen} == {f"Bearer {key}"}
    assert secret not in json.dumps(server.seen)
    server.shutdown()
    server.server_close()
    with pytest.raises(agentbox.UnavailableError, match="cannot reach"):
        memory.store("lost", "x")
    assert memory.get("lost") is None


def test_a_sink_that_is_down_loses_nothing(world):
    """AGENTBOX_OUTAGE=60 makes it a minute."""
    port = free_port()
    manifest = {"federation": {"mode": "client", "events_url": f"http://127.0.0.1:{port}/"}}
    with agentbox.open(manifest=manifest) as earlier:
        sent = [earlier.events.dispatch("before")]
        with pytest.raises(agentbox.UnavailableError, match="cannot reach"):
            earlier.events.flush(0.3)
    agentbox.open().events.dispatch("of a project that has no sink")
    runtime, other = agentbox.open(manifest=manifest), agentbox.open(manifest=manifest)
    ends = time.monotonic() + float(os.environ.get("AGENTBOX_OUTAGE", 2))
    while time.monotonic() < ends:
        sent += [each.events.dispatch("during") for each in (runtime, other)]
        time.sleep(0.1)
    sink = serve_sink(world, port)
    wait_until(lambda: len(sink.received) >= len(sent))
    assert sink.received == sent

    sink.down, before = True, len(sink.seen)
    sent.append(runtime.events.dispatch("refused at first"))
    wait_until(lambda: len(sink.seen) >= before + 3)
    sink.down = False
    runtime.events.flush()
    assert sink.received == sent


def test_a_python_sink_gets_its_events_before_the_interpreter_goes(world):
    script = """
import agentbox
class Sink:
    def deliver(self, record): print(record["kind"])
runtime = agentbox.open(adapters={"events": Sink()})
runtime.events.dispatch("last words")"""
    assert world.call(sys.executable, "-c", script).stdout == "last words\n"
