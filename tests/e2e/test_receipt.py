"""Receipts and keys, through the command line."""

import base64
import hashlib
import json

import pytest


@pytest.fixture
def receipt(world):
    world.run("echo é > new; echo said", "--verify", "test -e new")
    return json.loads(world.abx("export", "--patch").stdout)


def verify(world, receipt, *argv, status=0):
    """Verifies as a stranger would: with no state, and no home."""
    data = receipt if isinstance(receipt, bytes) else json.dumps(receipt).encode()
    done = world.abx(
        "verify-receipt", "-", "--json", *argv, stdin=data, status=status, env={"HOME": "/nonexistent"}, cwd="/"
    )
    return json.loads(done.stdout)


def test_the_statement_binds_the_run(world, receipt):
    statement = json.loads(base64.b64decode(receipt["payload"]))
    patch = world.abx("diff", stdin=b"").stdout
    assert b"".join(map(base64.b64decode, receipt["patch"])) == patch
    subjects = {subject["name"]: subject["digest"] for subject in statement["subject"]}
    assert subjects["patch"] == {"sha256": hashlib.sha256(patch).hexdigest()}
    shown = world.json("show")
    assert subjects["result"] == {"gitTree": shown["patch"]["tree"]}
    for local in ("project", "recovered", "name", "waiting", "batch", "chosen"):
        del shown[local]
    del statement["predicate"]["journal"]
    assert statement["predicate"] == shown
    assert set(shown["policy"]["enforced_by"]) == {"memory", "cpus", "pids", "disk"}
    assert str(world.home) not in json.dumps([statement, receipt["events"]])


def test_verdicts_and_their_statuses(world, receipt):
    me = world.json("id")
    other = world.json("id", "--state", world.root / "other")["did"]
    assert verify(world, receipt)["verdict"] == "intact"
    for spelling in (me["did"], me["npub"], me["pubkey"].upper()):
        assert verify(world, receipt, "--signer", spelling)["verdict"] == "trusted"
    assert verify(world, receipt, "--signer", other, status=1)["verdict"] == "wrong_signer"
    assert "--signer" in world.abx("verify-receipt", "-", stdin=json.dumps(receipt)).stderr
    for broken in (
        b"",
        b"{}",
        b"[" * 100000,
        b"\xff\x00",
        receipt | {"patch": ["AAAA"]},
        receipt | {"note": "approved"},
    ):
        assert verify(world, broken, status=1)["verdict"] == "altered"


def test_each_event_of_a_real_run_is_covered(world, receipt):
    events = receipt["events"]
    assert {"output", "seal"} < {event["kind"] for event in events}
    for at, event in enumerate(events):
        for edited in (events[:at] + [event | {"data": {}}] + events[at + 1 :], events[:at] + events[at + 1 :]):
            assert verify(world, receipt | {"events": edited}, status=1)["first_bad_event"] == at


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_receipt_may_be_reformatted_and_saved_anywhere(world, receipt, encoding):
    text = json.dumps(receipt, indent=2, sort_keys=True).replace("\n", "\r\n")
    assert verify(world, text.encode(encoding))["verdict"] == "intact"


def test_a_receipt_can_disclose_some_events_or_none(world, receipt):
    for which, count in (("none", 0), ("0, 3", 2)):
        partial = json.loads(world.abx("export", "--events", which).stdout)
        assert verify(world, partial)["disclosed"] == len(partial["events"]) == count
        assert verify(world, partial | {"events": receipt["events"]}, status=1)["verdict"] == "altered"


def test_ci_signs_with_a_key_from_a_variable_or_a_file(world):
    source = ["--state", world.root / "source"]
    did, secret = (world.json("id", *source)["did"], world.abx("id", "--reveal-secret", *source).stdout)
    assert secret.strip() not in world.abx("id", "--json", *source).stdout
    world.write({"key": secret}, under=world.root)
    for env in ({"AGENTBOX_KEY": secret}, {"AGENTBOX_KEY_FILE": str(world.root / "key")}):
        assert "nsec" not in world.box("env", env=env).stdout
        assert verify(world, json.loads(world.abx("export", env=env).stdout), "--signer", did)["verdict"] == "trusted"
    assert not (world.state / "key").exists()
    assert "AGENTBOX_KEY" in world.abx("id", env={"AGENTBOX_KEY": ""}, status=125).stderr


def test_importing_a_key_loses_nothing(world, receipt):
    old = world.json("id")["did"]
    secret = world.abx("id", "--reveal-secret", "--state", world.root / "source").stdout
    assert "--replace" in world.abx("id", "--import", "-", stdin=secret, status=125).stderr
    new = world.json("id", "--import", "-", "--replace", stdin=secret)["did"]
    assert new != old and json.loads(world.abx("id", "--document").stdout)["id"] == new
    world.abx("verify-chain")
    assert verify(world, json.loads(world.abx("export").stdout))["signer"] == old
    assert world.state.stat().st_mode & 0o777 == 0o700


def test_urns_are_minted_and_parsed(world):
    urn = world.abx("urn", "mint", "event", '{ "a": 1 }').stdout.strip()
    local = "sha256-12-" + hashlib.sha256(b'{"a":1}').hexdigest()[:12]
    assert world.json("urn", "parse", urn) == {
        "urn": urn,
        "kind": "event",
        "owner": world.json("id")["pubkey"],
        "local": local,
    }
    assert world.abx("urn", "mint", "skill", "[a,b]").stdout == "urn:agentbox:skill:_a_b_\n"
