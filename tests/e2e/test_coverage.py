"""Who made each change of a range, and how receipts travel."""

import json
import shutil

import pytest

from support.daily import add_remote, commit, go_on
from support.scripted import run_script
from support.teams import (
    add_submodule,
    amend,
    authors,
    did_of,
    judge,
    on_main,
    push_request,
    receipt_named,
    refusals,
    start_team,
    take,
    verdicts,
    work,
)

CODE = "".join(f"line {n}\n" for n in range(1, 21))
EDIT = "sed -i 's/^line 5$/five\\nmore/; /^line 15$/d' code"
EDITED = CODE.replace("line 5\n", "five\nmore\n").replace("line 15\n", "")


@pytest.fixture
def team(world):
    start_team(world, {"code": CODE})
    return world


def clone(world, remote, *argv):
    world.git("clone", "-q", "-b", "pr", *argv, f"file://{remote}", other := world.root / "other")
    return {"cwd": other, "env": {"AGENTBOX_STATE": str(world.root / "none")}, "commits": "origin/main..HEAD"}


def test_the_report_says_who_made_what_in_three_forms(team):
    run = work(team, EDIT)
    team.commit({"code": EDITED + "mine\n"})
    report = judge(team)
    assert verdicts(report) == ["run", "person"]
    assert authors(team, report) == {"five": run["id"], "more": run["id"], "mine": "person"}
    assert authors(team, report, "removed") == {"line 5": run["id"], "line 15": run["id"]}
    (covered,) = report["runs"]
    assert (covered["lines_added"], covered["lines_removed"], covered["signer"]) == (2, 2, team.did)
    receipt = team.git("show", covered["receipt"])
    assert team.json("verify-receipt", "-", "--signer", team.did, stdin=receipt)["stream"] == run["id"]
    text = team.abx("verify-range", "main", "--signer", team.did).stdout
    assert "by hand: code:21" in text and "passed - 2 commits: runs +2 -2, people +1 -0" in text
    team.git("commit", "-q", "--amend", "-m", "\x1b[2J @all <img src=x> `a` closes #1")
    markdown = team.abx("verify-range", "main", "--signer", team.did, "--markdown").stdout
    assert (
        markdown.startswith("## Merge check: passed") and "``` \\x1b[2J @all <img src=x> `a` closes #1 ```" in markdown
    )


@pytest.mark.parametrize(
    "files, places",
    [
        ({"code": EDITED + "smuggled\n"}, ["code:21"]),
        ({"code": EDITED.replace("line 9\n", "")}, ["code:9 (removed)"]),
        ({"code": EDITED.replace("more\n", "")}, ["code:6 (lacks 1 line of the run)"]),
        ({"code": EDITED.replace("line 16", "line 15\nline 16")}, ["code:16 (which the run removed)"]),
        ({"code": EDITED.replace("more\n", "") + "more\n"}, ["code:20", "code:6 (lacks 1 line of the run)"]),
        ({"code": EDITED + "more\n"}, ["code:21"]),
        ({"code": EDITED.replace("more", "more ")}, ["code:6", "code:6 (lacks 1 line of the run)"]),
        ({"new\nline": "more\n"}, ["new\nline:1"]),
        ({"empty": ""}, ["empty"]),
        ({"blob": b"\0", ".gitattributes": "* -diff\n"}, [".gitattributes:1", "blob"]),
    ],
)
def test_a_commit_that_claims_a_run_and_differs_is_refused_until_a_person_owns_it(team, files, places):
    work(team, EDIT)
    amend(team, files)
    assert refusals(judge(team, status=1)) == [("differs", *places)]
    team.git("commit", "-q", "--amend", "--no-edit", "--trailer", "Agentbox-Edited-By: me")
    assert verdicts(judge(team)) == ["mixed"]


