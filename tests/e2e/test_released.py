"""What each release stored keeps opening."""

import json
import tarfile

import pytest

from support.keep_release import STORED


def holds(now, before):
    """A later release may add members."""
    if isinstance(before, dict):
        return all(holds(now.get(key), value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize("archive", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_state_directory_a_backup_and_a_receipt_open_whole(world, archive, restored):
    kept = world.root / "kept"
    with tarfile.open(archive) as files:
        files.extractall(kept)
    did = (kept / "did").read_text()
    assert world.json("verify-receipt", kept / "receipt.json", "--signer", did)["verdict"] == "trusted"
    if restored:
        world.abx("restore", kept / "backup")
    else:
        world.env["AGENTBOX_STATE"] = str(kept / "state")
        assert world.json("secret", "list") == ["KEPT"]
    for question, before in json.loads((kept / "answers.json").read_text()).items():
        # They were asked in the runs' own project, where "last" is that run.
        last = [world.json("list")[0]["id"]] if question.split()[0] in ("show", "diff") else []
        now = world.abx(*question.split(), *last).stdout
        if "--json" in question:
            now, before = (json.loads("[" + text.replace("}\n{", "},{") + "]") for text in (now, before))
        assert holds(now, before), question
    for run in world.json("list"):
        receipt = world.abx("export", run["id"], "--events", "none").stdout
        world.abx("verify-receipt", "/dev/stdin", "--signer", did, stdin=receipt)
    world.run("true")
    world.abx("memory", "store", "later", "still writable")
    world.abx("verify-chain")
