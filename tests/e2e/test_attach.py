"""Leaving a run, coming back, and stepping into one."""

import os
import signal

import pytest

from support.daily import detach, end_runs_at_last, ended, release, waiting, workspace
from support.servers import serve_http
from support.terminal import Terminal
from support.world import ABX, wait_until


def open_shell_agent(world, *argv):
    end_runs_at_last(world)
    script = r"printf '\033[?1049h\033[?2004h\033[6n'; PS1='agent> ' exec sh"
    terminal = Terminal(world, ABX, "run", "custom", "--name", "mine", "--command", script, *argv)
    terminal.expect("agent> ")
    return terminal


def test_a_detached_run_is_followed_to_its_end(world):
    run = detach(world, waiting("echo before", "echo after; echo 1 > a"), "--verify", "false", "--name", "n")
    assert "working" in world.abx("list").stdout
    assert "still running" in world.abx("run", "custom", "--task=t", "--command=:", "--name=N", status=125).stderr
    follower = world.spawn(ABX, "attach", "n")
    wait_until(lambda: world.events("attach"))
    release(world, run)
    out, errors = follower.communicate(timeout=60)
    assert follower.returncode == 1 and f"Run {run} [n] failed" in out and "before\nafter\n" in errors
    for verb in ["attach", "n"], ["allow", "example.org", "--run", "n"]:
        assert "abx continue" in world.abx(*verb, status=125).stderr
    world.abx("verify-chain")


def test_what_cannot_start_is_refused_before_it_is_left(world):
    assert "there is no agent" in world.abx("run", "nobody", "--detach", "--task", "t", status=125).stderr
    assert world.json("list") == []


@pytest.mark.parametrize("key", ["\x1c", "\x1b[92;5u", None])
def test_leaving_a_terminal_and_coming_back(world, key):
    first = open_shell_agent(world, "--verify", "test -e a -a -e b")
    first.type("kept=memory; touch a; echo drawn-$((1 + 1))\r")
    first.expect("drawn-2")
    if key:
        first.type(key)
        assert first.finish() == 0 and "abx attach mine" in first.screen and first.mode() == first.mode_before
        assert "\x1b[?1049l" in first.screen and "\x1b[?2004l" in first.screen
    else:
        os.close(first.master)
        first.child.wait(60)
    assert "attach from one" in world.abx("attach", status=125).stderr
    wait_until(lambda: "waiting" in world.abx("list").stdout)

    second = Terminal(world, ABX, "attach")
    second.expect("drawn-2")
    assert "\x1b[?1049h" in second.screen and "\x1b[6n" not in second.screen
    third = Terminal(world, ABX, "attach", "mine")
    assert second.finish() == 0
    third.resize(40, 120)
    wait_until(lambda: third.type("echo $kept $(stty size)\r") or "memory 40 120" in third.read())
    third.type("touch b; exit\r")
    assert third.finish() == 0 and "passed" in third.screen and third.mode() == third.mode_before


@pytest.mark.parametrize("number, status", [(signal.SIGHUP, "unchecked"), (signal.SIGINT, "cancelled")])
def test_a_task_outlives_its_terminal_but_not_ctrl_c(world, number, status):
    end_runs_at_last(world)
    terminal = Terminal(world, ABX, "run", "custom", "--task", "t", "--command", waiting("echo started"))
    terminal.expect("started")
    run = world.json("show")["id"]
    terminal.child.send_signal(number)
    assert terminal.finish() == (0 if status == "unchecked" else 130)
    assert (release if status == "unchecked" else ended)(world, run)["status"] == status


def test_a_viewer_that_has_stopped_does_not_keep_the_next_out(world):
    run = detach(world, waiting(after="seq 300000"))
    stuck = world.spawn(ABX, "attach")
    wait_until(lambda: world.events("attach"))
    stuck.send_signal(signal.SIGSTOP)
    (workspace(world, run) / "go.tmp").touch()
    wait_until(lambda: world.events("output"))
    assert "unchecked" in world.abx("attach").stdout