def test_names_modes_links_and_binary_files_are_covered(team):
    team.commit({"tool": "x\n", "old": "gone\n", "picture": b"\0a"})
    team.git("branch", "-f", "main")
    run = work(
        team, "mv code 'c d é' && chmod +x tool && rm old && printf '\\0b' > picture && ln -s tool link && : > e"
    )
    on_main(team, {"code": CODE + "theirs\n"})
    team.git("rebase", "-q", "main")
    (judged,) = judge(team)["commits"]
    assert {(each["path"], each["kind"], each["run"]) for each in judged["changes"]} == {
        (path, kind, run["id"])
        for path, kind in {
            "c d é": "file",
            "tool": "file",
            "old": "removed",
            "picture": "file",
            "link": "added",
            "e": "file",
        }.items()
    }
    (team.repo / "tool").chmod(0o644)
    (team.repo / "c d é").chmod(0o755)
    amend(team, {"picture": b"\0c"})
    assert refusals(judge(team, status=1)) == [("differs", "c d é", "picture", "tool")]


def test_a_submodules_new_commit_is_covered(team):
    add_submodule(team)
    work(team, "echo more >> library/code")
    assert [(each["path"], each["kind"], each["by"]) for each in judge(team)["commits"][0]["changes"]] == [
        ("library", "file", "run")
    ]


def test_a_conflict_may_keep_both_sides_but_not_undo_the_others(team):
    work(team, "sed -i 's/^line 5$/&\\nours/' code")
    on_main(team, {"code": CODE.replace("line 5\n", "line 5\ntheirs\n")})
    team.git("rebase", "main", status=1)
    team.write({"code": CODE.replace("line 5\n", "line 5\ntheirs\nours\n")})
    team.git("add", "code")
    team.git("-c", "core.editor=true", "rebase", "--continue")
    assert verdicts(judge(team)) == ["run"]
    amend(team, {"code": CODE.replace("line 5\n", "line 5\nours\n")})
    assert refusals(judge(team, status=1)) == [("differs", "code:6 (removed)")]


@pytest.mark.parametrize("how", ["clean", "evil", "ours", "conflict", "octopus"])
def test_what_a_merge_adds_or_drops_is_a_persons(team, how):
    work(team, EDIT)
    on_main(team, {"code": CODE.replace("line 5", "theirs") if how == "conflict" else CODE + "fix\n"})
    team.git("branch", "side", "main^")
    team.git("checkout", "-q", "side")
    team.commit({"side": "side\n"})
    team.git("checkout", "-q", "pr")
    options = {"ours": ["-s", "ours"], "octopus": ["side"]}.get(how, [])
    team.git("merge", "-q", "--no-commit", *options, "main", status=None)
    team.write(
        {"evil": {"new": "smuggled\n"}, "octopus": {"new": "smuggled\n"}, "conflict": {"code": EDITED}}.get(how, {})
    )
    team.commit({})
    merge = judge(team)["commits"][-1]
    assert merge["verdict"] == ("empty" if how == "clean" else "person")
    assert how == "clean" or ("new" if how in ("evil", "octopus") else "code") in [
        each["path"] for each in merge["changes"]
    ]


def merge_as(world, tree, parents, message="Merge"):
    """Checks out a merge that has whatever files it likes."""
    made = world.git("commit-tree", f"{tree}^{{tree}}", *(f"-p{parent}" for parent in parents), stdin=message)
    world.git("reset", "-q", "--hard", made.strip())


def test_a_merge_cannot_undo_the_target_branch_unseen(team):
    work(team, EDIT)
    run, message = team.git("rev-parse", "HEAD").strip(), team.git("log", "-1", "--format=%B")
    on_main(team, {"other": "other\n"})
    on_main(team, {"code": CODE + "fix\n"})
    merge_as(team, "main~2", ["main~2", "main^", "main"])
    assert [(each["path"], each["by"]) for each in judge(team)["commits"][0]["changes"]] == [
        ("code", "person"),
        ("other", "person"),
    ]
    merge_as(team, run, [run, "main"], message)
    assert refusals(judge(team, status=1)) == [("differs", "code:21 (removed)", "other:1 (removed)")]


