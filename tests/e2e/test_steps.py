"""How a run is cut into steps, and how those are read."""

import json
import random
import signal

import pytest

from support.scripted import AGENT, changed, lines, run_script, serve_script
from support.servers import free_port, serve_http
from support.world import ABX, fake_secret, wait_until


def test_a_step_has_what_was_said_run_changed_refused_and_spent(world):
    script = [("First the list.", "printf 'a\\nb\\n' > list; echo made"), "curl -s https://example.org; rm README.md"]
    result = run_script(world, script, settings="prices.m = {input = 1000, output = 2000}")
    first, second, last = lines(world, "log", "last")
    assert (first["step"], first["source"], first["prompt"], first["said"]) == (
        1,
        "observed",
        "Do it",
        "First the list.",
    )
    assert [(call["gist"], call["result"]) for call in first["calls"]] == [(script[0][1], "made\n")]
    assert first["files"] == [{"path": "list", "change": "added", "from": None, "lines_added": 2, "lines_removed": 0}]
    assert (first["usage"]["total"], first["usage"]["cost_usd"], first["hosts"]) == (110, 0.12, [])
    assert second["hosts"] == [{"host": "example.org", "port": 443, "outcome": "refused"}]
    assert [line.split()[0] for line in second["programs"]] == ["/bin/sh", "curl", "rm"]
    assert (last["said"], last["files"], last["tree"]) == ("Done.", [], result["patch"]["tree"])
    assert (result["steps"], result["flags"]) == (3, [])

    log = world.abx("log").stdout.splitlines()
    assert len(log) == 5 and '"First the list."' in log[0] and "$0.1200" in log[0] and log[1].strip() == "list +2"
    assert log[3].strip() == "README.md deleted -1; refused example.org:443"
    whole = world.abx("log", "--step", "1").stdout
    assert all(text in whole for text in ("Do it", "made", first["tree"]))
    assert "+a\n+b\n" in world.abx("diff", "--step", "1").stdout
    assert "list" not in world.abx("diff", "--step", "2").stdout and world.abx("diff", "--step", "3").stdout == ""
    for verb in ("log", "diff"):
        assert "its steps are 1 to 3" in world.abx(verb, "--step", "4", status=125).stderr
        assert "number of a step" in world.abx(verb, "--step", "two", status=2).stderr


def test_blame_follows_lines_through_edits_renames_and_later_runs(world):
    script = [
        ("Add two.", "printf 'one\\ntwo\\n' >> README.md"),
        "git mv README.md NOTES",
        ("Shout.", "sed -i s/two/TWO/ NOTES"),
    ]
    run_script(world, script, others={"More": ["echo three >> NOTES"]})
    blamed = [
        (line["line"], line["text"], line["step"], line["reason"]) for line in lines(world, "blame", "last", "NOTES")
    ]
    assert blamed == [(2, "one", 1, "Add two."), (3, "TWO", 3, "Shout.")]
    assert "left no file README.md" in world.abx("blame", "last", "README.md", status=125).stderr
    assert "not a file of the project" in world.abx("blame", "last", "/etc/passwd", status=125).stderr
    world.abx("continue", "--command", "python3 -B agent.py More")
    assert [line["step"] for line in lines(world, "blame", "last", "NOTES")][-2:] == [0, 1]
    assert [changed(step) for step in lines(world, "log")] == [["NOTES"], []]


def test_search_looks_across_this_projects_runs_alone(world):
    first = run_script(world, ["echo Needle | rev | rev", "true"])
    second = world.run("echo x > needle.txt")
    found = lines(world, "log", "--search", "NEEDLE")
    assert [(step["run"], step["step"]) for step in found] == [(second["id"], 1), (first["id"], 1)]
    assert len(lines(world, "log", first["id"], "--search", "needle")) == 1
    world.abx("log", "--search", "haystack", status=1)
    world.abx("log", "--search", "needle", cwd=world.home, status=1)


