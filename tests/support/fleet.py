"""What the tests of jobs share."""

import json

COMMAND = "echo {task} > answer"


def write_tasks(world, count, command=COMMAND):
    rows = [{"task": f"t{n}", "command": command, "verify": f"grep -qx t{n} answer"} for n in range(count)]
    world.write({"tasks.jsonl": "\n".join(map(json.dumps, rows))}, under=world.root)
    return world.root / "tasks.jsonl"


def join_cluster(world, orchestrator, more="", secrets=None):
    """Returns the shared directory."""
    worker = world.abx("work", "--make-key", world.root / "secrets").stdout.strip()
    world.manifest(
        f"adapters.orchestrator = '{orchestrator}'\nfleet.directory = '{world.root}/shared'\n"
        f"fleet.worker = '{worker}'\nfleet.secrets = '{secrets or world.root / 'secrets'}'\n{more}"
    )
    return world.root / "shared"


def verified_tasks(world):
    """The task of every listed run, each of whose receipts is trusted for the owner but not signed by them."""
    owner, tasks = world.json("id")["did"], []
    for run in world.json("list", "--limit", "0"):
        world.abx("export", run["id"], "--patch", "-o", world.root / "receipt.json")
        verdict = world.json("verify-receipt", world.root / "receipt.json", "--signer", owner)
        assert (verdict["verdict"], verdict["issuer"], run["status"]) == ("trusted", owner, "passed")
        assert verdict["signer"] != owner
        tasks.append(run["task"])
    world.abx("verify-chain")
    return sorted(tasks)