def test_a_merge_that_keeps_both_sides_adds_nothing(team):
    work(team, "echo ours >> code")
    on_main(team, {"code": CODE + "theirs\n"})
    team.git("merge", "main", status=1)
    team.commit({"code": CODE + "ours\ntheirs\n"})
    assert verdicts(judge(team)) == ["run", "empty"]


def test_the_agents_own_merge_is_the_runs_and_must_have_all_of_its_work(team):
    sides = f"git checkout -qb side && {commit('A', a='one')} && git checkout -q - && {commit('B', a='two')}"
    work(team, f"{sides} && ! git merge side && {commit('Both', a='three')}")
    assert verdicts(judge(team)) == ["run"] * 3
    merge_as(team, "HEAD^2", ["main", "HEAD^2"], team.git("log", "-1", "--format=%B"))
    assert verdicts(judge(team, status=1)) == ["run", "differs"]


@pytest.mark.parametrize("between", ["rename", "fix", "swap"])
def test_work_that_earlier_commits_finished_is_not_asked_for_again(team, between):
    team.commit({"new": CODE + "new\n"})
    team.git("branch", "-f", "main")
    first = "git rm -q code && git commit -qm A && git mv new code" if between == "swap" else "echo tpyo >> code"
    work(team, f"{first} && git commit -qam B && {commit('C', c='c')}")
    if between == "rename":
        team.git("checkout", "-q", "main")
        team.git("mv", "code", "moved")
        team.commit({})
        team.git("rebase", "-q", "main", "pr")
    if between == "fix":
        last = team.git("rev-parse", "HEAD").strip()
        team.git("reset", "-q", "--hard", "HEAD^")
        team.commit({"code": CODE + "typo\n"})
        team.git("cherry-pick", last)
    assert (
        verdicts(judge(team)) == {"rename": ["run"] * 2, "fix": ["run", "person", "run"], "swap": ["run"] * 3}[between]
    )


def test_the_target_may_have_made_the_same_rename(team):
    work(team, "mv code moved; echo more >> moved")
    team.git("checkout", "-q", "main")
    team.git("mv", "code", "moved")
    team.commit({})
    team.git("rebase", "-q", "main", "pr")
    assert [(each["kind"], each["by"]) for each in judge(team)["commits"][0]["changes"]] == [("added", "run")]


def test_a_squash_follows_a_chain_of_renames(team):
    team.commit({"new": CODE.upper()})
    team.git("branch", "-f", "main")
    work(
        team,
        " && git commit -qam step && ".join(["echo x >> new", "git mv code old", "git mv new code", "true"]),
    )
    message = team.git("log", "-1", "--format=%B")
    team.git("reset", "-q", "--soft", "main")
    team.git("commit", "-qm", message)
    assert verdicts(judge(team)) == ["run"]


def test_a_commit_must_have_the_rest_of_what_the_target_has_partly_done(team):
    work(team, "sed -i 's/^line 5$/five/; s/^line 15$/&\\nguard/' code")
    on_main(team, {"code": CODE.replace("line 5\n", "five\n")})
    team.git("rebase", "-q", "main")
    assert verdicts(judge(team)) == ["run"]
    team.git("checkout", "main", "code")
    message = team.git("log", "-1", "--format=%B") + "# Conflicts:\n#\tcode\n\nSigned-off-by: Me"
    team.git("commit", "-q", "--amend", "--allow-empty", "-m", message)
    assert refusals(judge(team, status=1)) == [("differs", "code:16 (lacks 1 line of the run)")]


def test_a_persons_mode_and_submodule_stay_theirs_in_a_line_of_runs(team):
    add_submodule(team)
    team.run("echo a > a")
    team.abx("shell", "last", "--", "sh", "-c", "chmod +x code; echo mine >> library/code")
    take(team, go_on(team, "echo 1 >> code && git commit -qam A && echo 2 >> code"))
    whole = [each for judged in judge(team)["commits"] for each in judged["changes"] if each["kind"] == "file"]
    assert [(each["path"], each["by"]) for each in whole] == [("code", "person"), ("library", "person")]