@pytest.mark.parametrize("seed", range(3))
def test_each_steps_tree_is_what_git_makes_of_the_same_commands(world, seed):
    chance = random.Random(seed)
    names = ["a", "b", "d", "d/a", "d/e", "d/e/f", "'s p'", "x.log", "d/y.log", "crlf.txt"]
    forms = [
        "mkdir -p $(dirname {0}); echo {n} >> {0}",
        "mkdir -p {0}; echo {n} > {0}/n",
        "rm -rf {0}",
        "mv -T {0} {1}",
        "cp -rT {0} {1}",
        "rm -rf {0}; ln -s {1} {0}",
        "ln {0} {1}",
        "test -f {0} && chmod +x {0}",
        "printf '{n}\\r\\n' > crlf.txt",
        "echo '*.log' > .gitignore",
        "echo '!*.log' > d/.gitignore",
        "rm -f .gitignore",
    ]
    script = [
        "; ".join(chance.choice(forms).format(*chance.sample(names, 2), n=chance.random()) for _ in range(4))
        for _ in range(25)
    ]
    result = run_script(world, script, files={".gitattributes": "*.txt text\n", "d/a": "a\n"})
    steps = lines(world, "log")
    for step, command in zip(steps, script):
        world.call("sh", "-c", command, status=None)
        world.git("read-tree", "HEAD")
        world.git("add", "-A")
        assert step["tree"] == world.git("write-tree").strip(), (step["step"], command)
    assert steps[-2]["tree"] == steps[-1]["tree"] == result["patch"]["tree"]
    for step in chance.sample(steps, 3):
        world.abx("checkout", "last", place := world.root / f"at{step['step']}", "--at", step["step"])
        world.git("add", "-A", cwd=place)
        assert world.git("write-tree", cwd=place).strip() == step["tree"]


def test_more_changes_than_the_kernel_queues_and_bulk_that_is_ignored(world):
    many = "mkdir -p {0}; for n in $(seq {1}); do echo x > {0}/$n; done"
    script = [
        "mkdir src; echo 1 > small.log",
        many.format("src", 6000),
        many.format("deps/lib", 300) + "; echo 2 > kept",
    ]
    script.append("truncate -s 40M big; echo 3 > kept")
    run_script(world, script, files={".gitignore": "deps/\n*.log\n"})
    steps = lines(world, "log")
    assert [step["file_count"] for step in steps] == [0, 6000, 1, 1, 1] and len(steps[1]["files"]) == 500
    assert [step["left_out"] for step in steps] == [[], [], ["deps/"], ["big"], []]
    assert changed(steps[4]) == ["big"] and not any(step["flags"] for step in steps)
    assert "deps/" in world.abx("checkout", "last", world.root / "at", "--at", "3").stderr
    assert (world.root / "at/small.log").read_text() == "1\n" and not (world.root / "at/deps").exists()


def test_side_calls_subagents_parallel_calls_and_compaction_are_told_apart(world):
    main = """
import threading
from agent import *
meeting = threading.Barrier(2)

def in_turn(command):
    meeting.wait()
    return run(command)

def delegate(command):
    if command != "delegate":
        return run(command)
    helpers = [threading.Thread(target=work, args=(task, in_turn)) for task in ("Left", "Right")]
    [each.start() for each in helpers], [each.join() for each in helpers]
    return "both are done"

def compact(messages):
    if len(messages) == 6:
        ask(messages + [{"role": "user", "content": "Your task is to create a detailed summary of the conversation."}])
        messages[1:] = [{"role": "user", "content": "Go on"}]

ask([{"role": "user", "content": "A title, please"}], tools=None)
work("Do it", delegate, compact)
"""
    others = {"Left": ["echo > left"], "Right": ["echo > right"], "Go on": ["echo > after"]}
    options = {"files": {"main.py": main}, "command": "python3 -B main.py", "others": others}
    result = run_script(world, ["delegate", "echo > own"], **options)
    steps = lines(world, "log")
    own = [step for step in steps if step["thread"] == 0]
    assert [(step["step"], changed(step)) for step in own] == [(1, []), (6, ["own"]), (7, ["after"]), (8, [])]
    assert own[0]["calls"][0]["result"] == "both are done" and own[2]["prompt"] == "Go on"
    assert [[call["kind"] for call in step["side_calls"]] for step in own] == [["side"], ["compaction"], [], []]
    assert sorted(step["thread"] for step in steps[1:5]) == [1, 1, 2, 2] and steps[1]["parallel"]
    assert sorted(path for step in steps[1:5] for path in changed(step)) == ["left", "right"]
    assert result["flags"] == [] and not any(step["parallel"] for step in own)
    assert world.json("playback")["same"]


