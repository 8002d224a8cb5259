"""The slots from the command line."""

import json

import pytest

from support.world import ABX, VECTORS, fake_secret, needs_vectors, wait_until


def test_memory(world):
    assert (
        world.abx("memory", "store", "lesson", "The parser needs UTF-8").stdout
        == "urn:agentbox:memory:default.lesson\n"
    )
    assert "redacted" in world.abx("memory", "store", "log", stdin=f"\x1b[2J {fake_secret('ghp_')}\n").stderr
    world.abx("memory", "store", "--json-value", "--vector", "[1, 0]", "--", "-odd", '{ "a": "cafés" }')
    assert world.abx("memory", "get", "lesson").stdout == "The parser needs UTF-8\n"
    assert [each["key"] for each in world.json("memory", "search", "Parsers")] == ["lesson"]
    assert world.json("memory", "search", "CAFE")[0]["value"] == {"a": "cafés"}
    assert world.json("memory", "search", "--vector", "[2,1]")[0]["key"] == "-odd"
    found = world.abx("memory", "search", "log").stdout
    assert "[2J" in found and "\x1b" not in found
    assert world.abx("memory", "list").stdout == "-odd\nlesson\nlog\n"
    assert world.json("urn", "resolve", "urn:agentbox:memory:default.lesson")["@type"] == "Memory"
    world.abx("memory", "delete", "lesson")
    for gone in (
        ["memory", "get", "lesson"],
        ["memory", "rm", "lesson"],
        ["urn", "resolve", "urn:agentbox:memory:default.lesson"],
    ):
        assert "there is no" in world.abx(*gone, status=1).stderr
    assert "store KEY [VALUE]" in world.abx("memory", "keep", status=2).stderr
    assert "abx memory get KEY" in world.abx("memory", "get", status=2).stderr


def test_bytes_that_are_not_text_hide_no_secret(world):
    world.abx("memory", "store", "a", stdin=b"\xff " + fake_secret("ghp_").encode())
    assert world.abx("memory", "get", "a", stdin=b"").stdout == b"\xff [SECRET]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_memory_import(world, encoding):
    world.write({"good": '{"key": "a", "value": "é"}\r\n\r\n {"key": "b", "value": [1]}'.encode(encoding)})
    world.write({"bad": '{"key": "c", "value": 1}\n{"key": "d"}\n'.encode(encoding)})
    assert world.json("memory", "import", "good") == {"stored": 2}
    assert "line 2" in world.abx("memory", "import", "bad", status=125).stderr
    assert world.json("memory", "list") == ["a", "b"]


