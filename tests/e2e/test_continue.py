"""Going on with a run: its workspace, its conversation, another base, and retries."""

import json
import random
import shutil
import signal

import pytest

from support.daily import commit, go_on, waiting
from support.world import ABX, fake_secret, wait_until

# It keeps what it is told, as text and in a database, and says what it remembers.
TALKER = """#!/usr/bin/python3
import json, os, pathlib, sqlite3, subprocess, sys
own = pathlib.Path.home() / ".talker"
(own / "chats").mkdir(parents=True, exist_ok=True)
said = json.dumps([sys.argv[-1], os.environ.get("MY_TOKEN")])
database = sqlite3.connect(own / "chat.db", isolation_level=None)
database.executescript("pragma journal_mode = wal; create table if not exists said (text)")
if "--again" in sys.argv:
    print("file:", (own / "chats/1").read_text(), "database:", *database.execute("select substr(text, -300) from said"))
print("told:", sys.argv[-1], flush=True)
for padding in range(3900, 4100, 10):
    database.execute("insert into said values (?)", ["x" * padding * 2 + said])
with open(own / "chats/1", "a") as chat:
    chat.write(said)
(own / "environment").write_text(str(os.environ))
subprocess.run(os.environ.get("THEN", "true"), shell=True)
os._exit(0)
"""


@pytest.fixture
def talker(world):
    world.commit({"talker": TALKER})
    world.manifest(
        "[agents.talker]\ncommand = ['{workspace}/talker', '{args}', '{task}']\nresume_args = ['--again']\n"
        "conversation = ['.talker/chats', '.talker/chat.db*']"
    )


def unpark(world):
    for parked in world.state.glob("runs/*/parked"):
        shutil.rmtree(parked)


def changed(result):
    return [file["path"] for file in result["patch"]["files"]]


@pytest.mark.parametrize("parked", [True, False])
def test_the_workspace_is_as_it_was_left(world, parked):
    world.commit({".gitignore": "build/\ndeps/\n", "gone": "x\n"})
    world.manifest("verify.setup = ['mkdir deps && echo installed > deps/a']")
    first = world.run(
        commit("one", a="1") + "; echo s > s; git add s; git stash -q; git branch side; rm gone; echo 2 > b; "
        "mkdir build; echo made > build/out; echo more > deps/b; git init -q inner; echo i > inner/i",
        "--verify",
        "test -e a -a -e b",
    )
    if not parked:
        unpark(world)
    look = "git log --format=%s -1; git stash list | wc -l; git branch --list side"
    look += "; cat b build/out deps/*; ls -d inner/.git"
    second = go_on(world, f"({look}) > seen; test ! -e gone && echo changed >> build/out")
    assert second["status"] == "passed" and changed(second) == ["a", "b", "gone", "inner/i", "seen"]
    assert second["parent"]["run"] == first["id"] and second["parent"]["relation"] == "continues"
    assert second["kept"]["stashes"] == 1 and second["kept"]["files"] == ["build/", "deps/"]
    only = world.abx("diff", "--only").stdout
    assert only.count("diff --git") == 1 and "+one\n+1\n+  side\n+2\n+made\n+installed\n+more\n+inner/.git\n" in only
    setups = [event for event in world.events() if event["data"].get("role") == "setup" or "setup." in event["kind"]]
    assert len(setups) == (1 if parked else 2)
    for run, text in (first, "made\n"), (second, "made\nchanged\n"):
        world.abx("checkout", run["id"], world.root / run["id"])
        assert (world.root / run["id"] / "build/out").read_text() == text
    world.abx("verify-chain")


@pytest.mark.parametrize("seed", range(3))
def test_a_line_of_runs_gives_the_patch_of_one_run(world, seed):
    chance = random.Random(seed)
    world.commit({".gitignore": "*.o\n"} | {name: f"{name}\n" for name in "abc"})
    world.write({"a": "uncommitted\n"})
    steps = ["echo {n} >> {f}", "rm -f {f}", "mv {f} {g}", "echo {n} > {f}.o", "cp {f}.o {g}", "chmod +x {f}"]
    steps += ["git add -A; git commit -qm {n}", "git reset -q --hard", "git add -f {f}.o; git commit -qm {n}"]

    def script():
        picked = (step.format(n=chance.randrange(99), f=chance.choice("abcd"), g=chance.choice("de")) for step in steps)
        return "; ".join(chance.sample(list(picked), 4)) + "; true"

    scripts = [script() for _ in range(4)]
    whole = world.run("; ".join(scripts), "--dirty")
    result = world.run(scripts[0], "--dirty")
    for each in scripts[1:]:
        if chance.random() < 0.5:
            unpark(world)
        result = go_on(world, each)
    assert result["patch"]["sha256"] == whole["patch"]["sha256"], scripts
    assert result["snapshot"] == whole["snapshot"]


