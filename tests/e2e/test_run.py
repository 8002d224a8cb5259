"""abx run, from task to applied patch."""

import base64
import json
import signal

import pytest

from support.world import ABX, SOURCE, fake_secret, processes_with, wait_until


def test_the_demo_does_the_main_job(world):
    shown = world.call(SOURCE / "examples/demo/demo.sh")
    text = shown.stdout + shown.stderr
    for part in ("passed", "denied:", "[SECRET]", "trusted", "altered"):
        assert part in text


def test_a_run_leaves_the_checkout_alone_until_it_is_applied(world):
    result = world.run("echo more >> README.md", "--verify", "grep -q more README.md")
    assert result["status"] == "passed"
    assert result["base_commit"] == world.git("rev-parse", "HEAD").strip()
    assert world.git("status", "--porcelain", "--ignored") == ""
    assert "+more" in world.abx("diff", result["id"][:6]).stdout
    world.abx("apply", "last")
    assert (world.repo / "README.md").read_text() == "hello\nmore\n"
    assert world.json("show", "last") == result == world.json("list")[0]
    assert sorted(path.name for path in (world.state / "runs" / result["id"]).iterdir()) == [
        "applied",
        "kept",
        "parked",
        "patch",
        "project",
        "request",
    ]


@pytest.mark.parametrize(
    "command, flags, status, code, checks",
    [
        ("true", [], "unchecked", 0, []),
        ("true", ["--verify", "exit 3", "--verify", "true"], "failed", 1, [3, 0]),
        ("exit 2", ["--verify", "true"], "failed", 1, [None]),
        ("sleep 600", ["--timeout", "0.2", "--verify", "true"], "timed_out", 124, [None]),
        ("true", ["--timeout", "2", "--verify", "sleep 600"], "timed_out", 124, [124]),
    ],
)
def test_status_and_exit_code(world, command, flags, status, code, checks):
    result = world.run("echo work > file; " + command, *flags, status=code)
    assert result["status"] == status
    assert [check["exit_status"] for check in result["checks"]] == checks
    assert [file["path"] for file in result["patch"]["files"]] == ["file"]


def test_checks_see_base_plus_patch_and_nothing_else_of_the_agent(world):
    world.commit(
        {
            ".gitignore": "ignored\n",
            "agentbox.toml": "[verify]\nsetup=['touch ~/ready']\ncommands=['./check']\n",
            "check": "#!/bin/sh\ntest -e ~/ready -a -e new -a ! -e ignored -a ! -e ~/note -a ! -e /tmp/note\n",
        }
    )
    result = world.run("touch new ignored ~/note /tmp/note; echo \"verify.commands=['exit 9']\" > agentbox.toml")
    assert [(check["command"], check["passed"]) for check in result["checks"]] == [
        ("touch ~/ready", True),
        ("./check", True),
    ]


def test_the_agent_alone_gets_its_key_and_its_provider(world):
    key = fake_secret()
    world.write({"bin/mine": '#!/bin/sh\necho "key=$MY_KEY"; getent hosts api.provider.test\n'}, under=world.home)
    world.manifest("[agents.mine]\ncommand=['mine']\nkey='MY_KEY'\nhosts=['api.provider.test']\n")
    env = {"MY_KEY": key, "PATH": f"{world.home}/bin:{world.env['PATH']}"}
    done = world.abx(
        "run", "mine", "--task", "x", "--verify", 'test -z "$MY_KEY" && ! getent hosts api.provider.test', env=env
    )
    assert "key=[SECRET]" in done.stderr
    assert key not in done.stdout + done.stderr
    assert key.encode() not in world.stored_bytes()


def test_task_model_and_arguments_reach_the_agent_as_text(world):
    task = '--help it\'s "$(touch pwned)" {model}\né'
    world.commit(
        {
            "agent": '#!/bin/sh\nprintf "%s|" "$@" "$EXTRA" > seen\n',
            "agentbox.toml": "[agents.mine]\ncommand=['./agent','{args}','{task}']\nmodel_args=['-m','{model}']\n",
        }
    )
    world.write({"task.txt": task.encode("utf-16")}, under=world.root)
    world.abx(
        "run",
        "mine",
        "--task-file",
        world.root / "task.txt",
        "--model",
        "big",
        "--env",
        "EXTRA=1",
        "--",
        "--json",
        "a b",
    )
    world.abx("apply")
    assert (world.repo / "seen").read_text() == f"-m|big|--json|a b|{task}|1|"
    result = world.json(
        "run", "custom", f"--task={task}", "--command", "printf %s {task} > one; printf %s '{task}' > two"
    )
    world.abx("apply")
    assert [file["path"] for file in result["patch"]["files"]] == ["one", "two"]
    assert (world.repo / "one").read_text() == (world.repo / "two").read_text() == task


def test_the_summary_says_what_happened_and_what_to_type(world):
    done = world.abx(
        "run", "custom", "--task", "x", "--command", "touch new; curl -s http://blocked.test/", "--verify", "true"
    )
    run = world.json("show")["id"]
    for part in ("passed", "added    new", "blocked.test:80", "--allow blocked.test", f"abx apply {run}"):
        assert part in done.stdout
    assert "==> Checking: true" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_output_that_is_not_text_is_kept_whole(world):
    world.run(r"printf 'a\377\000b\n'; head -c 3000000 /dev/zero | tr '\0' '\1'")
    texts = [event["data"]["text"] for event in world.events("output")]
    # Where one event ends depends on how the output arrived.
    pieces = [text.encode() if isinstance(text, str) else base64.b64decode(text["$bytes"]) for text in texts]
    assert b"".join(pieces) == b"a\xff\0b\n" + b"\1" * 3000000 and isinstance(texts[0], dict)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_the_run_saves_its_work_and_seals_it(world, sent):
    marker = fake_secret()
    child = world.spawn(
        ABX, "run", "custom", "--json", "--task", "x", "--command", f"touch half; echo ready; sleep 600; : {marker}"
    )
    while child.stderr.readline() != "ready\n":
        assert child.poll() is None
    assert world.json("show")["status"] == "running"
    child.send_signal(sent)
    result = json.loads(child.communicate()[0])
    assert (child.returncode, result["status"], result["patch"]["file_count"]) == (128 + sent, "cancelled", 1)
    assert not processes_with(marker)
    assert world.git("status", "--porcelain") == ""
    world.abx("verify-chain", "last")


def test_a_killed_run_shows_as_interrupted_and_its_receipt_as_unsealed(world):
    child = world.spawn(ABX, "run", "custom", "--task", "x", "--command", "echo ready; sleep 600")
    while child.stderr.readline() != "ready\n":
        assert child.poll() is None
    child.kill()
    wait_until(lambda: world.json("show")["status"] == "interrupted")
    assert "unchecked" in world.abx("diff").stderr
    receipt = world.abx("export").stdout
    assert world.json("verify-receipt", "-", stdin=receipt, status=1)["verdict"] == "unsealed"
    world.abx("verify-chain")


def test_runs_can_start_at_once_on_a_new_state_directory(world):
    children = [world.spawn(ABX, "run", "custom", "--task", "x", "--command", f"echo {n} > n") for n in range(6)]
    assert [child.wait() for child in children] == [0] * 6
    streams = world.json("verify-chain")["streams"]
    assert [stream["verdict"] for stream in streams] == ["trusted"] * 7
    assert {stream["signer"] for stream in streams} == {world.json("id")["did"]}