def test_a_search_neither_builds_nor_needs_the_index(world):
    entries = [{"key": f"k{n}", "value": n, "vector": [n % 50 - 25, n // 50 - 25, 9]} for n in range(2500)]
    world.abx("memory", "import", "-", stdin=json.dumps(entries))
    [index] = (world.state / "memory").glob("*.hnsw")
    world.abx("memory", "delete", "k1275")
    world.abx("memory", "store", "newer", "x", "--vector", "[0.1,0,9]")
    before = index.stat()

    def nearest():
        return [each["key"] for each in world.json("memory", "search", "--vector", "[0.2,0.1,9]", "-n", "3")]

    assert nearest() == ["newer", "k1276", "k1325"]
    assert (index.stat().st_ino, index.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    index.write_bytes(index.read_bytes()[:5000])
    assert nearest() == ["newer", "k1276", "k1325"]


def test_pods(world):
    world.write({"logo.png": b"\x89PNG\r\n\0\xff"})
    world.abx("pod", "write", "/logo.png", "--file", "logo.png")
    assert world.abx("pod", "read", "/logo.png", stdin=b"").stdout == b"\x89PNG\r\n\0\xff"
    first = world.json("pod", "write", "/notes/a.json", '{"n": 1}')
    world.abx(
        "pod", "patch", "/notes/a.json", '[{"op": "replace", "path": "/n", "value": 2}]', "--if-match", first["etag"]
    )
    for tag in (first["etag"], ""):
        assert "read it again" in world.abx("pod", "write", "/notes/a.json", "{}", "--if-match", tag, status=1).stderr
    old = world.abx("pod", "history", "/notes/a.json").stdout.splitlines()[1].split()[0]
    assert world.json("pod", "read", "/notes/a.json", "--version", old) == first | {"body": '{"n": 1}'}
    assert world.abx("pod", "list").stdout == "/logo.png\n/notes/\n"
    assert "leave the pod" in world.abx("pod", "write", "../../x", "y", status=125).stderr


def test_a_pod_stays_quick_and_survives_the_users_git(world):
    for n in range(50):
        world.abx("pod", "write", f"/n/{n}", str(n))
    assert len(list((world.state / "pods/objects/pack").glob("*.pack"))) < 30
    world.git("-C", world.state / "pods", "gc", "-q")
    world.abx("pod", "write", "/after", "x")
    assert len(world.json("pod", "list", "/n")) == 50
    assert world.git("-C", world.state / "pods", "rev-list", "--count", "HEAD") == "51\n"


def test_beads(world):
    epic = world.abx("bead", "create", "Release", "--priority", "9").stdout.strip()
    build, ship = (world.json("bead", "create", title, "--parent", epic)["id"][-12:] for title in ("Build", "Ship"))
    world.abx("bead", "depend", ship, build)
    assert sorted(bead["title"] for bead in world.json("bead", "list", "--parent", epic)) == ["Build", "Ship"]
    assert world.abx("bead", "ready", "--parent", epic).stdout == f"{build}  open     p1  Build\n"
    world.abx("bead", "claim", build, "--actor", "one")
    assert "already claimed by one" in world.abx("bead", "claim", build, "two", status=1).stderr
    world.abx("bead", "close", build)
    assert [bead["title"] for bead in world.json("bead", "ready")] == ["Ship", "Release"]
    assert f"After     {build}" in world.abx("bead", "show", ship).stdout


def test_events_reach_another_process_and_a_mirror_that_imports(world):
    world.manifest("adapters.events = 'local-jsonl'")
    follower = world.spawn(ABX, "event", "follow", "built", "--from", "0", "--json")
    world.abx("event", "dispatch", "other")
    [mirror] = (world.state / "events").iterdir()
    mirror.write_text(mirror.read_text() + '{"torn by a cra')
    sent = world.json("event", "dispatch", "built", '{"10": 1, "9": 2}')
    assert json.loads(follower.stdout.readline()) == sent
    elsewhere = ["--state", world.root / "other", "--trust", world.json("check")["digest"]]
    assert world.json("event", "import", mirror.parent, *elsewhere)["chained"] == 2


@needs_vectors
def test_importing_the_ecosystems_log(world):
    lines = (VECTORS / "agentbox/audit-chain.jsonl").read_text().splitlines()
    expected = json.loads((VECTORS / "agentbox/audit-chain.expected.json").read_text())
    bare = [
        json.dumps({k: v for k, v in json.loads(line).items() if k not in ("hash", "prev_hash", "seq")})
        for line in lines
    ]
    logs = {
        "line 1 edited": [lines[0], lines[1].replace("spawn", "spawN"), *lines[2:]],
        "line 2 removed": lines[:2] + lines[3:],
        "lines 1 and 2 swapped": [lines[0], lines[2], lines[1], *lines[3:]],
        "last two lines removed": lines[:-2],
        "intact": lines,
        "chain fields stripped from every line": bare,
        "unchained line prepended": bare[:1] + lines,
    }
    assert logs.keys() == expected["verification"].keys()
    for n, (name, log) in enumerate(logs.items()):
        verdict, state = expected["verification"][name], ["--state", world.root / f"state{n}"]
        world.write({"log.jsonl": "\r\n".join(log).encode("utf-8-sig")})
        done = world.abx("event", "import", "log.jsonl", "--json", *state, status=0 if verdict["ok"] else 1)
        listed = world.abx("event", "list", "--json", *state).stdout.splitlines()
        assert len(listed) == (len(log) if verdict["ok"] else 0)
        if verdict["ok"]:
            assert json.loads(done.stdout)["chained"] == verdict["checked"]
            assert world.json("event", "import", "log.jsonl", *state)["added"] == 0
        else:
            assert f"line {verdict['broken_at'] + 1}:" in done.stderr
    assert json.loads(listed[3])["payload"] == json.loads(lines[2])["payload"]


def test_a_log_with_a_secret_is_refused_whole(world):
    secret = fake_secret("ghp_")
    world.write({"log.jsonl": f'{{"kind": "a"}}\n{{"kind": "b", "payload": "{secret}"}}\n'})
    assert "line 2" in world.abx("event", "import", "log.jsonl", status=125).stderr
    assert world.abx("event", "list").stdout == "" and secret.encode() not in world.stored_bytes()


def test_credentials(world):
    issued = world.json(
        "credential", "issue", '{"reviewed": "parser"}', "--type", "ReviewCredential", "--valid-for", "7d"
    )
    world.write(
        {
            "good": json.dumps(issued, indent=2).encode("utf-16"),
            "altered": json.dumps(issued).replace("parser", "lexer"),
        }
    )
    me, other = world.json("id")["did"], world.json("id", "--state", world.root / "other")["did"]
    world.abx("credential", "verify", "good", "--signer", me, "--state", world.root / "other")
    assert "another key" in world.abx("credential", "verify", "good", "--signer", other, status=1).stderr
    assert "not what was signed" in world.abx("credential", "verify", "altered", status=1).stderr
    world.abx("credential", "revoke", issued["id"])
    assert "revoked" in world.json("credential", "verify", "good", status=1)["reason"]
    assert "memory:read" in world.abx("credential", "mandate", other, "everything", status=125).stderr


def test_a_clone_cannot_redirect_or_unprotect_a_slot(world):
    for grant in (
        "adapters.events = 'off'",
        "federation.pods_url = 'http://x.test'",
        "privacy_filter.policy.memory = 'off'",
    ):
        world.write({"agentbox.toml": grant})
        assert "abx trust" in world.abx("memory", "store", "a", "b", status=125).stderr
    world.write({"agentbox.toml": "adapters.memory = 'local'\nprivacy_filter.policy.beads = 'strict'"})
    world.abx("memory", "store", "a", "b")


def test_a_backup_holds_the_slots(world):
    world.abx("memory", "store", "a", "kept", "--vector", "[1,2]")
    world.abx("pod", "write", "/a", "one")
    world.abx("pod", "write", "/a", "two")
    bead = world.json("bead", "create", "kept")
    world.abx("backup", world.root / "backup")
    restored = ["--state", world.root / "restored"]
    world.abx("restore", world.root / "backup", *restored)
    assert world.json("memory", "search", "--vector", "[1,2]", *restored)[0]["value"] == "kept"
    assert world.json("pod", "history", "/a", *restored) == world.json("pod", "history", "/a")
    assert world.json("bead", "ready", *restored) == [bead]


def test_another_process_can_cancel_a_run(world):
    run = world.spawn(ABX, "run", "custom", "--task", "t", "--command", "sleep 600", "--json")
    wait_until(lambda: world.json("list"))
    world.abx("cancel")
    assert json.loads(run.communicate()[0])["status"] == "cancelled"
    assert "already ended" in world.abx("cancel", status=1).stderr