def test_a_run_that_was_rewound_retried_or_spread_over_repositories_keeps_its_lines(team):
    team.git("clone", "-q", team.repo, other := team.root / "other")
    team.git("checkout", "-q", "main")
    first = run_script(team, ["echo one >> code", "echo dropped >> code"], others={"more": []})
    team.git("checkout", "-qB", "pr")
    second = take(team, go_on(team, "echo two >> code", "--at", "1"))
    assert authors(team, judge(team)) == {"one": first["id"], "two": second["id"]}
    command = "n=$(cat n 2>/dev/null | wc -l); echo try$n >> n; echo far$n >> /with/other/far"
    last = team.run(command, "--with", other, "--verify", "grep try1 n", "--retries", "1")
    team.abx("apply", f"{last['id']}:other", "--branch", "fix")
    report = judge(team, commits="HEAD..fix", cwd=other)
    assert [each["run"] for each in report["commits"][0]["changes"]] == [last["parent"]["run"], last["id"]]


def test_each_of_a_line_of_runs_has_its_own_lines_and_a_person_theirs(team):
    team.write({"code": CODE + "dirty\n", "carried": "mine\n"})
    first = team.run("echo one >> code; echo secret >> code; echo also >> carried", "--dirty")
    team.abx("shell", "last", "--", "sh", "-c", "echo typed >> code")
    second = go_on(team, "sed -i /secret/d code; echo two >> code")
    team.git("reset", "-q", "--hard")
    team.git("clean", "-qf")
    take(team, second)
    by = {
        "dirty": "person",
        "mine": "person",
        "typed": "person",
        "one": first["id"],
        "also": first["id"],
        "two": second["id"],
    }
    assert authors(team, judge(team)) == by


def test_a_line_of_runs_that_moved_to_a_new_base_or_was_pruned_keeps_its_authors(team):
    first = team.run("echo one > a")
    team.commit({"code": CODE + "theirs\n"})
    team.git("branch", "-f", "main")
    second = go_on(team, "echo two >> a", "--onto", "main")
    (team.state / "runs" / first["id"] / "patch").unlink()
    take(team, second)
    assert authors(team, judge(team)) == {"one": first["id"], "two": second["id"]}


def test_each_of_the_agents_commits_is_held_to_the_run(team):
    run = work(team, " && ".join([commit("A", a="draft"), commit("B", b="check"), commit("C", a="final")]))
    a, b, c = team.git("rev-list", "--reverse", "main..").split()
    assert authors(team, judge(team)) == dict.fromkeys(["draft", "check", "final"], run["id"])
    team.git("reset", "-q", "--hard", a)
    team.git("cherry-pick", c)
    assert refusals(judge(team, status=1)) == [("differs", "b:1 (lacks 1 line of the run)")]
    team.git("reset", "-q", "--hard", a)
    amend(team, {"a": "draft\nsmuggled\n"})
    assert refusals(judge(team, status=1)) == [("differs", "a:2")]
    team.git("reset", "-q", "--hard", c)
    team.git("reset", "-q", "--soft", a)
    amend(team, {})
    assert verdicts(judge(team)) == ["run"]


def test_a_receipt_cannot_be_spent_twice(team):
    work(team, "sed -i 's/^line 5$/&\\nagain/' code")
    first = team.git("rev-parse", "HEAD").strip()
    team.commit({"code": CODE.replace("line 5\n", "line 5\nagain\nmine\n")})
    team.write({"code": CODE.replace("line 5\n", "line 5\nagain\nmine\nagain\n")})
    team.git("commit", "-qa", "-C", first)
    for base in ("main", "HEAD^"):
        assert refusals(judge(team, commits=f"{base}..HEAD", status=1)) == [("differs", "code:8")]


