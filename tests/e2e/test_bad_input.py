"""Each mistake gets one message that names the fix, the documented status, and no damage."""

import json

import pytest

from support.world import ABX

RUN = ["run", "custom", "--task", "x", "--command", "true"]


@pytest.mark.parametrize(
    "argv, status, words",
    [
        (["run", "codex", "--task", "x"], 125, "npm install -g @openai/codex"),
        (["run", "codx", "--task", "x"], 125, "use claude, codex, custom"),
        (["run", "custom", "--task", "x"], 125, "--command"),
        (["run", "custom", "--task", "x", "--", "./uncommitted"], 125, "commit it"),
        (["run", "custom", "--command", "true"], 2, "--task"),
        (["run", "custom", "--command", "true", "--task", " "], 125, "the task is empty"),
        (["run", "custom", "--command", "true", "--task", "x" * 100001], 125, "100,000 bytes"),
        (["run", "custom", "--command", "true", "--task-file", "missing"], 125, "No such file"),
        ([*RUN, "--verify", ""], 125, "a check is empty"),
        ([*RUN, "--allow", "http://a.test/"], 125, "not a URL"),
        ([*RUN, "--env", "UNSET"], 2, "not set"),
        ([*RUN, "--timeout", "soon"], 2, "like 90s"),
        ([*RUN, "--frobnicate"], 2, "abx run --help"),
        ([*RUN, "--verfy=x"], 2, "no option --verfy (did you mean --verify?)"),
        ([*RUN, "the", "parser"], 2, "'the' is one argument too many"),
        ([*RUN, "--task", "y"], 2, "--task was given more than once"),
        ([*RUN, "--model"], 2, "--model needs a value"),
        (["run", "codex,claude", "--task", "x"], 2, "abx replay --agents"),
        (["lsit"], 2, "did you mean list?"),
        (["prune", "--older-than", "30"], 2, "as in 30d"),
        (["allow", "localhost:3000"], 125, "egress.forward"),
        (["exec"], 2, "no command"),
        (["frobnicate"], 2, "abx --help"),
        (["show"], 125, "nothing has been run"),
        (["diff", "abc"], 125, "abx list"),
        (["verify-receipt", "missing.json"], 125, "No such file"),
        (["verify-receipt", "README.md", "--signer", ""], 2, "not a public key"),
        (["list", "--state", "."], 125, "holds other files"),
        (["urn", "parse", "urn:agentbox:pod:x"], 1, "needs an owner"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_clear_message(world, argv, status, words):
    done = world.abx(*argv, status=status, env={"PATH": "/usr/bin:/bin"})
    assert words in done.stderr
    assert done.stderr.count("\n") == 1 and done.stdout == ""
    assert world.git("status", "--porcelain") == ""
    assert world.json("list") == []


def test_a_page_is_not_taken_for_a_receipt(world):
    world.run("true")
    world.abx("export", "last", "--html", "-o", world.home / "run.html")
    assert "a web page" in world.abx("verify-receipt", world.home / "run.html", status=1).stdout


def test_a_size_without_a_unit(world):
    world.write({"agentbox.toml": "box.memory = 2048"})
    assert "give a unit" in world.abx("check", status=1).stderr


def test_no_repository_and_no_commit(world):
    plain = world.home / "plain"
    plain.mkdir()
    assert "git init" in world.abx(*RUN, cwd=plain, status=125).stderr
    world.git("init", "-q", cwd=plain)
    assert "no commit" in world.abx(*RUN, cwd=plain, status=125).stderr


def test_a_missing_key_names_the_variable(world):
    world.write({"bin/codex": "#!/bin/sh\n"}, under=world.home)
    env = {"PATH": f"{world.home}/bin:{world.env['PATH']}"}
    assert "set OPENAI_API_KEY" in world.abx("run", "codex", "--task", "x", env=env, status=125).stderr
    world.abx("run", "codex", "--task", "x", env=env | {"OPENAI_API_KEY": "made-up-key"})


def test_a_broken_manifest_stops_work_and_the_record_is_read_without_it(world):
    world.abx(*RUN)
    world.write({"agentbox.toml": "[egress]\nalow = []\n"})
    assert "agentbox.toml:2:1: error" in world.abx(*RUN, status=125).stderr
    assert "egress.allow" in world.abx("check", status=1).stderr
    assert "egress.allow" in world.abx("list", status=125).stderr
    assert len(world.json("list", "--manifest", "/dev/null")) == 1


def test_a_newer_state_format_is_refused_by_name(world):
    world.abx("id")
    (world.state / "format").write_text("agentbox-state 99\n")
    assert "agentbox-state 99" in world.abx("list", status=125).stderr


def on_a_small_disk(world, script):
    """Runs `script` with 4 MiB at $DISK, in a mount namespace of its own."""
    disk = world.home / "disk"
    disk.mkdir()
    return world.call(
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=4m none "$DISK"; {script}',
        env={"DISK": str(disk), "AGENTBOX_STATE": str(disk / "state")},
    )


def test_a_full_disk_stops_the_run_and_work_resumes_with_space(world):
    done = on_a_small_disk(
        world,
        f"""
        {ABX} run custom -q --task x --command 'seq 9000000; sleep 600'; echo $?
        mount --options-mode ignore -o remount,size=64m "$DISK"
        {ABX} show --json && {ABX} verify-chain >/dev/null && {ABX} run custom -q --json --task x --command true""",
    )
    status, first, second = done.stdout.splitlines()
    assert status == "125"
    assert "free some disk space" in done.stderr and done.stderr.count("\n") == 1
    assert [json.loads(line)["status"] for line in (first, second)] == ["interrupted", "unchecked"]
    assert world.git("status", "--porcelain") == ""


def test_work_whose_patch_found_no_room_is_recovered_with_space(world):
    agent = "seq 99999 > work; touch ready; until [ -e go ]; do :; done"
    done = on_a_small_disk(
        world,
        f"""
        {ABX} run custom -q --task x --command '{agent}' &
        until [ -e "$DISK"/state/runs/*/*/workspace/ready ]; do sleep 0.05; done
        cat /dev/zero > "$DISK/fill" 2>/dev/null; touch "$(echo "$DISK"/state/runs/*/*/workspace)/go"
        wait $!; echo $?; rm "$DISK/fill"
        mount --options-mode ignore -o remount,size=64m "$DISK"
        {ABX} apply > /dev/null""",
    )
    assert done.stdout == "125\n" and "free some disk space" in done.stderr
    assert (world.repo / "work").read_text().endswith("\n99999\n")


def test_a_disk_that_is_full_from_the_start(world):
    done = on_a_small_disk(
        world, f'{ABX} id >/dev/null; cat /dev/zero > "$DISK/fill" 2>/dev/null; {ABX} exec -- touch ran; echo $?'
    )
    assert done.stdout == "125\n" and "free some disk space" in done.stderr
    assert not (world.repo / "ran").exists()


def test_apply_on_a_full_disk_leaves_the_checkout_alone(world):
    run = world.run("echo edit > README.md; yes | head -c 9000000 > large")["id"]
    done = on_a_small_disk(
        world,
        f"""
        git clone -q . "$DISK/clone"; cd "$DISK/clone"
        {ABX} apply {run} --state {world.state}; echo $?; git status --porcelain""",
    )
    assert done.stdout == "125\n" and "free some disk space" in done.stderr
