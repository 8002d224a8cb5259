"""What every adapter of a slot must do. A subclass's `runtime` fixture says which adapter it is, by a manifest."""

import concurrent.futures
import contextlib
import json
import multiprocessing
import os
import random
import time

import agentbox
import pytest

from support.world import fake_secret


def attempt(*calls):
    """Each call either redacts the secret or refuses it."""
    for call in calls:
        with contextlib.suppress(agentbox.RefusedError):
            call()


class Contract:
    def elsewhere(self):
        """All that the adapter's server holds."""
        return b""

    def neighbour(self, world):
        """Another project, with the same manifest and so the same adapters. None for a host's, which have no scopes."""
        if not (world.repo / "agentbox.toml").exists():
            return None
        (world.home / "neighbour").mkdir()
        return agentbox.open(world.home / "neighbour", manifest=world.repo / "agentbox.toml")

    def assert_nowhere(self, world, runtime, secret, control):
        runtime.close()
        held = world.stored_bytes() + self.elsewhere()
        if (world.state / "pods").exists():
            objects = ["git", "-C", world.state / "pods", "cat-file", "--batch-all-objects", "--batch"]
            held += world.call(*objects, stdin=b"").stdout
        assert control.encode() in held
        assert secret[4:].lower().encode() not in held.lower()
        world.abx("verify-chain")


class MemoryContract(Contract):
    def test_store_get_list_delete(self, runtime):
        memory = runtime.memory
        values = {"text": "naïve 😀", "it's; DROP TABLE x --": {"a": [1, None, True], "nul": "\0"}, "é/ü": None}
        for key, value in values.items():
            assert memory.store(key, value)["value"] == value
        assert {key: memory.get(key)["value"] for key in values} == values
        assert memory.list() == sorted(values) and memory.list(namespace="other") == []
        stored = memory.store("text", "again")
        assert memory.get("text") == stored and stored["urn"] == "urn:agentbox:memory:default.text"
        assert memory.get("text", namespace="other") is None
        assert [memory.delete("text"), memory.delete("text"), memory.get("text")] == [True, False, None]

    def test_projects_are_kept_apart(self, world, runtime):
        runtime.memory.store("plan", "the merger", vector=[1, 0])
        if other := self.neighbour(world):
            assert other.memory.list() == other.memory.search("merger") == other.memory.search(vector=[1, 0]) == []
            assert not other.memory.delete("plan") and other.memory.store("plan", "mine", vector=[1, 2, 3])
            assert other.in_scope(world.repo).memory.get("plan")["value"] == "the merger"
        assert runtime.memory.get("plan")["value"] == "the merger"

    def test_a_refused_store_takes_no_other_with_it(self, runtime):
        def store(n):
            with contextlib.suppress(agentbox.InvalidError):
                return runtime.memory.store(f"k{n:02}", n, vector=[1] * (3 if n % 4 == 1 else 2))["key"]

        store(0)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            stored = list(filter(None, pool.map(store, range(40))))
        assert stored == runtime.memory.list() == [f"k{n:02}" for n in range(40) if n % 4 != 1]

    def test_keys_that_a_urn_cannot_tell_apart_stay_apart(self, runtime):
        keys = ["a b", "a_b", "a/b", "x" * 200 + "1", "x" * 200 + "2"]
        urns = [runtime.memory.store(key, key)["urn"] for key in keys]
        assert [runtime.resolve(urn)["value"] for urn in urns] == keys

    def test_text_search(self, runtime):
        texts = {
            "one": "The parser needs UTF-8",
            "two": "The lexer and the PARSER disagree",
            "three": "Lunch is at noon",
        }
        runtime.memory.store_all({"key": key, "value": {"note": text}} for key, text in texts.items())
        runtime.memory.store("four", "parser lexer", namespace="other")

        def found(query, **options):
            return [record["key"] for record in runtime.memory.search(query, **options)]

        assert found("lexer parser") == ["two", "one"] and found("lexer parser", limit=1) == ["two"]
        assert found("three") == ["three"] and found("'\" | & ! :* \\") == []
        runtime.memory.store("two", "nothing now")
        runtime.memory.delete("three")
        assert found("lexer parser noon") == ["one"]

    def test_vector_search_and_fusion(self, runtime):
        memory = runtime.memory
        assert memory.search(vector=[1, 0, 0]) == []
        for key, text, vector in [("x", "red", [9, 0, 0]), ("y", "red blue", [1, 1, 0]), ("z", "blue", [0, 0, 1])]:
            memory.store(key, text, vector=vector)
        memory.store("none", "green")
        found = memory.search(vector=[2, 0, 0])
        assert [record["key"] for record in found] == ["x", "y", "z"]
        assert [record["score"] for record in found] == pytest.approx([1, 0.5**0.5, 0], abs=1e-5)
        assert [each["key"] for each in memory.search("red blue", vector=[1, 1, 0.5], limit=1)] == ["y"]
        assert {each["key"] for each in memory.search("green", vector=[1, 0, 0])} == {"x", "y", "z", "none"}

    def test_a_wrong_vector_stores_nothing(self, runtime):
        memory = runtime.memory
        memory.store("first", "a", vector=[1, 0])
        with pytest.raises(agentbox.InvalidError, match="numbers"):
            memory.store_all(
                [{"key": "ok", "value": 1, "vector": [0, 1]}, {"key": "no", "value": 2, "vector": [1, 2, 3]}]
            )
        for vector in ([1, 2, 3], [0, 0], [float("nan"), 1]):
            with pytest.raises(agentbox.InvalidError):
                memory.search(vector=vector)
        with pytest.raises(agentbox.LimitError, match="1 MiB"):
            memory.store("large", "x " * 600_000)
        assert memory.list() == ["first"]
        memory.delete("first")
        memory.store("longer", "b", vector=[1, 2, 3])
        assert memory.search(vector=[3, 2, 1])[0]["key"] == "longer"

    def test_a_planted_secret_goes_nowhere(self, world, runtime):
        secret, memory = fake_secret("ghp_"), runtime.memory
        assert memory.store("control", f"kept-words {secret}")["value"] == "kept-words [SECRET]"
        assert memory.store("db_password", secret[4:])["value"] == "[SECRET]"
        with pytest.raises(agentbox.RefusedError, match="key holds a secret") as refusal:
            memory.store(secret, "value")
        assert secret not in str(refusal.value)
        attempt(
            lambda: memory.store("a", {secret: [{"deep": secret}]}, vector=[1, 2]),
            lambda: memory.store("b", "value", namespace=secret),
            lambda: memory.get(secret),
            lambda: memory.delete(secret),
            lambda: memory.list(namespace=secret),
            lambda: memory.search(secret),
        )
        self.assert_nowhere(world, runtime, secret, "kept-words")


