"""`abx report`."""

import csv
import io

from support.scripted import run_script
from support.teams import did_of

PRICES = "prices.m = {input = 1000, output = 10000}\n"


def test_a_state_and_its_receipts_give_the_same_sums(world):
    priced = run_script(world, ["curl -s http://refused.test"], settings=PRICES)
    failed = world.run("exit 1", status=1)
    world.git("clone", "-q", world.repo, other := world.home / '=1+"2')
    elsewhere = world.run("true", cwd=other)
    assert [each["project"] for each in world.json("report")["projects"]] == [str(other), str(world.repo)]
    ours = world.json("report", "--since", "30d")["projects"][1]
    assert ours == {
        "project": str(world.repo),
        "runs": 2,
        "statuses": {"failed": 1, "unchecked": 1},
        "agents": {"custom": 2},
        "tokens": 220,
        "cost_usd": 0.4,
        "unpriced": 1,
        "hosts": {f"127.0.0.1:{world.model.port}": 2},
        "refusals": {"refused.test:80": 1},
    }
    assert "$0.4000, and not known for 1 run; 220 tokens" in world.abx("report").stdout
    assert sum(each["runs"] for each in world.json("report", "--since", failed["started"])["projects"]) == 2
    assert "30d" in world.abx("report", "--since", "30", status=2).stderr

    folder = world.root / "receipts"
    files = {"a/1.json": priced, "a/copy.JSON": priced, "a/2.json": failed, f"{other.name}/3.json": elsewhere}
    world.write({name: world.abx("export", run["id"]).stdout for name, run in files.items()}, under=folder)
    from_receipts = ("--receipts", folder, "--signer", did_of(world))
    assert world.json("report", *from_receipts)["projects"][1] == ours | {"project": "a"}
    rows = list(csv.DictReader(io.StringIO(world.abx("report", "--csv", *from_receipts).stdout)))
    assert [(row["project"], row["cost_usd"], row["agents"]) for row in rows] == [
        ("'" + other.name, "", "custom (1)"),
        ("a", "0.4", "custom (2)"),
    ]

    (folder / "a/2.json").write_text((folder / "a/2.json").read_text().replace("failed", "passed"))
    report = world.json("report", *from_receipts, status=1)
    assert [each["file"] for each in report["rejected"]] == [str(folder / "a/2.json")]
    assert report["projects"][1]["runs"] == 1
