"""Replays, the gate and logins, from Python."""

import json
import os

import agentbox
import pytest


def test_from_a_failed_run_to_a_merged_change(world):
    runs = agentbox.open(manifest={"agents": {"good": {"command": ["touch", "fixed"]}}}).runs
    first = runs.run("custom", task="Fix it", command="touch begun", verify=["test -e fixed"], baseline=True)
    results = runs.replay(first, ["custom", "good"], jobs=1).wait()
    best = runs.best(results)
    assert (best.agent, best.parent["run"], first.baseline[0].passed) == ("good", first.id, False)
    assert [row["checks_passed"] for row in json.loads(runs.compare(runs.with_replays(first), "json"))] == [0, 0, 1]
    assert [run.patch.file_count for run in runs.best_of(2, "good", from_run=first).wait()] == [2, 2]
    assert runs.promote(best, "fix").name == "SKILL.md"

    commit = runs.commit(best, "fix")
    world.write({"signers": str(agentbox.State().identity().public_key)})
    receipt = agentbox.verify_receipt(runs.export(best, patch=True), signers="signers", save_patch="saved")
    assert (
        receipt.verdict == "trusted"
        and receipt.unmet(base="HEAD", head=commit, passed=True, checks="test -e fixed") == []
    )
    assert len(receipt.unmet(head="HEAD", checks=["make"])) == 2
    assert runs.rerun(receipt, patch="saved").wait().passed
    with pytest.raises(agentbox.DamagedError, match="tree"):
        runs.rerun(receipt, head="HEAD").wait()


def test_a_session_on_uncommitted_changes(world):
    world.write({"new": "x"})
    with agentbox.open().runs.session(dirty=True) as session:
        assert session.run("cat new").stdout == "x"
        assert session.finish().snapshot.file_count == 1


def test_login(world):
    agent = {
        "command": ["sh", "-c", "test -s ~/auth"],
        "login": ["sh", "-c", "echo x > ~/auth"],
        "login_files": ["auth"],
    }
    runs = agentbox.open(manifest={"agents": {"mine": agent}}).runs
    with open(os.devnull) as nothing:
        runs.login("mine", stdin=nothing.fileno())
    assert runs.run("mine", task="x").exit_status == 0
    assert [runs.logout("mine"), runs.logout("mine")] == [True, False]
    assert "[agents.gemini]" in agentbox.Manifest.built_in()