def test_a_squash_without_trailers_is_found_by_its_lines_and_a_likeness_is_not(team):
    runs = [work(team, EDIT), work(team, "sed -i 's/^more$/less/' code; echo new > new")]
    team.commit({"mine": "mine\n"})
    team.git("reset", "-q", "--soft", "main")
    team.git("commit", "-qm", "All of it")
    assert authors(team, judge(team)) == {
        "five": runs[0]["id"],
        "less": runs[1]["id"],
        "new": runs[1]["id"],
        "mine": "person",
    }
    team.git("commit", "-q", "--amend", "-m", "Mine\n\nAgentbox-Edited-By: me")
    assert verdicts(judge(team)) == ["person"]
    team.git("reset", "-q", "--hard", "main")
    team.commit({"code": CODE.replace("line 5\n", "five\n")})
    assert verdicts(report := judge(team)) == ["person"] and report["runs"] == []


def test_a_squash_that_ends_in_a_runs_trailers_may_hold_a_persons_work(team):
    team.commit({"mine": "mine\n"})
    work(team, EDIT)
    team.git("-c", "core.editor=true", "-c", "sequence.editor=sed -i 2s/pick/squash/", "rebase", "-qi", "main")
    assert verdicts(judge(team)) == ["mixed"]


def test_the_same_run_may_be_applied_in_several_ways(team):
    run = team.run(commit("A", a="draft") + " && " + commit("B", a="final", b="b"))
    for branch, *argv in (("parts",), ("one", "--squash"), ("some", "a")):
        team.abx("apply", run["id"], "--branch", branch, *argv)
    for branch in ("parts", "one", "some"):
        assert set(verdicts(judge(team, commits=f"main..{branch}"))) == {"run"}


def test_an_attached_receipt_holds_no_source_and_no_line_that_was_not_committed(team):
    team.write({".env": "hunter2\n"})
    team.run("echo hunter2 > code", "--dirty")
    (team.repo / ".env").unlink()
    run = take(team, go_on(team, "echo unmistakable > code"))
    stored = team.git("show", run["ref"])
    assert "unmistakable" not in stored and ".env" not in team.git("show", f"{run['ref']}:lines.json")
    (file,) = json.loads(team.git("show", f"{run['ref']}:lines.json"))["files"]
    assert sum(span[0] for span in file["spans"]) == 21
    assert len(team.git("rev-list", "--objects", run["ref"]).splitlines()) == 6


def test_receipts_go_with_a_pull_request_and_outlast_its_squash(team):
    remote = add_remote(team)
    team.git("push", "-q", "origin", "main")
    abandoned = team.run("echo abandoned > a")
    team.abx("apply", "--branch", "abandoned")
    run = team.run(EDIT)
    push_request(team, "--branch", "fix")
    assert abandoned["id"] != run["id"] and len(team.git("ls-remote", "origin", "refs/agentbox/*").splitlines()) == 1
    team.git("merge", "-q", "--squash", "fix")
    team.git("commit", "-qm", "Squashed (#1)")
    team.git("push", "-q", "origin", "pr", ":fix")
    team.git("-C", remote, "gc", "-q", "--prune=now")
    there = clone(team, remote)
    assert team.json("receipts", "fetch", cwd=there["cwd"])["refs"]
    assert [each["run"]["id"] for each in judge(team, **there)["runs"]] == [run["id"]]
    assert not (team.root / "none").exists()


def test_plain_git_carries_receipts_once_it_follows_them(team):
    remote = add_remote(team)
    team.git("push", "-q", "origin", "main")
    there = clone(team, remote)
    for cwd in (team.repo, there["cwd"], there["cwd"]):
        team.abx("receipts", "follow", cwd=cwd)
    run = work(team, EDIT)
    team.git("fetch", "-q", "--prune")
    team.git("push", "-q", "origin", "pr", "main:spare")
    team.git("push", "-q", "origin", ":spare")
    team.git("pull", "-q", cwd=there["cwd"])
    assert [each["run"]["id"] for each in judge(team, **there)["runs"]] == [run["id"]]
    team.write({".git/hooks/pre-push": "#!/bin/sh\n"})
    assert "abx receipts push" in team.abx("receipts", "follow", status=125).stderr
    assert (team.repo / ".git/hooks/pre-push").read_text() == "#!/bin/sh\n"


