"""One project's agents neither see nor change another's data, unless that is granted."""

import json
import shutil
import tarfile

import pytest

from support.fleet import join_cluster, write_tasks
from support.keep_release import STORED


def another(world, name="other"):
    place = world.home / name
    world.git("clone", "-q", world.repo, place)
    return place


def trust(world, place, text):
    world.write({"agentbox.toml": text}, under=place)
    world.abx("trust", cwd=place)


def call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}) + "\n"


def in_a_run(world, place, calls):
    script = 'printf %s "$CALLS" > calls; (cat calls; until [ "$(wc -l < out)" = "$(wc -l < calls)" ]; do sleep 0.05;'
    script = f"touch out; {script} done) | $AGENTBOX_MCP > out; sed 's/^/ANSWER /' out"
    done = world.abx("run", "custom", "--task", "t", "--command", script, "--env", f"CALLS={calls}", cwd=place)
    return [line for line in done.stderr.splitlines() if "ANSWER " in line]


def on_the_host(world, place, calls):
    return world.abx("mcp", stdin=calls, cwd=place).stdout.splitlines()


def fill(world, *flags):
    world.abx("memory", "store", "plan", "The merger closes", *flags)
    world.abx("pod", "write", "/plan.md", "The merger closes", *flags)
    world.abx("event", "dispatch", "merger", *flags)
    return world.json("bead", "create", "The merger closes", *flags)["id"]


def reads(bead):
    return (
        call("memory_retrieve", key="plan")
        + call("memory_search", query="closes")
        + call("pod_read", path="/plan.md")
        + call("bead_show", id=bead)
        + call("bead_ready")
    )


def owner_finds(world, *flags, **options):
    asked = ["memory search closes", "pod read /plan.md", "bead list", "event list"]
    return ["merger" in world.abx(*each.split(), *flags, status=None, **options).stdout for each in asked]


@pytest.mark.parametrize("agent", [in_a_run, on_the_host])
def test_an_agent_reads_another_project_only_by_grant_and_never_changes_it(world, agent):
    bead, other = fill(world), another(world)
    scope = world.json("check")["scope"]

    def found(place):
        return ["merger" in answer for answer in agent(world, place, reads(bead))]

    def meddle():
        answers = agent(
            world,
            other,
            call("memory_delete", key="plan")
            + call("pod_delete", path="/plan.md")
            + call("bead_close", id=bead)
            + call("bead_claim", id=bead)
            + call("memory_store", key="plan", value="mine")
            + call("memory_delete", key="plan"),
        )
        assert len(answers) == 6 and owner_finds(world) == [True] * 4
        assert world.json("bead", "show", bead)["status"] == "open"

    assert found(world.repo) == [True] * 5 and found(other) == [False] * 5
    meddle()
    world.write({"agentbox.toml": "tools.share = ['../project']"}, under=other)
    assert "tools.share" in world.abx("memory", "list", cwd=other, status=125).stderr
    world.abx("trust", cwd=other)
    assert found(other) == [True] * 5
    meddle()

    # The shared scope is the store itself, in which the others lie.
    trust(world, other, "slots.scope = 'shared'")
    answers = agent(
        world,
        other,
        call("pod_list", path="/")
        + call("pod_read", path=f"/.scopes/{scope}/plan.md")
        + call("memory_retrieve", key="plan", namespace=f"{scope}.default")
        + call("bead_create", title="planted", tags={"agentbox:scope": [scope]}),
    )
    assert ".scopes" not in answers[0] and ["isError" in each for each in answers[1:]] == [True] * 3
    assert "merger" not in "".join(answers) and "planted" not in world.abx("bead", "list").stdout


def test_a_bare_command_acts_on_this_project_and_scope_names_another(world):
    bead, other = fill(world), another(world)
    assert owner_finds(world) == [True] * 4 and owner_finds(world, cwd=other) == [False] * 4
    for urn in (bead, "urn:agentbox:memory:default.plan"):
        world.abx("urn", "resolve", urn)
        world.abx("urn", "resolve", urn, cwd=other, status=1)
    version = world.json("pod", "history", "/plan.md")[0]["version"]
    world.abx("pod", "read", "/plan.md", "--version", version, cwd=other, status=1)
    assert owner_finds(world, "--scope", "../project/", cwd=other) == [True] * 4
    assert "a scope is" in world.abx("memory", "list", "--scope", "", status=2).stderr

    before, world.repo = world.repo, world.repo.rename(world.home / "moved")
    assert owner_finds(world) == [False] * 4
    world.manifest(f"slots.scope = '{before}'")
    assert owner_finds(world) == [True] * 4