class PodContract(Contract):
    keeps_history = True
    etag_grain = 0
    odd_name = 'é 100% "q" #1?.txt'

    def test_write_read_list_delete(self, runtime):
        pods, odd = runtime.pods, f"/a/b c/{self.odd_name}"
        written = pods.write(odd, "text\r\n")
        assert pods.read(odd) == written and written.content_type == "text/plain" and written.etag
        pods.write("a/-top.json", '{ "kept":  12345678901234567890 }')
        assert pods.read("/a/-top.json").body == b'{ "kept":  12345678901234567890 }'
        pods.write("/a/empty/")
        assert pods.list() == ["/a/"] and pods.list("/a") == ["/a/-top.json", "/a/b c/", "/a/empty/"]
        with pytest.raises(agentbox.ConflictError):
            pods.delete("/a/b c/")
        assert pods.list("/a/b c/") == [odd]
        pods.delete(odd)
        assert pods.list("/a/b c/") == []
        pods.delete("/a/b c/")
        for missing in (lambda: pods.read(odd), lambda: pods.delete(odd), lambda: pods.list("/a/b c/")):
            with pytest.raises(agentbox.NotFoundError):
                missing()

    def test_projects_are_kept_apart(self, world, runtime):
        runtime.pods.write("/a/plan", "the merger")
        if other := self.neighbour(world):
            assert other.pods.list() == []
            for path in ("/a/plan", f"/.scopes/{runtime.project.scope}/a/plan"):
                for call in (other.pods.read, other.pods.delete):
                    with pytest.raises(agentbox.NotFoundError):
                        call(path)
            other.pods.write("/a/plan", "mine", if_absent=True)
            assert other.in_scope(world.repo).pods.read("/a/plan").body == b"the merger"
        assert runtime.pods.read("/a/plan").body == b"the merger"

    def test_a_name_is_a_resource_or_a_container(self, runtime):
        runtime.pods.write("/a/b", "b")
        for path in ("/a", "/a/b/c", "/a/b/"):
            with pytest.raises((agentbox.ConflictError, agentbox.RefusedError)):
                runtime.pods.write(path)
        assert runtime.pods.read("/a/b").body == b"b"

    def test_conditions(self, runtime):
        pods = runtime.pods
        first = pods.write("/doc", "one", if_absent=True)
        time.sleep(self.etag_grain)
        second = pods.write("/doc", "two", if_match=first.etag)
        for stale in (
            lambda: pods.write("/doc", "three", if_match=first.etag),
            lambda: pods.write("/doc", "three", if_absent=True),
            lambda: pods.write("/other", "three", if_match="*"),
            lambda: pods.delete("/doc", if_match=first.etag),
        ):
            with pytest.raises(agentbox.ConflictError):
                stale()
        assert pods.read("/doc") == second
        pods.delete("/doc", if_match=second.etag.strip('"'))

    def test_patch(self, runtime):
        runtime.pods.write("/doc.json", '{"list": [1], "old": 2}')
        runtime.pods.patch("/doc.json", [{"op": "move", "from": "/old", "path": "/list/-"}])
        with pytest.raises(agentbox.ConflictError, match="operation 2"):
            runtime.pods.patch("/doc.json", [{"op": "remove", "path": "/list"}, {"op": "remove", "path": "/old"}])
        assert json.loads(runtime.pods.read("/doc.json").body) == {"list": [1, 2]}

    def test_history(self, runtime):
        pods = runtime.pods
        urn = pods.write("/doc", "one").urn
        pods.write("/doc", "two")
        pods.delete("/doc")
        assert runtime.resolve(urn)["path"] == "/doc"
        if not self.keeps_history:
            with pytest.raises(agentbox.Error, match="no old versions"):
                pods.history("/doc")
            return
        gone, two, one = pods.history("/doc")
        assert (gone.deleted, two.deleted, one.agent) == (True, False, runtime.identity.did)
        assert [pods.read("/doc", version=each.version).body for each in (one, two)] == [b"one", b"two"]
        assert runtime.resolve(urn)["prov:wasGeneratedBy"] == {"@id": one.activity}
        with pytest.raises(agentbox.NotFoundError):
            pods.read("/doc", version=gone.version)

    def test_binary_is_never_changed(self, runtime):
        body = random.Random(1).randbytes(300_000) + b" jo@example.org "
        runtime.pods.write("/image.png", body)
        assert runtime.pods.read("/image.png").body == body
        with pytest.raises(agentbox.RefusedError, match="corrupt"):
            runtime.pods.write("/image.png", body + fake_secret("ghp_").encode())
        assert runtime.pods.read("/image.png").body == body

    def test_bad_paths_and_bodies_store_nothing(self, runtime):
        for path in (
            "/../x",
            "/a/../../x",
            "/a/./x",
            "/a//x",
            "/%2e%2E/x",
            "/a%2f..",
            "/a\\x",
            "/a\n",
            "/.GIT/x",
            "/.prov/x",
        ):
            with pytest.raises(agentbox.InvalidError):
                runtime.pods.write(path, "x")
        with pytest.raises(agentbox.InvalidError):
            runtime.pods.write("/x", "x", content_type="text/plain\r\nX-Extra: 1")
        with pytest.raises(agentbox.LimitError, match="64 MiB"):
            runtime.pods.write("/x", bytes((64 << 20) + 1))
        runtime.pods.write("/control", "x")
        assert runtime.pods.list() == ["/control"]

    def test_a_planted_secret_goes_nowhere(self, world, runtime):
        secret, pods = fake_secret("ghp_"), runtime.pods
        assert pods.write("/control.md", f"kept-words {secret}\n").body == b"kept-words [SECRET]\n"
        assert pods.write("/laid-out.json", f'{{ "a":  "{secret}" }}').body == b'{ "a":  "[SECRET]" }'
        assert pods.write("/wide.txt", f"x {secret}".encode("utf-16")).body == "x [SECRET]".encode("utf-16")
        assert pods.write("/escaped.json", f'["\\u0067{secret[1:]}"]').body == b'["[SECRET]"]'
        with pytest.raises(agentbox.RefusedError, match="signed"):
            pods.write("/signed.json", json.dumps({"content": secret, "sig": "00"}))
        with pytest.raises(agentbox.RefusedError, match="path holds a secret"):
            pods.write(f"/{secret}/x", "x")
        attempt(
            lambda: pods.write("/a", "x", content_type=f"text/plain; a={secret}"),
            lambda: pods.write("/b", "x", if_match=secret),
            lambda: pods.write("/c", secret, content_type="application/octet-stream"),
            lambda: pods.patch("/laid-out.json", [{"op": "add", "path": f"/{secret}", "value": secret}]),
            lambda: pods.delete(f"/{secret}"),
            lambda: pods.read("/control.md", version=secret),
        )
        self.assert_nowhere(world, runtime, secret, "kept-words")