def test_what_is_missing_or_shallow_is_refused_with_what_to_fetch(team):
    remote = add_remote(team)
    team.git("-C", remote, "config", "uploadpack.allowFilter", "true")
    work(team, EDIT)
    team.commit({"code": "all new\n"})
    team.git("push", "-q", "origin", "main", "pr")
    there = clone(team, remote)
    report = judge(team, status=1, **there)
    assert verdicts(report) == ["unproven", "person"] and "abx receipts fetch" in report["refusals"][0]["reason"]
    assert len(team.json("receipts", "push")["refs"]) == 1 and team.json("receipts", "push")["refs"] == []
    cases = {"--depth=1": "--unshallow", "--filter=blob:none": "--refetch --no-filter", "--single-branch": None}
    for option, fix in cases.items():
        shutil.rmtree(there["cwd"])
        clone(team, remote, "--no-single-branch", option)
        team.abx("receipts", "fetch", cwd=there["cwd"])
        said = team.abx("verify-range", "origin/main", "--signer", team.did, cwd=there["cwd"], status=125).stderr
        assert f"`git fetch{' ' + fix if fix else ''}`" in said
        if fix:
            team.git("fetch", "-q", "--no-auto-gc", *fix.split(), cwd=there["cwd"])
            assert verdicts(judge(team, **there)) == ["run", "person"]


@pytest.mark.parametrize("damage", ["receipt.json", "lines.json", "lines.dsse.json", "earlier.json", "all", "missing"])
def test_a_damaged_or_swapped_receipt_never_passes(team, damage):
    other = work(team, "echo other > other")
    team.run(EDIT)
    run = take(team, go_on(team, "echo two > two"))
    ours, theirs = (team.git("ls-tree", each["ref"]).splitlines() for each in (run, other))
    mixed = [b if damage == "all" or b.endswith("\t" + damage) else a for a, b in zip(ours, theirs)]
    tree = team.git("mktree", stdin="\n".join(mixed[damage == "missing" :]) + "\n").strip()
    team.git("update-ref", run["ref"], team.git("commit-tree", "-m", "x", tree).strip())
    report = judge(team, status=1)
    assert verdicts(report) == ["run", "unproven"] and run["ref"] in report["refusals"][0]["reason"]
    assert ("swapped" in report["refusals"][0]["reason"]) == (damage in ("all", "receipt.json"))


def test_anothers_receipt_or_a_bare_claim_proves_nothing(team):
    stranger = {"AGENTBOX_STATE": str(team.root / "stranger")}
    take(team, team.run(EDIT, env=stranger), env=stranger)
    assert did_of(team) == team.did and refusals(judge(team, status=1))[0][0] == "signers"
    team.git("commit", "-q", "--amend", "-m", "No trailers")
    assert verdicts(judge(team)) == ["person"]
    team.git("commit", "-q", "--amend", "-m", "Fix\n\nAgentbox-Run: 0123")
    assert refusals(judge(team, status=1))[0][0] == "receipt"


def test_a_receipt_in_a_note_serves_too(team):
    run = work(team, EDIT)
    assert receipt_named(team.git("log", "-1")) in run["ref"]
    team.git("update-ref", "-d", run["ref"])
    team.git("notes", "--ref", "receipts", "add", "-F", "-", stdin=team.abx("export").stdout)
    assert verdicts(judge(team)) == ["run"]


def test_a_range_that_cannot_be_judged_says_why(team):
    team.commit({"a": "a\n", "agentbox.toml": "broken ["})
    for commits, why in {
        "pr..main": "target branch first",
        "main...pr": "two dots",
        "..pr": "two dots",
        "nowhere": "fetch",
    }.items():
        assert why in team.abx("verify-range", commits, "--signer", team.did, status=125).stderr
    assert "--signer" in team.abx("verify-range", "main", status=125).stderr
    team.abx("verify-range", "main", "--signer", "", status=2)
    assert verdicts(judge(team)) == ["person"]