def test_two_runs_go_on_from_one(world):
    first = world.run("echo 1 > a")["id"]
    go_on(world, "echo 2 >> a", first)
    go_on(world, "echo 3 >> a", first)
    assert "+1\n+3\n" in world.abx("diff").stdout


def test_only_the_latest_workspaces_stay(world):
    for _ in range(5):
        world.run("echo 1 > a")
    assert len(list(world.state.glob("runs/*/parked"))) == 3
    world.abx("prune", "--older-than", "1ms", "--unapplied")
    assert not list(world.state.glob("runs/*/parked"))
    for verb in ["continue", "--task", "x"], ["shell", "last"], ["diff"], ["pr"]:
        assert "pruned" in (said := world.abx(*verb, status=125).stderr) and "abx show" in said


@pytest.mark.usefixtures("talker")
def test_the_conversation_goes_on_with_secrets_masked(world):
    secret = fake_secret('q"u\\')
    granted = {"env": {"MY_TOKEN": secret}}
    world.abx("run", "talker", "--task", "first words", "--env", "MY_TOKEN", **granted)
    assert "--env" in world.abx("continue", status=125).stderr
    said = world.abx("continue", "--task", "second words", **granted).stderr
    assert said.count("first words") == 21 and "told: second words\n" in said and "taking over" not in said
    stored = world.stored_bytes()
    assert not any(secret[at:][:12].encode() in stored for at in range(4, 28))
    world.abx("backup", world.root / "copy", "--with-key")
    shutil.rmtree(world.state)
    world.abx("restore", world.root / "copy")
    assert "second words" in world.abx("continue", "--task", "third", **granted).stderr


@pytest.mark.usefixtures("talker")
def test_a_killed_run_goes_on_with_its_files_and_conversation(world):
    world.abx("run", "talker", "--task", "first words", "--env", "THEN=echo 1 > a")
    child = world.spawn(ABX, "continue", "--task", "second words", "--env", "THEN=" + waiting("echo 2 > b"))
    wait_until(lambda: list(world.state.glob("runs/*/scratch/workspace/ready.tmp")))
    assert "abx attach" in world.abx("continue", "--task", "x", status=125).stderr
    child.send_signal(signal.SIGKILL)
    child.wait()
    done = world.abx("continue", "--json", "--task", "third", "--env", "THEN=rm *.tmp")
    assert "second words" in done.stderr and changed(json.loads(done.stdout)) == ["a", "b"]


@pytest.mark.usefixtures("talker")
def test_another_agent_gets_the_task_and_a_summary(world):
    world.json("run", "custom", "--task", "Paint it", "--command", "echo 1 > wall; echo Half done", "--name", "wall")
    said = world.abx("continue", "wall", "--agent", "talker", "--task", "Now blue").stderr
    assert all(part in said for part in ("Paint it", "Half done", "added wall", "Now blue")) and "file:" not in said
    assert world.json("show", "wall")["agent"] == "talker"


def test_retries_hand_the_checks_output_back(world):
    script = 'echo x >> tries; case "$AGENTBOX_TASK" in *"a task"*"only 2"*) touch fixed;; esac'
    check = 'test -e fixed || { echo "only $(wc -l < tries)"; false; }'
    result = world.run(script, "--verify", check, "--retries", "5")
    assert result["status"] == "passed" and result["patch"]["lines_added"] == 3
    assert [run["status"] for run in world.json("list")] == ["passed", "failed", "failed"]
    assert world.run("true", "--verify", "false", "--retries", "1", status=1)["parent"]
    assert not world.run("false", "--verify", "false", "--retries", "1", status=1)["parent"]
    for more, words in ([], "--verify"), (["--verify", "true", "--best-of", "2"], "single run"):
        assert words in world.abx("run", "custom", "--task=t", "--command=:", "--retries=1", *more, status=125).stderr


def test_onto_moves_commits_and_files(world):
    world.commit({"text": "".join(f"{n}\n" for n in range(20)), ".gitignore": "*.o\n"})
    world.run("sed -i s/^1$/one/ text; git commit -qam mine; echo 1 > loose; echo 2 > kept.o")
    world.commit({"text": (world.repo / "text").read_text().replace("18", "eighteen")})
    result = go_on(world, "(git log --format=%s -2; cat kept.o; grep -c '^[oe]' text) > seen", "--onto", "HEAD")
    assert result["base_commit"] == world.git("rev-parse", "HEAD").strip()
    assert changed(result) == ["loose", "seen", "text"]
    only = world.abx("diff", "--only").stdout
    assert only.count("diff --git") == 1 and "+mine\n+change\n+2\n+2\n" in only
    assert changed(world.json("replay")[0]) == changed(result)
    world.abx("apply", result["id"], "--branch", "moved")
    assert world.git("log", "--format=%s", "HEAD..moved") == "more\nmine\n"