def claim_what_is_left(runtime, ids):
    won = []
    for bead in random.sample(ids, len(ids)):
        with contextlib.suppress(agentbox.ConflictError):
            if runtime.beads.show(bead)["status"] == "open":
                won.append(runtime.beads.claim(bead, f"worker-{os.getpid()}"))
    return won


class BeadContract(Contract):
    def test_epics_children_and_the_ready_list(self, runtime):
        beads = runtime.beads
        epic = beads.create("Epic", priority=5, tags={"area": "it's \0"})
        build, test = beads.create("Build", parent=epic, priority=2), beads.create("Test", parent=epic, priority=0)
        assert beads.show(epic) == epic and (epic["type"], test["type"], test["parent_id"]) == (
            "epic",
            "child",
            epic["id"],
        )
        assert beads.ready() == [test, build, epic]
        assert beads.depend(test, build)["blockers"] == [build["id"]]
        assert beads.ready(epic) == [build]
        assert beads.claim(build)["actor"] == runtime.identity.did and beads.ready(epic) == []
        assert [bead["title"] for bead in beads.list(epic)] == ["Test", "Build"]
        assert beads.close(build, "merged")["tags"] == {"outcome": "merged"}
        assert [bead["title"] for bead in beads.list()] == ["Test", "Epic"]
        assert [bead["title"] for bead in beads.ready(epic)] == ["Test"]
        assert runtime.resolve(test["id"])["blockers"] == [build["id"]]
        assert beads.show(epic["id"][-12:]) == epic

    def test_projects_are_kept_apart(self, world, runtime):
        bead = runtime.beads.create("The merger")
        if other := self.neighbour(world):
            beads, own = other.beads, other.beads.create("Mine")
            assert beads.list() == beads.ready() == [own]
            for call in (beads.show, beads.claim, beads.close, beads.list, lambda id: beads.depend(own, id)):
                with pytest.raises(agentbox.NotFoundError):
                    call(bead)
            assert other.in_scope(world.repo).beads.list() == [bead]
        assert runtime.beads.ready() == [bead]

    def test_what_is_refused(self, runtime):
        beads = runtime.beads
        a, b, c = (beads.create("Same title") for _ in range(3))
        beads.depend(a, b)
        beads.depend(b, c)
        for bead, blocker in ((c, a), (a, a)):
            with pytest.raises(agentbox.InvalidError, match="cycle"):
                beads.depend(bead, blocker)
        beads.claim(c, "one")
        assert beads.claim(c, "one")["status"] == "claimed"
        beads.close(a)
        for bead in (c, a):
            with pytest.raises(agentbox.ConflictError):
                beads.claim(bead, "two")
        for call in (
            beads.show,
            beads.claim,
            beads.close,
            lambda id: beads.create("x", parent=id),
            lambda id: beads.depend(b, id),
        ):
            with pytest.raises(agentbox.NotFoundError):
                call("0" * 12)

    def test_a_planted_secret_goes_nowhere(self, world, runtime):
        secret, beads = fake_secret("ghp_"), runtime.beads
        bead = beads.create(f"kept-words {secret}", tags={secret: secret})
        assert bead["title"] == "kept-words [SECRET]"
        attempt(
            lambda: beads.create("a", actor=secret),
            lambda: beads.create("b", parent=secret),
            lambda: beads.claim(bead, secret),
            lambda: beads.claim(secret),
            lambda: beads.depend(bead, secret),
            lambda: beads.close(bead, secret),
            lambda: beads.ready(secret),
        )
        self.assert_nowhere(world, runtime, secret, "kept-words")


