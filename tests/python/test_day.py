"""Going on with a run, leaving it and landing it, from Python."""

import json
import os
import threading

import pytest

import agentbox
from support.daily import add_remote, commit, end_runs_at_last, release, waiting, workspace
from support.world import wait_until


def test_continuing_and_landing(world):
    remote = add_remote(world)
    runs = agentbox.open().runs
    first = runs.run("custom", task="one", command=commit("First", a="1") + "; echo done", name="mine", clean=True)
    world.commit({"newer": "x"})
    script = "test -e newer; test -e b && touch c; touch b; git add -A; git commit -qm Later"
    last = runs.run(resume="mine", onto="HEAD", task="two", command=script, verify=["test -e c"], retries=1)
    assert (first.name, last.status, runs.get("mine")) == ("mine", "passed", last)
    assert runs.answer(first).strip() == "done"
    assert b"b/a" in runs.diff() and b"b/a" not in runs.diff(only=True) and b"3 files" in runs.diff(stat=True)

    part = runs.land(paths=["a"], branch="part", message="Just one")
    assert (part.partial, part.files, part.commit) == (True, 1, world.git("rev-parse", "part").strip())
    request = runs.pull_request("mine", title="All of it")
    assert (request.branch, request.title) == ("mine", "All of it")
    assert world.git("-C", remote, "log", "-3", "--format=%s", "mine").split() == ["Later", "Later", "First"]


def test_a_second_repository(world):
    other = world.root / "other"
    world.git("clone", "-q", ".", other)
    runs = agentbox.open().runs
    result = runs.run("custom", task="x", command="touch /with/other/new", with_repositories=[other])
    assert runs.land(f"{result.id}:other").files == 1 and (other / "new").exists() and runs.diff(result) == b""


def test_leaving_and_returning(world):
    end_runs_at_last(world)
    runs = agentbox.open().runs
    left = runs.start("custom", task="x", command=waiting("echo early", "echo late"), detachable=True).detach()
    assert left.status == "running"
    wait_until((workspace(world, left.id) / "ready.tmp").exists)
    runs.allow(left, ["example.org"])
    assert runs.shell(left, ["touch", "by-hand"]).wait().exit_status == 0
    said = []
    joined = runs.rejoin(left, on_output=lambda _, text: said.append(text))
    release(world, left.id)
    result = joined.wait()
    assert "".join(said) == "early\nlate\n" and result.shells == 1 and b"by-hand" in runs.diff(result)
    with pytest.raises(agentbox.Error, match="abx continue"):
        runs.allow(result, ["example.org"])


def test_serving_an_editor(world):
    (heard, asks), (answers, says) = os.pipe(), os.pipe()
    options = {"command": "touch made", "stdin": heard, "stdout": says}
    server = threading.Thread(target=agentbox.serve_acp, args=["custom"], kwargs=options)
    server.start()
    with open(asks, "w") as editor, open(answers) as replies:

        def ask(method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=editor, flush=True)
            return next(reply for reply in map(json.loads, replies) if "id" in reply)["result"]

        name = ask("session/new", cwd=os.getcwd(), mcpServers=[])["sessionId"]
        assert ask("session/prompt", sessionId=name, prompt=[{"type": "text", "text": "x"}])["stopReason"] == "end_turn"
    server.join()
    os.close(heard)
    os.close(says)
    assert b"b/made" in agentbox.open().runs.diff(name)
