"""Downloads last between a project's runs, and nothing that an agent wrote reaches the host's or the checks'."""

from support.world import ABX, World, wait_until

FILE = "~/.cache/pip/wheel"
# Says what it found, and then "downloads" the wheel unless it has it. It is never skipped, since it reads `input`.
SETUP = f"""[verify]
setup = ['cat input; mkdir -p ~/.cache/pip; (cat {FILE} || echo none) > found; test -e {FILE} || cp input {FILE}']"""


def found_by_the_checks(world, agent, *argv):
    world.run(agent, "--verify", "echo found $(cat found)", *argv)
    return world.events("output")[-1]["data"]["text"].split()[-1]


def test_a_cache_lasts_between_runs_and_commands_of_one_project(world):
    world.run(f"echo kept > {FILE}")
    world.run(f"grep kept {FILE}", "--verify", f"! test -e {FILE}")
    world.abx("replay", status=1)
    assert world.box(f"cat {FILE}").stdout == "kept\n"
    assert not (world.home / ".cache").exists()

    other = World(world.root / "other")
    other.box(f"! test -e {FILE}", "--state", world.state)
    world.write({"agentbox.toml": "box.cache = false"})
    world.box(f"! test -e {FILE}")
    (world.repo / "agentbox.toml").unlink()
    world.abx("prune", "--older-than", "0.001s")
    world.box(f"! test -e {FILE}")


def test_runs_at_once_have_a_cache_each(world):
    first = world.spawn(
        ABX, "exec", "sh", "-c", f"echo first > {FILE}; touch up; until [ -e go ]; do sleep .05; done; cat {FILE}"
    )
    wait_until((world.repo / "up").exists)
    world.box(f"! test -e {FILE} && echo second > {FILE}")
    world.abx("prune", "--older-than", "0.001s")
    world.write({"go": ""})
    assert first.communicate()[0] == "first\n"


def test_the_checks_start_with_the_bases_downloads_and_never_an_agents(world):
    world.commit({"agentbox.toml": SETUP, "input": "base", ".gitignore": "found"})
    assert found_by_the_checks(world, f"grep base {FILE} && echo poison > {FILE} && echo patch > input") == "base"
    world.commit({"input": "later"})
    assert found_by_the_checks(world, f"grep base {FILE} && echo patch > input") == "base"


def test_downloads_pass_only_to_commits_that_descend_from_theirs(world):
    world.commit({"agentbox.toml": SETUP, "input": "main", ".gitignore": "found"})
    world.git("checkout", "-qb", "stranger")
    world.commit({"input": "poison"})
    world.run("true")
    # This set-up sees the same files as main's would, but starts with the poison.
    world.commit({"input": "main"})
    assert found_by_the_checks(world, "true") == "poison"
    world.git("checkout", "-q", "-")
    assert found_by_the_checks(world, "true") == "none"


def test_links_in_a_cache_lead_nowhere_on_the_host(world):
    outside = world.home / "outside"
    outside.mkdir()
    world.run(
        f"cd /run/agentbox/cache && ln -s {outside} cache-pip/folder && rmdir cache-uv && ln -s {outside} cache-uv"
    )
    world.manifest(
        "verify.setup = ['mkdir -p ~/.cache/pip/folder ~/.cache/uv && touch ~/.cache/pip/folder/a ~/.cache/uv/a']"
    )
    world.run("test -e ~/.cache/pip/folder/a -a -e ~/.cache/uv/a")
    assert list(outside.iterdir()) == []
