"""Taking a run's work from Python."""

from datetime import timedelta

import agentbox


def test_checkout_markers_changed_checks_and_pruning(world):
    world.git("config", "filter.turn.clean", "tr a-z n-za-m")
    world.git("config", "filter.turn.smudge", "tr a-z n-za-m")
    world.commit({".gitignore": "*.log\n", ".gitattributes": "vault filter=turn\n", "vault": "abc\n", "check": "false"})
    runs = agentbox.open().runs
    command = "cp vault a.log; echo true > check; echo theirs > README.md"
    result = runs.run("custom", task="x", command=command, verify=["sh check"], filters=["turn"])
    assert result.kept == agentbox.Kept(1, ["a.log"]) and result.checks[0].changed == ["check"]
    assert runs.choose() == result and not result.recovered

    receipt = agentbox.verify_receipt(runs.export(result))
    assert "changed check" in receipt.unmet(passed=True)[0]
    assert receipt.unmet(passed=True, allow_changed_checks=True) == []

    world.commit({"README.md": "mine\n"})
    assert runs.apply_with_markers(result) == ["README.md"]
    pruned = runs.prune(timedelta(0))
    assert pruned.pruned == [] and pruned.unapplied == [result]
    assert runs.checkout(result, world.root / "out") == [] and (world.root / "out/a.log").read_text() == "abc\n"
    assert runs.prune(timedelta(0)).pruned == [result.id]