class SharedBeadContract(BeadContract):
    def test_eight_processes_never_share_a_bead(self, runtime):
        ids = [runtime.beads.create(f"Bead {n}")["id"] for n in range(1000)]
        spawn = multiprocessing.get_context("spawn")
        # They start together, or the first might be done before the second has begun.
        with concurrent.futures.ProcessPoolExecutor(8, spawn, initializer=spawn.Barrier(8).wait) as pool:
            won = sum(pool.map(claim_what_is_left, [runtime] * 8, [ids] * 8), [])
        assert sorted(bead["id"] for bead in won) == sorted(ids)
        assert len({bead["actor"] for bead in won}) > 1
        assert all(runtime.beads.show(bead)["actor"] == bead["actor"] for bead in won)


class EventContract(Contract):
    def delivered(self, runtime):
        """What the sink has."""
        return list(runtime.events.read())

    def test_dispatch_read_and_subscribe(self, world, runtime):
        first = runtime.events.dispatch("built", {"n": 1}, session_id="s", execution_id="e")
        assert (first["kind"], first["payload"], first["session_id"]) == ("built", {"n": 1}, "s")
        subscription = runtime.events.subscribe("built", timeout=60)
        sent = [first] + [runtime.events.dispatch(kind) for kind in ["other", "built"] * 40]
        assert next(subscription) == sent[2]
        assert list(runtime.events.read()) == sent and runtime.resolve(first["urn"])["payload"] == {"n": 1}
        assert list(runtime.events.read("other", first=sent[-3]["position"])) == [sent[-2]]
        runtime.events.flush()
        assert [{name: event[name] for name in first} for event in self.delivered(runtime)] == sent

    def test_a_planted_secret_goes_nowhere(self, world, runtime):
        secret, events = fake_secret("ghp_"), runtime.events
        assert events.dispatch("a", ["kept-words", {secret: secret}])["payload"][0] == "kept-words"
        attempt(
            lambda: events.dispatch(secret),
            lambda: events.dispatch("b", session_id=secret),
            lambda: events.dispatch("c", execution_id=secret),
        )
        events.flush()
        self.assert_nowhere(world, runtime, secret, "kept-words")


