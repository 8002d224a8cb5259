"""The merge check on a range, receipts' travels, and audits."""

from datetime import datetime, timedelta

import agentbox
import pytest

from support.daily import add_remote
from support.teams import amend, make_key, start_team


@pytest.fixture
def runtime():
    with agentbox.open(".") as opened:
        yield opened


def test_a_range_is_judged_checked_and_shared(world, runtime):
    start_team(world)
    remote = add_remote(world)
    file, public = make_key(world, "mine")
    result = runtime.runs.run("custom", task="t", command="echo a > a", verify=["test ! -e b"])
    landing = runtime.runs.land(result, branch="fix", sign_with=file)
    report = agentbox.verify_range("main..fix", world.repo, signer=public, at=datetime.now())
    assert report and report.runs[0].run.id == result.id and report.runs[0].receipt.startswith(landing.receipt)
    assert report.commits[0].changes == [agentbox.JudgedChange("a", "added", 1, 1, "run", result.id)]
    assert runtime.runs.check_head(report).rerun.passed
    failed = runtime.runs.check_head(report, verify=["false"])
    assert not failed and "**rerun**" in failed.to_markdown() and report

    verified = agentbox.verify_receipt(runtime.runs.export(result, sign_with=[file]), signer=public)
    assert verified.verdict == "trusted" and verified.cosigners[0].startswith("SHA256:")
    assert agentbox.push_receipts("fix", world.repo) == [landing.receipt]
    world.git("clone", "-q", remote, other := world.root / "other")
    agentbox.follow_receipts(other)
    assert len(agentbox.fetch_receipts(other)) == 1 and (other / ".git/hooks/pre-push").exists()

    world.git("checkout", "-q", "fix")
    amend(world, {"b": "b\n"})
    (refusal,) = agentbox.verify_range("main", world.repo, signer=[public]).refusals
    assert (refusal.rule, refusal.places) == ("differs", ["b:1"])


def test_runs_and_receipts_are_summed_up(world, runtime):
    result = runtime.runs.run("custom", task="t", command="true")
    (project,) = runtime.runs.audit(timedelta(days=30)).projects
    assert (project.runs, project.agents, project.cost_usd, project.unpriced) == (1, {"custom": 1}, None, 1)
    assert runtime.runs.audit(datetime.now() + timedelta(hours=1)).projects == []
    world.write({"kept/a.json": runtime.runs.export(result), "kept/b.json": "{}"}, under=world.root)
    audit = agentbox.audit_receipts(world.root / "kept", "30d")
    assert list(audit.rejected) == [world.root / "kept/b.json"] and '"kept",1,' in audit.csv
