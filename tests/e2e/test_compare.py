"""Replays, tables, the best of several, and skills."""

import csv
import io

import yaml

from support.models import ASK, start_model
from support.servers import serve_tcp

AGENTS = """
agents.good.command = ['sh', '-c', 'echo $GIVEN > fixed; getent hosts a.test; true']
agents.idle.command = ['true']
"""


def test_a_replay_has_the_same_task_base_grants_and_checks(world):
    world.manifest(AGENTS)
    first = world.run("true", "--verify", "grep -q yes fixed", "--env", "GIVEN=yes", "--allow", "b.test", status=1)
    world.commit({"later": "x"})
    done = world.abx("replay", "last", "--agents", "good, idle", "--repeat", "2", "--jobs", "3")
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    assert [(row[1], row[3], row[4], *row[-3:]) for row in rows] == (
        [("good", "passed", "1/1", "+1", "-0", "1")] * 2 + [("idle", "failed", "0/1", "+0", "-0", "0")] * 2
    )
    assert "[good 2] Checking" in done.stderr
    again = world.json("show", rows[0][0])
    assert [again[part] for part in ("task", "base_commit")] == [first[part] for part in ("task", "base_commit")]
    assert again["policy"]["egress"] == first["policy"]["egress"] and again["warnings"] == []
    assert [row["id"] for row in world.json("compare")] == [first["id"], *(row[0] for row in rows)]
    assert "no agent 'typo'" in world.abx("replay", "--agents", "good,typo", status=125).stderr
    assert len(world.json("list")) == 5
    world.abx("replay", first["id"], "--agents", "good")
    assert [line.split()[-1] for line in world.abx("compare").stdout.splitlines()] == ["Batch", *"-11112"]


def test_a_runs_text_stays_text_in_a_table(world):
    model = "=1+1,<b>|[x](y)"
    ids = [world.run("true", "--model", model)["id"], world.run("true")["id"]]
    rows = list(csv.DictReader(io.StringIO(world.abx("compare", *ids, "--format", "csv").stdout)))
    assert [(row["model"], row["tokens"]) for row in rows] == [("'" + model, ""), ("", "")]
    assert r"=1+1,\<b\>\|\[x\](y)" in world.abx("compare", *ids, "--format", "markdown").stdout
    assert world.json("compare", *ids)[0]["tokens"] is None


def test_the_best_passes_most_checks_with_the_smallest_patch_within_the_budget(world):
    sizes = iter([9, 3, 1, 5])
    server = serve_tcp(world, lambda client: client.sendall(b"%d\n" % next(sizes)))
    world.manifest(
        f"egress.forward = [{server.port}]\nproviders.local.url = 'http://127.0.0.1:{start_model(world)}/v1'"
    )
    agent = f"bash -c 'seq $(cat < /dev/tcp/127.0.0.1/{server.port}) > lines'"
    best = world.run(agent, "--best-of", "4", "--jobs", "1", "--verify", "grep -qx 2 lines")
    assert best["patch"]["lines_added"] == 3 and world.json("show", "last")["id"] == best["id"]
    assert [(row["id"] == best["id"]) == row["chosen"] for row in world.json("compare")] == [True] * 4
    assert world.abx("compare").stdout.count("passed, chosen") == 1
    world.run(f"while :; do {ASK}; done", "--best-of", "2", "--provider", "local", "--max-tokens", "56", status=1)
    assert [run["usage"]["total"] for run in world.json("list", "-n", "2")] == [28, 28]


def test_a_passed_run_becomes_a_skill(world):
    task = 'Fix: "it"\n---\n```\nname: other ' + "é" * 2000
    result = world.json("run", "custom", "--task", task, "--command", "touch fixed", "--verify", "test -e fixed")
    world.abx("promote", "--name", "fix-it")
    _, front, body = (world.repo / ".agents/skills/fix-it/SKILL.md").read_text().split("---", 2)
    facts = yaml.safe_load(front)
    assert facts.keys() == {"name", "description", "metadata"} and facts["name"] == "fix-it"
    assert 'Fix: "it" --- ' in facts["description"] and len(facts["description"]) <= 1024
    assert facts["metadata"]["run"] == result["id"] and {type(value) for value in facts["metadata"].values()} == {str}
    assert f"``````text\n{task}\n``````" in body and "added fixed" in body and "test -e fixed" in body
    for name in ("fix-it", "Fix", "../up", "a--b"):
        world.abx("promote", "--name", name, status=125)
    world.run("true")
    assert "unchecked" in world.abx("promote", "--name", "other", status=1).stderr
