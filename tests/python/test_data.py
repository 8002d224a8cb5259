"""The parts that need no box."""

import io
import json
import logging
import pickle
import sys
from datetime import timedelta

import agentbox
import pytest

from support.world import SOURCE, fake_secret

TOKEN = fake_secret("ghp_")


def test_identity(world):
    identity = agentbox.Identity.load(world.root / "key", create=True)
    assert agentbox.Identity.from_secret(identity.reveal_secret()).public_key == agentbox.PublicKey(
        identity.public_key.npub
    )
    assert identity.public_key.verify(b"m", identity.sign(b"m")) and not identity.public_key.verify(
        b"n", identity.sign(b"m")
    )
    assert identity.public_key.document()["id"] == identity.did
    assert "nsec" not in repr(identity) + repr(vars(identity))
    with pytest.raises(TypeError):
        pickle.dumps(identity)
    assert agentbox.State().identity().did == world.json("id")["did"]


def test_urns():
    urn = agentbox.Urn.mint("event", owner="0" * 64, payload={})
    assert urn.local == "sha256-12-44136fa355b3" and agentbox.Urn.parse(str(urn)) == urn
    assert str(agentbox.Urn.mint("skill", name="a b")) == "urn:agentbox:skill:a_b"
    with pytest.raises(agentbox.NotFoundError):
        agentbox.Urn.mint("nonsense", name="a")


def test_json_is_exact_or_refused():
    assert (
        agentbox.canonical_json({"b": (1, 2.50, None), "a": True, "é": -1e21})
        == '{"a":true,"b":[1,2.5,null],"é":-1e+21}'
    )
    assert agentbox.Redactor().redact_json(f"caf\udce9 {TOKEN}") == "caf\\udce9 [SECRET]"
    loop = []
    loop.append(loop)
    for value in (2**53 + 1, float("nan"), loop):
        with pytest.raises(ValueError):
            agentbox.canonical_json(value)
    for value in ({1: 2}, b"x", object()):
        with pytest.raises(TypeError):
            agentbox.canonical_json(value)


def test_redactor():
    redactor = agentbox.Redactor("opensesame")
    assert redactor.redact(f"é\udcff {TOKEN} opensesame") == "é\udcff [SECRET] [SECRET]"
    assert redactor.redact(b"\xff opensesame") == b"\xff [SECRET]"
    assert redactor.redact_json({"password": "two words", "n": [1]}) == {"password": "[SECRET]", "n": [1]}
    assert b"".join(redactor.redact_chunks([b"open", b"ses", b"ame!"])) == b"[SECRET]!"
    text = f"ééé\n{TOKEN} é opensesame"
    assert [(text[each.offset :][: each.size], each.line) for each in redactor.find(text)] == [
        (TOKEN, 2),
        ("opensesame", 2),
    ]


def test_the_logging_filter_covers_arguments_tracebacks_and_extras():
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(logging.Formatter("%(message)s %(api_key)s"))
    handler.addFilter(agentbox.RedactingFilter())
    logger = logging.Logger("test")
    logger.addHandler(handler)
    logger.error("got %s", TOKEN, exc_info=ValueError(TOKEN), extra={"api_key": "hunter2hunter2"})
    logger.error("bad %d", TOKEN, extra={"api_key": [object(), TOKEN]})
    logged = handler.stream.getvalue()
    assert logged.startswith("got [SECRET] [SECRET]\nValueError: [SECRET]\n") and TOKEN not in logged