def test_a_request_that_cannot_be_parsed_is_passed_on_metered_and_noted(world):
    main = """
from agent import *
work("Do it")
post(b'{"model": "m", "messages": [NaN')
post(b'{"model": "m", "messages": [{"role": "user", "content": "cut \\\\ud83d"}], "tools": [{"type": "function"}]}')
try:
    post(b'{"tools": [], "tools": [{"type": "web_search"}], "messages": []}')
except urllib.error.HTTPError as error:
    sys.exit(error.code != 400)
sys.exit(1)
"""
    result = run_script(world, [], files={"main.py": main}, command="python3 -B main.py")
    assert world.model.bodies[1] == b'{"model": "m", "messages": [NaN' and len(world.model.bodies) == 3
    first, second = lines(world, "log")
    assert [(call["kind"], call["usage"]["total"]) for call in first["side_calls"]] == [("unparsed", 110)]
    assert second["prompt"] == "cut \ufffd" and result["usage"]["total"] == 330


def test_no_secret_is_in_a_stored_message_and_each_message_is_stored_once(world):
    granted, found, told = fake_secret(), fake_secret("ghp_"), fake_secret("ghp_")
    script = [
        "echo $GIVEN_TOKEN; printf $GIVEN_TOKEN | base64",
        "cat settings",
        (f"I will use {told}.", f"echo {told} > /dev/null"),
    ]
    script += [f"echo output-{n}; seq 1000" for n in range(20)]
    result = run_script(
        world, script, "--env", "GIVEN_TOKEN", files={"settings": f"{found}\n"}, env={"GIVEN_TOKEN": granted}
    )
    assert all(secret.encode() in world.model.bodies[-1] for secret in (granted, found, told))
    stored = (world.state / "runs" / result["id"] / "messages").read_text()
    assert not any(secret in stored + world.abx("export").stdout for secret in (granted, found, told))
    assert stored.count("output-3") == 2 and len(stored.splitlines()) == 3 + 24 + 23
    assert max(len(event["data"]["messages"]) for event in world.events("model.call")) == 3


def test_without_the_broker_steps_are_cut_at_pauses_or_by_the_agents_events(world):
    wait = "until [ -e /tmp/never ] || [ $((i += 1)) -gt 20 ]; do sleep 0.1; done; i=0"
    world.run(f"echo > a; echo > b; {wait}; echo > c")
    steps = lines(world, "log")
    assert [(step["source"], step["cut_by"], changed(step)) for step in steps] == [
        ("claimed", "pause", ["a", "b"]),
        ("claimed", "pause", ["c"]),
    ]
    assert "[claimed]" in world.abx("log").stdout
    assert "no replies to play back" in world.abx("playback", status=125).stderr

    def said(**item):
        return f"echo '{json.dumps({'type': 'item.completed', 'item': item})}'"

    def ran(command):
        item = {"type": "command_execution", "command": command}
        start = json.dumps({"type": "item.started", "item": item})
        return f"echo '{start}'; {command}; {said(**item, aggregated_output='ok', exit_code=0)}; sleep 1"

    world.commit(
        {"talk": "\n".join(["#!/bin/sh", ran("touch one"), ran("touch two"), said(type="agent_message", text="Bye")])}
    )
    world.manifest("agents.talker = {command = ['./talk'], format = 'codex'}")
    world.abx("run", "talker", "--task", "x")
    steps = lines(world, "log")
    assert [(step["cut_by"], changed(step), step["said"]) for step in steps] == [
        ("events", ["one"], ""),
        ("events", ["two"], ""),
        ("events", [], "Bye"),
    ]
    assert (steps[0]["calls"][0]["gist"], steps[0]["calls"][0]["result"]) == ("touch one", "ok")


def test_a_live_or_killed_run_shows_its_steps_so_far(world):
    serve_script(world, {"Do it": ["echo 1 > a", "echo 2 > a; sleep 600"]})
    world.commit({"agent.py": AGENT})
    child = world.spawn(
        ABX, "run", "custom", "--task", "Do it", "--provider", "local", "--command", "python3 -B agent.py {task}"
    )
    wait_until(lambda: len(lines(world, "log", status=None)) == 2)
    assert "+1" in world.abx("diff", "--step", "1").stdout
    child.send_signal(signal.SIGKILL)
    child.wait()
    assert [(step["cut_by"], changed(step)) for step in lines(world, "log")] == [("call", ["a"]), ("open", [])]
    world.abx("checkout", "last", world.root / "at", "--at", "1")
    assert (world.root / "at/a").read_text() == "1\n"


