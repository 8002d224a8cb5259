"""A verifier that was written from the format page, on other people's libraries, agrees with ours."""

import base64
import json
import shutil

from support.teams import make_key
from support.world import ABX, BUILD, SOURCE, wait_until


def edits(receipt):
    events = receipt["events"]
    statement = json.loads(base64.b64decode(receipt["payload"]))
    statement["predicate"]["status"] = "better"
    yield {"payload": base64.b64encode(json.dumps(statement).encode()).decode()}
    yield {"note": "approved"}
    yield {"patch": ["AAAA"]}
    yield {"messages": ["AAAA"]}
    yield {"events": [*events, {"seq": 99}]}
    if events:
        yield {"events": events[:-1]}
        yield {"events": events[::-1]}
        yield {"events": [events[0], events[1] | {"data": {}}, *events[2:]]}
    if "proofs" in receipt:
        yield {"proofs": [proof[:-1] for proof in receipt["proofs"]]}


def test_both_verifiers_give_the_same_verdicts(world):
    shutil.copytree(SOURCE / "examples/node", world.root / "node", ignore=shutil.ignore_patterns("node_modules"))
    (world.root / "node/node_modules").symlink_to(BUILD / "interop/node_modules")

    def verdict(receipt, *signer):
        file = world.root / "receipt.json"
        file.write_text(json.dumps(receipt))
        ours = world.json("verify-receipt", file, *[f"--signer={did}" for did in signer], status=None)["verdict"]
        assert (
            world.call("node", world.root / "node/verify-receipt.js", file, *signer, status=None).stdout == ours + "\n"
        )
        return ours

    world.run(r"printf 'é\U0001F600\377\001\n'; echo 0.1 > new", "--verify", "true")
    me, other = world.json("id")["did"], world.json("id", "--state", world.root / "other")["did"]
    key, _ = make_key(world, "key")
    for flags in (["--patch"], ["--steps"], ["--events", "none"], ["--events", "0,3,8"], ["--sign-with", key]):
        receipt = json.loads(world.abx("export", *flags).stdout)
        assert [verdict(receipt), verdict(receipt, me), verdict(receipt, other)] == [
            "intact",
            "trusted",
            "wrong_signer",
        ]
        assert {verdict(receipt | edit, me) for edit in edits(receipt)} == {"altered"}
    world.spawn(ABX, "exec", "sleep", "600")
    wait_until(lambda: world.json("show")["status"] == "running")
    assert verdict(json.loads(world.abx("export").stdout), me) == "unsealed"
