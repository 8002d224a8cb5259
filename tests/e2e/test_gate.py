"""verify-receipt as a merge gate."""

import pytest


@pytest.fixture
def change(world):
    """A passed run on the branch `fix`, with its receipt."""
    world.commit(
        {
            "Makefile": "test:\n\ttest -e fixed\n",
            "sub/Makefile": "test:\n",
            ".github/signers": f"\ufeff# Us\r\n{world.json('id')['npub']}  the laptop\r\n",
        }
    )
    world.run("touch fixed", "--verify", "make test")
    world.abx("apply", "--branch", "fix")
    world.abx("export", "-o", world.root / "receipt.json")


def gate(world, *flags, **options):
    return world.json(
        "verify-receipt", world.root / "receipt.json", "--state", world.root / "verifier", *flags, **options
    )


def test_only_that_very_change_passes(world, change):
    good = {"--signers": ".github/signers", "--base": "HEAD", "--head": "fix", "--require-check": "make test"}
    assert gate(world, "--require-passed", *sum(good.items(), ()))["ok"]
    world.write({"others": world.json("id", "--state", world.root / "other")["did"], "none": "# Nobody\n"})
    for flag, value, status in [
        ("--signers", "others", 1),
        ("--base", "HEAD~", 1),
        ("--head", "HEAD", 1),
        ("--require-check", "make", 1),
        ("--signers", "none", 125),
        ("--signers", "README.md", 125),
        ("--head", "missing", 125),
        ("--base", "", 2),
    ]:
        world.abx(
            "verify-receipt", world.root / "receipt.json", *sum((good | {flag: value}).items(), ()), status=status
        )


def test_a_failed_run_a_check_elsewhere_and_an_insecure_mode_do_not(world, change):
    def unmet(*flags):
        world.abx("export", "-o", world.root / "receipt.json")
        return gate(world, *flags, status=1)["unmet"][0]

    world.run("true", "--verify", "make test", status=1)
    assert "not passed" in unmet("--require-passed")
    world.run("true", "--verify", "make test", cwd=world.repo / "sub")
    assert "did not pass" in unmet("--require-check", "make test")
    world.box("true", "--insecure-git-write")
    assert "insecure" in unmet("--signers", ".github/signers")


def test_a_rerun_needs_no_trust_in_the_signer(world, change):
    assert "--head" in world.abx("verify-receipt", world.root / "receipt.json", "--rerun", status=125).stderr
    rerun = gate(world, "--rerun", "--head", "fix")["rerun"]
    assert (rerun["status"], rerun["parent"]["relation"]) == ("passed", "reruns")
    world.run("touch fixed", "--verify", 'test -e fixed -a -n "$FAVOUR"', "--env", "FAVOUR=1")
    world.abx("export", "--patch", "-o", world.root / "receipt.json")
    assert gate(world, "--rerun", status=1)["rerun"]["status"] == "failed"
    assert gate(world, "--rerun", "--env", "FAVOUR=1")["ok"]


def test_a_receipt_in_a_git_note(world, change):
    script = """
        git fetch origin "$HEAD" +refs/notes/receipts:refs/notes/receipts
        git notes --ref receipts show "$HEAD" | abx verify-receipt - --signers .github/signers \\
            --base "$(git merge-base HEAD "$HEAD")" --head "$HEAD" --require-passed --require-check "make test" --rerun
    """
    world.git("clone", "-q", world.repo, world.root / "runner")
    env = {"AGENTBOX_STATE": str(world.root / "ci")}
    world.git("checkout", "-q", "fix")
    for status in (0, 1):
        world.git("notes", "--ref", "receipts", "add", "-F", world.root / "receipt.json", "fix")
        env["HEAD"] = world.git("rev-parse", "fix").strip()
        done = world.call("bash", "-ec", script, cwd=world.root / "runner", env=env, status=status)
        assert ("not those that the run ended with" if status else "Rerun") in done.stdout
        world.commit({"slipped in": str(status)})
