"""Why a run failed, finding runs, and what the console's routes give."""

import json
import re

import pytest

from support.daemon import Daemon
from support.scripted import run_script
from support.world import ABX, fake_secret, wait_until

NOISE = "seq 500"


def exported(world, *argv):
    page = world.abx("export", "--html", *argv).stdout
    return json.loads(re.search("<script type=application/json id=data>(.*?)</script>", page)[1])


@pytest.mark.parametrize(
    "line",
    [
        "E       assert 1 == 2",
        "src/a.c:3:1: error: expected ';'",
        "--- FAIL: TestParse (0.00s)",
        "thread 'main' panicked at src/lib.rs:4:5:",
        "not ok 3 - parses",
        "java.lang.IllegalStateException: no",
        "  \u25cf parser \u203a reads a list",
        "\x1b[31mFAILED\x1b[0m tests/a.py",
    ],
)
def test_the_lines_that_show_why_are_found_amid_others(world, line):
    calm = "tests/test_error.py::test_fail PASSED\\ntest error ... ok\\n0 failed\\ncc -Wno-error a.c\\n"
    world.commit({"check.sh": f"for n in $(seq 40); do printf '{calm}'; done; {NOISE}; cat why; {NOISE}; exit 1"})
    world.commit({"why": line + "\n"})
    world.run("true", "--verify", "true", "--verify", "sh check.sh", status=1)
    (failure,) = Daemon(world).own("GET", "/v1/runs/last/review").json["failures"]
    plain = re.sub("\x1b.*?m", "", line)
    assert [(each["number"], each["text"]) for each in failure["lines"] if each["telling"]] == [(661, plain)]
    assert (failure["check"], failure["lines"][-1]["text"], len(failure["lines"])) == (1, "500", 16)
    assert plain in world.abx("show").stdout


def test_a_failed_set_up_and_one_long_line_are_explained(world):
    world.manifest("verify.setup = ['true', 'echo start $(seq 9000) end; test ! -e a']")
    world.run("touch a; echo > agentbox.toml", "--verify", "true", "--baseline", status=1)
    (failure,) = Daemon(world).own("GET", "/v1/runs/last/review").json["failures"]
    assert failure["check"] == 1 and re.fullmatch(
        r"start 1 .* \[\d+ bytes left out] .* 9000 end", failure["lines"][0]["text"]
    )


def test_runs_are_found_whatever_the_case(world):
    tasks = ["Größe der İstanbul-Datei", "ΟΔΥΣΣΕΥΣ", "cafe\u0301"]
    ids = [world.json("run", "custom", "--task", task, "--command", "true")["id"] for task in tasks]
    failed = world.run("false", "--name", "Named", status=1)["id"]
    for words, run in zip(["istanbul GRÖSSE", "οδυσσευς", "CAFÉ", "nAMED"], [*ids, failed]):
        assert [each["id"] for each in world.json("list", "--search", words)] == [run]
    assert [each["id"] for each in world.json("list", "--status", "unchecked", "-n", "2", "--here")] == ids[:0:-1]
    assert world.json("list", "--here", cwd=world.root) == []
    assert "timed_out" in world.abx("list", "--status", "green", status=None).stderr
    run_script(world, [("Ändere es", "true")])
    assert "Ändere" in world.abx("log", "--search", "äNDERE").stdout


def test_a_run_without_a_seal_has_its_hosts_and_keeps_them_when_pruned(world):
    def denied():
        return [(each["host"], each["allow"]) for each in world.json("show")["hosts"]["denied"]]

    running = world.spawn(ABX, "exec", "--", "sh", "-c", "getent hosts a.test; echo tried; sleep 600")
    assert running.stdout.readline() == "tried\n" and denied() == [("a.test", "a.test")]
    running.kill()
    wait_until(lambda: world.json("show")["status"] == "interrupted")
    assert denied() == [("a.test", "a.test")]
    world.abx("prune", "--older-than", "0")
    assert denied() == [("a.test", "a.test")] and "has been pruned" in world.abx("show").stdout


def test_only_a_console_that_may_write_acts_on_runs(world):
    run, daemon = world.run("echo > a")["id"], Daemon(world)
    for action, body in {"apply": {"branch": "b"}, "continue": {"task": "t"}, "allow": {"host": "a.test"}}.items():
        assert "abx serve --write" in daemon.own("POST", f"/v1/runs/{run}/{action}", body, 403).text
    assert len(world.json("list")) == 1 and not world.git("branch", "--list", "b")


@pytest.mark.parametrize("written", [True, False])
def test_a_secret_that_only_a_step_held_is_neither_exported_nor_applied(world, written):
    secret = fake_secret(size=14).lower()
    script = [f"echo {'$MY_TOKEN' if written else 'plain'} > a", "rm a; echo > b"]
    run_script(world, script, "--env", "MY_TOKEN", env={"MY_TOKEN": secret})
    page = exported(world)
    assert secret not in json.dumps(page) and isinstance(page["step_changes"], str) == written
    world.abx("continue", "--at", "1", "--task", "more", "--command", "true", env={"MY_TOKEN": fake_secret()})
    world.abx("apply", status=125 if written else 0)


def test_an_exported_page_is_cut_where_it_says_and_never_within_a_secret(world):
    token = fake_secret("ghp_")
    world.run(f"yes '{token[:9]}''{token[9:]} and some more words' | head -n 40000 > a; cp a b")
    page = exported(world)
    assert token[12:24] not in json.dumps(page["changes"]) and str(world.home) not in json.dumps(page["review"])
    assert [(file["hunks"].count("\n") + file["cut"], file["cut"] > 0) for file in page["changes"]] == [
        (40001, True)
    ] * 2


def test_an_exported_page_only_names_a_file_that_is_not_in_the_patch(world):
    world.write({"notes": "for-no-one"}, under=world.root)
    run_script(world, [f"cp {world.root}/notes scratch; echo 1 > a", "rm scratch"], "--read-only", world.root / "notes")
    page = exported(world)
    assert [(file["path"], bool(file["hunks"]), file["cut"]) for file in page["step_changes"][1]] == [
        ("a", True, 0),
        ("scratch", False, 3),
    ]
    assert "for-no-one" not in json.dumps(page) and "for-no-one" in world.abx("diff", "--step", "1").stdout


def test_a_big_file_keeps_the_steps_changes_in_order(world):
    run_script(world, ["echo 1 > a", "head -c 17000000 /dev/zero > big; echo 2 > b", "echo 3 > c"])
    steps = Daemon(world).own("GET", "/v1/runs/last/step-changes?from=1").json["steps"]
    assert [[(file["path"], file["binary"]) for file in files] for files in steps] == [
        [("a", False)],
        [("b", False), ("big", True)],
        [("c", False)],
        [],
    ]