def test_a_host_is_granted_at_once_and_for_the_line(world):
    server = serve_http(world)
    world.manifest(f"egress.private = ['site.test']\negress.hosts.'other.test' = '127.0.0.1:{server.port}'")
    run = detach(world, waiting("getent hosts site.test > before", "getent hosts site.test > after"))
    assert "localhost of its own" in world.abx("allow", "localhost", "--run", run, status=125).stderr
    world.abx("allow", "site.test:8123", "--run", "last")
    result = release(world, run)
    assert [file["path"] for file in result["patch"]["files"]] == ["after", "before"]
    assert result["patch"]["lines_added"] == 1 and result["policy"]["egress"]["allow"] == ["site.test:8123"]
    assert world.events("grants")[0]["data"]["allow"] == ["site.test:8123"]
    assert "site.test:8123" not in (world.repo / "agentbox.toml").read_text()
    assert world.json("continue", "--command", "getent hosts site.test")["exit_status"] == 0


def test_the_diff_of_a_live_run_follows_no_link(world):
    world.write({"private/key": "the user's own\n"}, under=world.home)
    world.commit({".gitignore": "*.tmp\n"})
    swap = f"while :; do mkdir d; echo 1 > d/key; rm -r d; ln -s {world.home}/private d; rm d; done &"
    run = detach(world, waiting(f"echo edited > README.md; {swap} true", "kill $!; wait; rm -rf d"))
    for _ in range(20):
        patch = world.abx("diff").stdout
        assert "+edited" in patch and "the user's own" not in patch
    assert "README.md | 2" in world.abx("diff", "--stat").stdout
    assert release(world, run)["patch"]["file_count"] == 1


def test_a_shell_beside_the_agent(world):
    run = detach(world, waiting("echo by-agent > a"))
    done = world.abx("shell", run, "--", "sh", "-c", "cat a -; echo 1 > b; exit 3", stdin="typed", status=3)
    assert done.stdout == "by-agent\ntyped"
    terminal = Terminal(world, ABX, "shell", "last")
    terminal.type("echo $((6 * 7))\r")
    terminal.expect("42")
    (workspace(world, run) / "go.tmp").touch()
    wait_until(lambda: any(event["data"]["command"] == 0 for event in world.events("command.end")))
    terminal.type("touch late; exit\r")
    assert terminal.finish() == 0
    result = ended(world, run)
    assert result["shells"] == 2 and [file["path"] for file in result["patch"]["files"]] == ["a", "b", "late"]
    assert [event["data"]["role"] for event in world.events("command.start")] == ["agent", "person", "person"]
    by = {event["data"]["command"]: event["data"].get("by") for event in world.events("exec")}
    assert by["touch late"] == "person" and by["touch /tmp/ready ready.tmp"] is None


def test_a_shell_whose_client_dies_does_not_hold_the_run(world):
    run = detach(world, waiting())
    client = world.spawn(ABX, "shell", run, "--", "sh", "-c", "echo up; sleep 1000")
    assert client.stdout.readline() == "up\n"
    client.kill()
    assert release(world, run)["status"] == "unchecked"


def test_a_shell_on_an_ended_run_is_part_of_its_line(world):
    first = world.run("echo $AGENTBOX_TASK >> log", "--verify", "grep -q person log", "--name", "n", status=1)
    done = world.abx("shell", "n", "--", "sh", "-c", "cat log; echo person >> log")
    assert done.stdout == "a task\n"
    shell = world.json("show", "n")
    assert (shell["kind"], shell["status"], shell["agent"], shell["shells"]) == ("shell", "passed", None, 1)
    assert shell["parent"]["run"] == first["id"]
    assert world.json("continue", "--task", "again")["patch"]["lines_added"] == 3
    assert "drop --allow" in world.abx("shell", "n", "--allow", "example.org", status=2).stderr


def test_the_first_id_reaches_a_retry(world):
    end_runs_at_last(world)
    script = f"if [ -e tried ]; then {waiting()}; fi; touch tried"
    run = world.abx("run", "custom", "-d", "--task=t", "--command", script, "--verify=false", "--retries=9").stdout
    wait_until(lambda: list(world.state.glob("runs/*/scratch/workspace/ready.tmp")))
    world.abx("cancel", run.strip())
    wait_until(lambda: [each["status"] for each in world.json("list")] == ["cancelled", "failed"])
