"""Every example runs, and the documentation's code comes from them."""

import json
import re
import shutil
import sys
import textwrap

import pytest

from support.world import BUILD, SOURCE, fake_secret

EXAMPLES = SOURCE / "examples"


def test_the_cpp_host_streams_a_runs_events(world):
    world.write({"agentbox.toml": "agents.mine.command = ['touch', '{task}']"})
    *events, last = world.call(BUILD / "bin/run_agent", "mine", "fixed", "test -e fixed").stdout.splitlines()
    assert last == "passed, trusted" and list(map(json.loads, events)) == world.events()


def test_the_cpp_audit_log_ends_in_a_receipt(world):
    receipt = world.call(
        BUILD / "bin/audit_log", world.root, "today", stdin=json.dumps({"password": fake_secret()}) + "\n"
    ).stdout
    assert json.loads(receipt)["events"][0]["data"] == {"password": "[SECRET]"}
    assert world.json("verify-receipt", "-", stdin=receipt)["verdict"] == "intact"


def test_the_agent_loop_makes_a_receipt_that_opens_the_merge_gate(world):
    shutil.copytree(EXAMPLES / "demo/project", world.repo, dirs_exist_ok=True)
    world.commit({".gitignore": "receipt.json\n"})
    assert "passed" in world.call(sys.executable, EXAMPLES / "python/agent_loop.py").stdout
    world.abx("apply")
    world.commit({})
    me, other = (world.json("id")["did"], world.json("id", "--state", world.root / "other")["did"])

    def gate(*argv):
        done = world.call(sys.executable, EXAMPLES / "python/merge_gate.py", "receipt.json", *argv, status=None)
        return done.returncode, done.stdout + done.stderr

    assert gate(me, "HEAD", "./test.sh")[0] == 0
    for argv, words in (
        ((other, "HEAD", "./test.sh"), "wrong_signer"),
        ((me, "HEAD~", "./test.sh"), "not those that the run ended with"),
        ((me, "HEAD", "make lint"), "did not pass"),
    ):
        status, said = gate(*argv)
        assert status == 1 and words in said


@pytest.mark.parametrize("page", ["README.md", "docs/live.md"])
def test_the_first_code_of_a_page_is_taken_from_the_examples(page):
    sources = [path.read_text() for path in [*EXAMPLES.glob("cpp/*"), *EXAMPLES.glob("python/*.py")]]
    snippets = re.findall(r"```(?:cpp|python)\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)[:2]
    assert len(snippets) == 2
    for snippet in snippets:
        assert any(textwrap.indent(snippet, indent) in source for source in sources for indent in ("", "  ")), snippet