def test_a_conflict_is_the_agents_to_resolve(world):
    world.run(commit("mine", **{"README.md": "mine"}), "--verify", "true")
    world.commit({"README.md": "theirs\n"})
    result = go_on(world, 'echo "$AGENTBOX_TASK" | grep -q "conflicts in: README.md"', "--onto", "HEAD", status=1)
    assert result["exit_status"] == 0 and "still marked in README.md" in result["warnings"][-1]
    assert go_on(world, "true", status=1)["status"] == "failed"
    assert go_on(world, "echo both > README.md")["status"] == "passed"
    assert "no commit 'nowhere'" in world.abx("continue", "--onto", "nowhere", status=125).stderr


@pytest.mark.parametrize("taken_back", [False, True])
def test_applying_again_after_going_on(world, taken_back):
    world.run("echo first > README.md; echo 1 > passing; echo 2 > staying")
    world.abx("apply")
    if taken_back:
        world.git("stash", "-qu")
    go_on(world, "echo second > README.md; rm passing")
    world.abx("apply")
    assert world.git("status", "--porcelain") == " M README.md\n?? staying\n"
    assert (world.repo / "README.md").read_text() == "second\n"
    assert len(world.json("prune", "--older-than", "1ms")["pruned"]) == 2


def test_names(world):
    first = world.run("echo 1 > a", "--name", "Fix/parser-1")
    assert world.json("show", "fix/parser-1")["id"] == first["id"] and "[Fix/parser-1]" in world.abx("list").stdout
    world.run("true")
    second = go_on(world, "true", "Fix/parser-1")
    assert second["parent"]["run"] == first["id"] and world.json("show", "Fix/parser-1")["id"] == second["id"]
    for name in "last", first["id"], "a b", "a:b", "-a", "x" * 65:
        assert "name" in world.abx("run", "custom", "--task=t", "--command=:", f"--name={name}", status=125).stderr
    assert "abx list" in world.abx("continue", "unheard-of", status=125).stderr


def test_a_renamed_folder_is_not_taken_for_the_one_before(world):
    world.run("mkdir old new; for n in $(seq 50); do echo OLD > old/$n; echo NEW > new/$n; done")
    go_on(world, "true")
    go_on(world, "rm -r old; mv new old")
    assert world.abx("diff").stdout.count("+NEW") == 50


def test_a_link_in_a_submodules_place_is_not_followed(world):
    other = world.home / "other"
    world.git("clone", "-q", world.repo, other)
    world.git("submodule", "add", "-q", other, "lib")
    world.git("commit", "-qm", "submodule")
    world.write({"staged": "1"}, under=other)
    world.git("add", "staged", cwd=other)
    world.run(f"git rm -qf lib; ln -s {other} lib")
    unpark(world)
    go_on(world, "test -L lib")
    assert world.git("status", "--porcelain", cwd=other) == "A  staged\n"


@pytest.mark.parametrize("script", ["echo $MY_TOKEN > a", "echo $MY_TOKEN > b; git add b; git commit -qm b; rm b; >a"])
def test_a_renewed_secret_does_not_clear_the_old_one(world, script):
    world.run(script, "--env", f"MY_TOKEN={fake_secret()}")
    for _ in range(2):
        go_on(world, "true", env={"MY_TOKEN": fake_secret()})
        assert "secret" in world.abx("apply", "--branch", "fix", status=125).stderr


def test_removing_a_secret_clears_it(world):
    granted = {"env": {"MY_TOKEN": fake_secret()}}
    world.run("echo $MY_TOKEN > a", "--env", "MY_TOKEN", **granted)
    go_on(world, "echo gone > a", **granted)
    world.abx("apply")


def test_work_that_was_applied_and_undone_is_not_passed_over(world):
    first = world.run("echo agent > README.md; echo 1 > a")["id"]
    world.abx("apply")
    (world.repo / "a").unlink()
    world.write({"README.md": "mine\n"})
    later = go_on(world, "echo 2 > b")["id"]
    assert "conflicts" in world.abx("apply", status=1).stderr
    assert f"run {later} went on" in world.abx("apply", first, "--branch", "early").stderr


@pytest.mark.parametrize("parked", [True, False])
def test_a_file_that_is_no_longer_ignored_is_in_the_patch(world, parked):
    world.commit({".gitignore": "*.gen\n"})
    world.manifest("verify.setup = ['echo 1 > installed']")
    world.run("echo 1 > a.gen; echo 2 >> installed; git worktree add -q tree")
    if not parked:
        unpark(world)
    assert changed(go_on(world, "> .gitignore")) == [".gitignore", "a.gen"]


def test_a_set_up_that_failed_is_tried_again(world):
    world.manifest("verify.setup = ['test -n \"$WORD\" && touch installed']")
    world.run("true")
    go_on(world, "test -e installed", "--env", "WORD=1")