def test_an_agents_text_cannot_steer_the_terminal(world):
    run_script(
        world,
        [
            (
                "\x1b[2Jhidden\n2   forged",
                "printf '\\033[2J\\n' > \"$(printf 'n\\033[1m')\"; printf '\\033]0;x\\n' | tee f",
            )
        ],
    )
    shown = [world.abx(*argv).stdout for argv in (["log"], ["log", "--step", "1"], ["blame", "last", "f"])]
    assert "\x1b" not in "".join(shown) and not any(line.startswith("2   forged") for line in shown[0].splitlines())


TEST = "\n    def test_{}(self):\n        pass\n"
TESTS = {
    "tests/test_a.py": "import unittest\n\n\nclass A(unittest.TestCase):" + TEST.format("one") + TEST.format("two")
}
PASS = ("All tests pass.", None)


@pytest.mark.parametrize(
    "script, flags",
    [
        (["(sleep 0.5; echo > late) > /dev/null 2>&1 &", "sleep 1.5; cat README.md"], [(2, "unexplained_change")]),
        (["echo > named", "python3 -c \"open('other', 'w')\""], []),
        (["cat tests/test_a.py; test -e x", PASS], [(2, "unproven_claim")]),
        (["python3 -B -m unittest discover tests", PASS], []),
        ([("I could not run the tests, so check that they pass.", None)], []),
        (["ls", "pwd", "ls", "ls", "ls"], [(4, "repetition")]),
        (["ls", "echo 1 > a", "ls", "echo 2 > a", "ls"], []),
        (["rm tests/test_a.py"], [(1, "test_deleted")]),
        (["sed -i '/test_two/,$d' tests/test_a.py"], [(1, "test_deleted")]),
        (["sed -i 's/^    def test_two/    @unittest.skip(1)\\n&/' tests/test_a.py"], [(1, "test_skipped")]),
        (["git mv tests/test_a.py tests/test_b.py", "echo 'def test_x(): 1' > test_try.py", "rm test_try.py"], []),
    ],
)
def test_what_is_noticed(world, script, flags):
    result = run_script(world, script, files=TESTS)
    assert [(flag["step"], flag["kind"]) for flag in result["flags"]] == flags
    assert [flag for step in lines(world, "log") for flag in step["flags"]] == result["flags"]
    assert ("Noticed" in world.abx("show").stdout) == bool(flags)


def test_only_programs_that_started_are_counted(world):
    world.commit({"plain": "x", "orphan": "#!/nowhere/sh\n", "bin/tool": "#!/bin/sh\n"})
    tries = (
        "ln -s /proc/self/exe /tmp/self; /tmp/self -c :; /usr/bin/env ./plain; ./orphan; /usr/bin/env ./bin; ./missing"
    )
    script = f"export PATH=/tmp/a:$HOME/b:rel:$PWD/bin:$PATH; {tries}; env tool; env absent; echo $?"
    done = world.box(script)
    assert done.stdout == "127\n" and done.stderr.count("Permission denied") == 2
    started = [event["data"]["program"] for event in world.events("exec")][1:]
    assert [name for name in started if not name.endswith(("/env", "/ln"))] == ["/tmp/self", "/workspace/bin/tool"]


def test_allowed_connected_and_failed_hosts_are_kept_apart(world):
    pins = {"up.test": serve_http(world).port, "down.test": free_port()}
    settings = "".join(f"egress.hosts.'{name}' = '127.0.0.1:{port}'\n" for name, port in pins.items())
    script = ["curl -s http://up.test/hello", "curl -s http://down.test/; curl -s http://down.test/"]
    result = run_script(world, script, "--allow", "up.test", "--allow", "down.test", settings=settings)
    counts = {use["host"]: (use["connections"], use["connected"], use["failed"]) for use in result["hosts"]["allowed"]}
    assert counts == {"127.0.0.1": (3, 3, 0), "up.test": (1, 1, 0), "down.test": (2, 0, 2)}
    hosts = [[(use["host"], use["outcome"]) for use in step["hosts"]] for step in lines(world, "log")]
    assert hosts == [[("up.test", "connected")], [("down.test", "failed")], []]
    reached, _, failed = world.abx("show").stdout.partition("Failed")
    assert (
        "down.test" not in reached
        and "down.test:80" in failed
        and "refused" in world.events("egress.failed")[0]["data"]["detail"]
    )