def test_journal_and_receipt(world):
    identity = agentbox.Identity.generate()
    with agentbox.Journal(world.root / "journal", identity) as journal:
        assert journal.append("s", "login", {"with": TOKEN}) == 0
        for n in range(5000):
            journal.queue("s", "step", {"n": n, "pad": " " * 300}, observed=False)
        journal.seal("s", {"note": "done"})
        events = list(journal.events("s"))
        assert [event.seq for event in events] == list(range(5002))
        assert (events[0].data, events[1].source) == ({"with": "[SECRET]"}, "claimed")
        assert journal.verify("s").verdict == "trusted" and journal.streams()[0].sealed
        receipt = journal.export("s", events=[0, 7])
    with pytest.raises(agentbox.NotReadyError):
        journal.flush()
    world.write({"receipt.json": receipt}, under=world.root)
    for form in (receipt, receipt.encode(), json.loads(receipt), world.root / "receipt.json"):
        verified = agentbox.verify_receipt(form, signer=identity.did)
        assert verified and verified.disclosed == 2 and verified.statement["predicate"]["note"] == "done"
    altered = agentbox.verify_receipt(receipt.replace('"n":6', '"n":9'))
    assert not altered and altered.first_bad_event == 7
    with pytest.raises(agentbox.InvalidError):
        agentbox.verify_receipt(receipt, signer="")


def test_a_detector_of_your_own_and_proofs(world):
    def names(text):
        return [(text.index("Zoë"), text.index("Zoë") + 3, "private_person")]

    identity = agentbox.Identity.generate()
    with pytest.raises(agentbox.Error, match="nothing is written"):
        agentbox.Redactor(detector=names).redact_json("nobody")
    journal = agentbox.Journal(world.root / "j", identity, redactor=agentbox.Redactor(detector=names, strict=False))
    journal.append("s", "k", "é Zoë!")
    earlier = journal.streams()[0].checkpoint
    journal.append("s", "k", TOKEN)
    journal.seal("s")
    events = list(journal.follow("s"))
    assert [event.kind for event in events] == ["k", "redaction.degraded", "k", "seal"]
    assert (events[0].data, events[2].data) == ("é [PRIVATE_PERSON]!", "[SECRET]")
    proof = journal.prove_inclusion("s", 2)
    assert proof.includes(events[2], signer=identity.did) and not proof.includes(events[0], signer=identity.did)
    assert journal.prove_consistency("s", 1).continues(earlier, signer=identity.did) and journal.verify_since(earlier)


def test_backup_restore_and_prune(world):
    runs = agentbox.open().runs
    result, checkpoint = runs.exec("true").wait(), runs.checkpoint()
    assert runs.prune(timedelta(0)).pruned == [result.id]
    runs.backup(world.root / "backup")
    agentbox.State(world.root / "restored").restore(world.root / "backup")
    restored = agentbox.open(state=world.root / "restored").runs
    assert restored.verify_since(checkpoint) and [event.kind for event in restored.events(result)] == ["seal"]


def test_manifest_project_and_trust(world):
    manifest = agentbox.Manifest(
        {"egress": {"allow": ["A.test"], "hosts": {"db.lab": "127.0.0.1:1"}}, "box": {"read_only": [world.home]}}
    )
    assert manifest.policy["egress"]["allow"] == ["a.test"] and manifest.policy["read_only"] == [str(world.home)]
    with pytest.raises(agentbox.InvalidError, match="egress.allow"):
        agentbox.Manifest({"egress": {"alow": []}})
    state = agentbox.State()
    project = state.allow(state.init(agentbox.Project.load()), "a.test")
    assert project.grants == ['egress.allow += "a.test"'] and state.is_trusted(project)
    state.distrust(project)
    with pytest.raises(agentbox.RefusedError, match="abx trust"):
        agentbox.open().runs.exec("true")
    assert agentbox.open(trust=project.digest).runs.exec("true").wait().exit_status == 0


def test_the_stubs_match_the_native_module(world):
    world.call(
        sys.executable, "-m", "mypy.stubtest", "agentbox._core", env={"MYPYPATH": str(SOURCE / "bindings/python")}
    )


def test_everything_public_has_a_docstring():
    for name in agentbox.__all__:
        thing = getattr(agentbox, name)
        members = [
            member for key, member in vars(thing).items() if key[0] != "_" and key != "filter" and callable(member)
        ]
        assert all(each.__doc__ for each in [thing, *members]), name
