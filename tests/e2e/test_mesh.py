"""The mesh between our own machines."""

import json
import os
import shutil
import signal
import sys

from support.cards import agent, call
from support.mesh import Machine
from support.slot_servers import serve_json
from support.world import SOURCE, fake_secret, wait_until


def test_it_is_off_until_the_manifest_turns_it_on(world):
    for verb in (["mesh", "publish", "hello"], ["anchor"], ["anchor", "--trail", "mark"]):
        assert "is off" in world.abx(*verb, status=125).stderr
    world.write({"agentbox.toml": "mesh.peer_relays = ['ws://127.0.0.1:1']"})
    assert "trust" in world.abx("mesh", "sync", status=125).stderr


def test_three_islands_converge_after_a_partition_and_a_kill(world, tmp_path_factory):
    machines, sea = [Machine(world, name) for name in "abc"], tmp_path_factory.mktemp("sea")
    islands = []
    for machine in machines:
        others = [each for each in machines if each is not machine]
        keys = [each.did for each in others]
        machine.configure(relay__enabled=True, relay__allowed_pubkeys=keys, peer_relays=[each.relay for each in others])
        island = [sys.executable, SOURCE / "tests/support/island.py", sea, machine.port]
        ports = ",".join(str(each.port) for each in others)
        islands.append(world.spawn("unshare", "--map-root-user", "--net", *island, ports, *machine.daemon()))
    said = set()

    def speak(when):
        for machine in machines:
            for n in range(3):
                assert "outbox" in machine.abx("mesh", "publish", note := f"{machine.state.name} {when} {n}").stderr
                said.add(note)

    speak("before")
    wait_until(lambda: all(machine.notes() == said for machine in machines))
    (sea / f"cut-{machines[2].port}").touch()
    speak("during")
    wait_until(lambda: "b during 2" in machines[0].notes())
    assert "c during 0" not in machines[0].notes() and "a during 0" not in machines[2].notes()
    os.kill(int(islands[0].stdout.readline()), signal.SIGKILL)
    speak("after")
    (sea / f"cut-{machines[2].port}").unlink()
    wait_until(lambda: all(machine.notes() == said for machine in machines), 120)


def test_a_burst_outlasts_a_rate_limit_and_governance_stays_private(world):
    ours, theirs = Machine(world, "ours"), Machine(world, "theirs")
    theirs.configure(relay__enabled=True, relay__allowed_pubkeys=[ours.did], relay__messages_per_sec=20)
    ours.configure(peer_relays=[theirs.relay])
    panel = ours.abx("mesh", "publish", '{"a": 1}', "--kind", "31401", "--tag", "d=panel").stdout.strip()
    assert "first tag" in ours.abx("mesh", "publish", "{}", "--kind", "31401", status=None).stderr
    for n in range(50):
        ours.abx("mesh", "publish", n)
    theirs.start(), ours.start()
    wait_until(lambda: len(theirs.notes()) == 50)
    assert theirs.lines("mesh", "events", '{"kinds": [31401]}') == []
    ours.configure(private_relays=[theirs.relay])
    wait_until(lambda: ours.abx("mesh", "sync", status=None) and panel in theirs.abx("mesh", "events", "--json").stdout)


def test_a_message_is_redacted_encrypted_and_lands_in_the_pod(world):
    ours, theirs, stranger = (Machine(world, name) for name in ("ours", "theirs", "stranger"))
    theirs.configure(relay__enabled=True, relay__allowed_pubkeys=[ours.did]).start()
    stranger.configure(peer_relays=[theirs.relay]).abx("mesh", "send", theirs.did, "unasked")
    sent = ours.configure(peer_relays=[theirs.relay]).json("mesh", "send", theirs.did, f"use {fake_secret('ghp_')}")
    assert [(each["sender"], each["text"]) for each in theirs.lines("mesh", "messages")] == [(ours.did, "use [SECRET]")]
    path = f"/events/inbox/{sent['id']}.json"
    notice = json.loads(wait_until(lambda: theirs.abx("pod", "read", path, status=None).stdout))
    assert (notice["actor"], notice["object"]["content"], notice["x:nostrEvent"]) == (ours.did, "use [SECRET]", sent)
    assert b"use [SECRET]" not in (theirs.state / "mesh/data.mdb").read_bytes()