class OrchestratorContract(Contract):
    policy = {"privacy_filter": {"policy": {"orchestrator": "strict"}}}

    def test_spawn_stream_and_list(self, runtime):
        agent = runtime.orchestrator.spawn(command='echo "$GREETING $1"; exit 3', args=["you"], env={"GREETING": "hi"})
        *output, end = runtime.orchestrator.stream(agent)
        assert "".join(event.payload["data"] for event in output if event.kind == "stdout") == "hi you\n"
        assert (end.kind, end.payload["code"]) == ("exit", 3)
        assert [each[:2] for each in runtime.orchestrator.list()] == [(agent.id, "terminated")]
        assert runtime.resolve(agent.id)["status"] == "terminated"

    def test_terminate(self, runtime):
        agent = runtime.orchestrator.spawn(command="echo up; exec sleep 600")
        events = runtime.orchestrator.stream(agent)
        assert next(events).payload == {"data": "up\n"} and runtime.orchestrator.list()[0].status == "running"
        runtime.orchestrator.terminate(agent)
        assert list(events)[-1].kind == "exit"
        with pytest.raises(agentbox.NotFoundError):
            runtime.orchestrator.terminate("urn:agentbox:agent:nobody")
        with pytest.raises(agentbox.InvalidError):
            runtime.orchestrator.spawn()

    def test_a_planted_secret_goes_nowhere(self, world, runtime):
        secret, spawn = fake_secret("ghp_"), runtime.orchestrator.spawn
        agent = spawn(task=secret, command=f": kept-words {secret}", args=["--password", secret[4:]], env={"A": secret})
        assert list(runtime.orchestrator.stream(agent))[-1].kind == "exit"
        attempt(
            lambda: spawn(secret, task="a"),
            lambda: spawn(task="a", model=secret),
            lambda: spawn(task="a", env={secret: "a"}),
            lambda: runtime.orchestrator.terminate(secret),
        )
        self.assert_nowhere(world, runtime, secret, "kept-words")
