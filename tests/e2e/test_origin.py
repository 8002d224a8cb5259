"""Where a run starts from, and where its patch goes."""

import os
import random
import shlex

import pytest

from support.world import fake_secret


def test_another_base_and_a_bounded_history(world):
    for n in range(4):
        world.commit({"n": str(n)})
    world.manifest("workspace.history = 2")
    result = world.run('test "$(cat n) $(git rev-list --count HEAD)" = "2 2" && git fsck', "--base", "HEAD~")
    assert result["base_commit"] == world.git("rev-parse", "HEAD~").strip()
    assert (
        "no commit '--all'"
        in world.abx("run", "custom", "--task", "x", "--command", "true", "--base=--all", status=125).stderr
    )


def test_uncommitted_changes_are_a_recorded_base(world):
    world.commit({"gone": "x", "dir/a": "x", ".gitignore": "ignored\n"})
    world.call("sh", "-c", "rm -r gone dir; echo file > dir; echo edited > README.md; echo new > new; touch ignored")
    before = world.git("status", "--porcelain"), world.git("count-objects")
    agent = 'test ! -e gone -a ! -e ignored -a -f dir -a -z "$(git status --porcelain)" && echo more >> new'
    result = world.run(agent, "--dirty", "--verify", "grep -q edited README.md")
    assert (result["snapshot"]["file_count"], result["patch"]["file_count"], result["warnings"]) == (5, 1, [])
    assert before == (world.git("status", "--porcelain"), world.git("count-objects"))
    world.abx("apply")
    assert (world.repo / "new").read_text() == "new\nmore\n"
    (again,) = world.json("replay", "-q")
    assert again["patch"] == result["patch"] and again["snapshot"] == result["snapshot"]
    world.git("add", "dir")
    world.abx("apply", "--branch", "both")
    assert world.git("rev-parse", "both~^{tree}", "both^{tree}").split() == [
        result[part]["tree"] for part in ("snapshot", "patch")
    ]


def test_included_files_reach_agent_and_checks_but_not_the_patch(world):
    world.commit({".gitignore": "*.local\n", ".worktreeinclude": "# Settings\r\na.local\r\n"})
    world.write({"a.local": "mine", "b.local": "other"})
    world.run("test ! -e a.local")
    assert "abx trust" in world.abx("init").stdout
    world.abx("run", "custom", "--task", "x", "--command", "true", status=125)
    world.abx("trust")
    agent = "test ! -e b.local && grep -q mine a.local && echo x > a.local && git add -f a.local && rm .gitignore"
    result = world.run(agent, "--verify", "grep -q mine a.local")
    assert [file["path"] for file in result["patch"]["files"]] == [".gitignore"]


def test_the_baseline_shows_that_a_check_failed_before(world):
    flags = ["--baseline", "--verify", "touch litter; test -e fixed"]
    result = world.run("test ! -e litter && touch fixed", *flags)
    assert [result[part][0]["passed"] for part in ("baseline", "checks")] == [False, True]
    assert "failed without the patch" in world.abx("show").stdout
    assert world.run("true", "--baseline", "--verify", "true")["warnings"] == ["the checks pass without the patch too"]


def test_a_run_goes_on_from_a_failed_one(world):
    agent = 'if test -e half; then printf %s "$AGENTBOX_TASK" > whole; else touch half; fi'
    first = world.run(agent, "--verify", "echo fine", "--verify", "echo half is not enough; test -e whole", status=1)
    second = world.json("run", "--from", "last")
    assert second["status"] == "passed" and second["task"] == "a task"
    subjects = world.json("verify-receipt", "-", stdin=world.abx("export", first["id"]).stdout)["statement"]["subject"]
    root = next(each["digest"]["sha256"] for each in subjects if each["name"] == "journal")
    assert second["parent"] == {"run": first["id"], "relation": "continues", "receipt": root}
    assert world.json("replay")[0]["patch"] == second["patch"]
    world.abx("apply", second["id"])
    told = (world.repo / "whole").read_text()
    assert (world.repo / "half").exists() and told.endswith("half is not enough\n") and "fine" not in told