def test_an_approver_answers_one_card_once_from_elsewhere(world):
    ours, boss, other = (Machine(world, name) for name in ("ours", "boss", "other"))
    ours.configure(relay__enabled=True, approvers=[boss.did], relay__allowed_pubkeys=[other.did]).start()
    for machine in (boss, other):
        machine.configure(private_relays=[ours.relay], relay__allowed_pubkeys=[ours.did])
    running = world.spawn(*agent(world, "\n".join(call("confirm_action", title=each) for each in "AB"), *ours.where))

    def request(title):
        boss.abx("mesh", "sync")
        return [each for each in boss.lines("mesh", "requests") if ["title", title] in each["tags"]]

    (first,) = wait_until(lambda: request("A"))
    other.abx("mesh", "sync")
    assert other.lines("mesh", "events") == []
    forged = ["publish", '{"action": "reject"}', "--kind", "31403", "--tag", f"d={first['tags'][0][1]}"]
    other.abx("mesh", *forged, "--tag", f"e={first['id']}")
    boss.abx("mesh", *forged, "--tag", f"e={'0' * 64}")
    decision = boss.json("mesh", "approve", first["id"][:8], "--reason", "fine")
    (second,) = wait_until(lambda: request("B"))
    boss.abx("mesh", "approve", first["id"])
    boss.abx("mesh", "reject", second["id"])
    assert '"confirmed":true,"outcome":"answered","reply":"fine"' in running.communicate()[1]
    events = json.loads(ours.abx("export").stdout)["events"]
    assert [each["data"]["approved"] for each in events if each["kind"] == "card.end"] == [True, False]
    assert [each["data"]["event"] for each in events if each["kind"] == "card.decision"][0] == decision
    assert {each["kind"] for each in boss.lines("mesh", "events")} == {31400, 31401, 31402, 31403}


def test_a_fork_by_the_true_key_is_caught(world):
    ours, witness, fork = (Machine(world, name) for name in ("ours", "witness", "fork"))
    witness.configure(relay__enabled=True, witness_for=[ours.did]).start()
    for machine in (ours, fork):
        machine.configure(peer_relays=[witness.relay], witnesses=[witness.did])
    check = ["verify-chain", "--witness", witness.did]
    ours.abx("exec", "true")
    assert "countersigned nothing" in ours.abx(*check, status=None).stderr
    ours.abx("anchor")
    shutil.rmtree(fork.state)
    shutil.copytree(ours.state, fork.state)
    ours.abx("exec", "echo", "what really happened")
    world.write({"countersigned": ours.abx("anchor", "last", "--json").stdout, "receipt": ours.abx("export").stdout})
    ours.abx(*check)
    offline = ["verify-receipt", "--witness", witness.did, "--countersigned", "countersigned"]
    world.abx(*offline, "receipt")
    ours.abx(*offline[:3], "receipt")

    # First it is shorter than the truth, and then longer.
    for runs in (0, 4):
        for _ in range(runs):
            fork.abx("exec", "echo", "a better story")
        fork.abx("verify-chain")
        assert "altered" in fork.abx(*check, status=1).stdout
        assert "conflict" in fork.abx("anchor", status=1).stderr
    assert "has not countersigned" in world.abx(*offline, "-", stdin=fork.abx("export").stdout, status=1).stdout
    ours.abx("anchor")
    witness.process.kill()
    assert "silent" in ours.abx("anchor", "--timeout", "1s", status=1).stderr


def test_a_trail_is_marked_verified_and_kept_in_a_backup(world):
    chain = {}
    esplora = serve_json(world, lambda _method, path, _body: (200, chain.get(path.split("/")[2], [])))
    ours = Machine(world, "ours").configure(taproot="testnet", esplora_url=esplora.url)
    for n in range(2):
        ours.abx("pod", "write", f"/{n}", "text")
        marks = ours.json("anchor", "--trail", "mark")["marks"]
    trail = ours.json("anchor", "--trail", "mark")
    assert trail["marks"] == marks and len(marks) == 2 and trail["base"][2:] != ours.hex
    assert marks[1]["commit"] == world.git("-C", ours.state / "pods", "rev-parse", "HEAD").strip()

    def fund(n, spends, script=None):
        outputs = [{"scriptpubkey": script or "5120" + marks[n]["point"][2:]}]
        inputs = [{"txid": spends, "vout": 0}]
        chain[marks[n]["address"]] = [{"txid": f"t{n}", "vin": inputs, "vout": outputs, "status": {"confirmed": True}}]
        return ours.json("anchor", "--trail", "verify", status=None)["verdict"]

    assert [fund(0, ""), fund(1, "t0", "00"), fund(1, "x"), fund(1, "t0")] == [
        "partial",
        "partial",
        "confirmed",
        "verified",
    ]
    ours.abx("backup", world.root / "backup", "--with-key")
    world.abx("restore", world.root / "backup")
    assert world.abx("anchor", "--trail", "keys").stdout == ours.abx("anchor", "--trail", "keys").stdout
    world.git("-C", ours.state / "pods", "update-ref", "HEAD", "HEAD~")
    assert fund(1, "t0") == "altered"