def test_projects_that_name_one_scope_share_it_once_they_are_trusted(world):
    other = another(world)
    world.manifest("slots.scope = 'team'")
    bead = fill(world)
    world.write({"agentbox.toml": "slots.scope = 'team'"}, under=other)
    assert "slots.scope" in world.abx("mcp", cwd=other, status=125).stderr
    world.abx("trust", cwd=other)
    on_the_host(world, other, call("bead_close", id=bead))
    assert world.json("bead", "show", bead)["status"] == "closed"


def test_worktrees_are_one_project_and_a_forged_one_is_not(world):
    fill(world)
    linked, copied, forged = (world.home / name for name in ("linked", "copied", "forged"))
    world.git("worktree", "add", "-q", linked)
    (linked / "deep").mkdir()
    assert owner_finds(world, cwd=linked / "deep") == [True] * 4
    shutil.copytree(linked, copied)
    own = {"x/worktrees/w/gitdir": f"{forged}/.git", "x/worktrees/w/commondir": f"{world.repo}/.git"}
    world.write(own | {".git": "gitdir: x/worktrees/w", "x/config": f"[core]\nworktree = {world.repo}"}, under=forged)
    assert owner_finds(world, cwd=copied) == owner_finds(world, cwd=forged) == [False] * 4

    world.git("submodule", "add", "-q", another(world), "part")
    world.git("worktree", "add", "-q", world.home / "of-part", cwd=world.repo / "part")
    part, of_part = (world.json("check", cwd=place)["scope"] for place in (world.repo / "part", world.home / "of-part"))
    assert part == of_part != world.json("check")["scope"]


def test_what_a_release_stored_is_the_owners_and_an_agents_by_grant(world):
    with tarfile.open(STORED / "0.1.0.tar.xz") as files:
        files.extractall(world.root / "kept")
    world.env["AGENTBOX_STATE"] = str(world.root / "kept/state")
    asked = call("memory_retrieve", key="lesson") + call("pod_list", path="/") + call("bead_ready")

    def found():
        return [word in answer for word, answer in zip(["UTF-8", "notes.txt", "Fix"], in_a_run(world, None, asked))]

    assert found() == [False] * 3 and "UTF-8" in world.abx("memory", "get", "lesson").stdout
    world.manifest("tools.share = ['shared']")
    assert found() == [True] * 3


def test_the_projects_own_hides_what_is_shared_and_leaves_it_whole(world):
    bead, other = fill(world, "--scope", "shared"), another(world)
    etag = world.json("pod", "read", "/plan.md")["etag"]
    world.abx("pod", "write", "/plan.md", "mine", "--if-absent", status=1)
    world.abx("pod", "write", "/plan.md", "mine", "--if-match", "stale", status=1)
    world.abx("pod", "write", "/plan.md", "mine", "--if-match", etag)
    world.abx("memory", "store", "plan", "mine")
    assert owner_finds(world) == [False, False, True, True] and owner_finds(world, cwd=other) == [True] * 4
    assert (world.json("memory", "list"), world.json("pod", "list")) == (["plan"], ["/plan.md"])
    assert len(world.json("pod", "history", "/plan.md")) == 2
    for left in ([True] * 4, [False, False, True, True]):
        world.abx("memory", "delete", "plan")
        world.abx("pod", "delete", "/plan.md")
        assert owner_finds(world) == left
    assert world.json("bead", "close", bead)["tags"] == {"outcome": "done"}


def test_a_backup_carries_every_scope(world):
    fill(world)
    other = another(world)
    world.abx("backup", world.root / "backup", "--with-key", cwd=other)
    world.env["AGENTBOX_STATE"] = str(world.root / "restored")
    world.abx("restore", world.root / "backup", cwd=other)
    assert owner_finds(world) == [True] * 4 and owner_finds(world, cwd=other) == [False] * 4


def test_a_job_takes_its_scopes_to_the_cluster(world):
    keep = f"#!/bin/sh\ncat {world.root}/shared/*/job.json > {world.root}/job; SLURM_ARRAY_TASK_ID=0 sh"
    world.write({"bin/sbatch": keep, "bin/squeue": "#!/bin/sh"}, under=world.root)
    world.env["PATH"] = f"{world.root}/bin:{world.env['PATH']}"
    other = another(world)
    join_cluster(world, "slurm", "tools.share = ['../other']")
    world.abx("run", "custom", "--tasks", write_tasks(world, 1))
    settings = json.loads((world.root / "job").read_text())["settings"][1]
    assert f'slots.scope = "{world.json("check")["scope"]}"' in settings
    assert f'tools.share = ["{world.json("check", cwd=other)["scope"]}"]' in settings