def test_a_branch_names_the_receipt_and_leaves_the_checkout_alone(world):
    result = world.run("echo x > new")
    world.commit({"later": "x"})
    world.abx("apply", "--branch", "agent/fix")
    assert world.git("status", "--porcelain") == "" and not (world.repo / "new").exists()
    assert world.git("rev-parse", "agent/fix~", "agent/fix^{tree}").split() == [
        result["base_commit"],
        result["patch"]["tree"],
    ]
    trailer = world.git("log", "-1", "--format=%(trailers:key=Agentbox-Receipt,valueonly)", "agent/fix").strip()
    subjects = world.json("verify-receipt", "-", stdin=world.abx("export").stdout)["statement"]["subject"]
    assert {"name": "journal", "digest": dict([trailer.split(":")])} in subjects
    for name, words in (("agent/fix", "already"), ("a..b", "cannot be"), ("", "cannot be")):
        assert words in world.abx("apply", "--branch", name, status=125).stderr


def test_a_write_that_fails_half_way_is_undone(world):
    world.commit({"a": "1\n", "b/gone": "1\n"})
    world.run("echo 2 > a; rm -r b; mkdir c; echo 3 > c/new; echo 4 > z")
    world.write({"z/in the way": "mine"})
    before = world.git("status", "--porcelain", "-uall")
    assert "nothing was changed" in world.abx("apply", status=None).stderr
    assert world.git("status", "--porcelain", "-uall") == before and not (world.repo / "c").exists()


def random_tree(chance):
    """A script that makes one."""
    names = ["a", "B", "b", " x ", "-n", "é", "new\nline", "tab\t", 'q"\\', "*", "\udcff", ".hidden", "a.txt", "CON"]
    steps = []
    for _ in range(25):
        path = shlex.quote("./" + "/".join(chance.choices(names, k=chance.randint(1, 3))))
        data = chance.choice(
            [b"", b"no newline", b"a\r\nb \n", b"\\ No newline\n--- a\n", chance.randbytes(300), b"line\n" * 40]
        )
        write = "printf '" + "".join(f"\\{byte:03o}" for byte in data) + f"' > {path}"
        make = chance.choice(
            [write, write, f"{write}; chmod +x {path}", f"ln -s missing/{chance.randint(0, 3)} {path}", ":"]
        )
        steps.append(f'(mkdir -p "$(dirname {path})" && rm -rf {path} && {make}) 2>/dev/null')
    return "\n".join([*steps, "true"])


def contents(root):
    found = {}
    for path in root.rglob("*"):
        if ".git" not in path.parts and (path.is_symlink() or path.is_file()):
            found[path.relative_to(root)] = (
                os.readlink(path) if path.is_symlink() else (path.read_bytes(), path.stat().st_mode & 0o100)
            )
    return found


@pytest.mark.parametrize("seed", [0, 1, 2, 12, 13, 109])
def test_random_trees_survive_run_patch_and_apply(world, seed):
    chance = random.Random(seed)
    world.call("sh", "-c", random_tree(chance))
    world.commit({})
    result = world.run(random_tree(chance), "--keep-worktree", "--verify", "true")
    assert result["patch"]["file_count"] > 5
    world.abx("apply")
    assert contents(world.repo) == contents(world.state / "runs" / result["id"] / "scratch/workspace")


def test_a_blackbox_file_is_converted(world):
    world.write(
        {
            "blackbox.toml": "\ufeff[verify]\r\ncommands = ['test -e \"a b\"']\r\n"
            "[adapters.one]\r\ncommand = ['touch', '{task}']\r\n"
            "[adapters.two]\r\ncommand = 'touch {task}'\r\n[adapters.three]\r\ncommand = 'echo > {task}'\r\n"
        }
    )
    world.abx("init")
    for agent in ("one", "two", "three"):
        assert world.json("run", agent, "--task", "a b")["status"] == "passed"


def test_what_redaction_changed_is_asked_for(world):
    token = fake_secret("ghp_")
    task, check = ["--task", f"use {token}"], ["--verify", f"true {token}"]
    first = world.json("run", "custom", "--command", "true", *task, *check)["id"]
    assert "--task" in world.abx("replay", first, status=125).stderr
    assert "--verify" in world.abx("replay", first, *task, status=125).stderr
    world.abx("replay", first, *task, *check)
    receipt = world.abx("export", first, "--patch").stdout
    assert "--verify" in world.abx("verify-receipt", "-", "--rerun", stdin=receipt, status=125).stderr
    world.abx("verify-receipt", "-", "--rerun", *check, stdin=receipt)
    assert token.encode() not in world.stored_bytes()
