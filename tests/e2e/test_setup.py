"""verify.setup: its own hosts, its cache, and checks that never see what the agent touched."""

import pytest

INSTALL = "mkdir node_modules && date +%s%N > node_modules/stamp && cp node_modules/stamp ~/stamp"


def setups(world):
    return sum(event["data"]["role"] == "setup" for event in world.events("command.start"))


def test_it_is_cached_by_lockfile_and_the_checks_get_a_clean_copy(world):
    world.commit({"package-lock.json": "1"})
    world.manifest(f"[verify]\nsetup = ['{INSTALL}']\ncommands = ['cmp node_modules/stamp ~/stamp']")
    result = world.run("cmp node_modules/stamp ~/stamp && echo spoiled > node_modules/stamp && git add -A")
    assert (result["patch"]["file_count"], setups(world)) == (0, 1)
    world.commit({"source": "x"})
    world.run("cmp node_modules/stamp ~/stamp")
    assert setups(world) == 0
    for _ in range(2):
        world.run("echo 2 > package-lock.json")
        assert setups(world) == 1
    world.abx("prune", "--older-than", "0")
    world.run("true")
    assert setups(world) == 1


@pytest.mark.parametrize(
    "setup, check",
    [
        ("mkdir build && cp s* build/copy", "grep -q new build/copy"),
        (
            """mkdir .venv && cp s* .venv/copy && echo '{"url": "file:///workspace"}' > .venv/direct_url.json""",
            "grep -q new .venv/copy",
        ),
    ],
)
def test_what_is_built_from_the_sources_is_not_cached(world, setup, check):
    world.commit({"package-lock.json": "1", "source": "old"})
    world.manifest(f"[verify]\nsetup = ['''{setup}''']\ncommands = ['{check}']")
    world.run("echo new > source")


def test_a_patch_cannot_lead_the_cache_out_of_the_workspace(world):
    world.commit({"package-lock.json": "1", "app/a": "x"})
    (world.root / "outside").mkdir()
    world.manifest("[verify]\nsetup = ['mkdir app/node_modules']\ncommands = ['true']")
    world.run(f"rm -r app; ln -s {world.root}/outside app", status=1)
    assert list((world.root / "outside").iterdir()) == []


def test_only_the_setup_reaches_its_hosts(world):
    world.manifest("[verify]\nsetup = ['getent hosts packages.test']\nsetup_allow = ['packages.test']")
    result = world.run("! getent hosts packages.test", "--verify", "! getent hosts packages.test")
    assert [check["passed"] for check in result["checks"]] == [True, True]
    assert result["policy"]["egress"]["allow"] == []


def test_nvm_gives_the_version_that_the_project_names(world):
    for version in ("v18.9.0", "v18.20.1", "v180.0.0"):
        world.write(
            {"bin/node": f"#!/bin/sh\necho {version}", "include/node/a": ""},
            under=world.home / ".nvm/versions/node" / version,
        )
    world.commit({".nvmrc": "18\n", "package.json": '{"scripts": {"test": "x"}}'})
    world.abx("init")
    assert world.box("node").stdout == "v18.20.1\n"


@pytest.mark.parametrize(
    "files, setup, check",
    [
        ({"pnpm-lock.yaml": "", "pnpm-workspace.yaml": ""}, "pnpm install", "pnpm -r test"),
        ({"yarn.lock": "", "package.json": '{"scripts": {"test": "x"}}'}, "yarn install", "yarn test"),
        ({"uv.lock": "", "pyproject.toml": "[tool.pytest]"}, "uv sync", ".venv/bin/python -m pytest -q"),
        ({"requirements.txt": "", "test_a.py": ""}, "-r requirements.txt pytest", ".venv/bin/python -m pytest -q"),
        ({"Cargo.toml": ""}, "cargo fetch", "cargo test --offline"),
        ({"go.mod": ""}, "go mod download", "go test ./..."),
    ],
)
def test_init_knows_the_toolchain(world, files, setup, check):
    world.write(files)
    policy = world.json("init")["policy"]
    assert setup in policy["setup"][0] and policy["checks"] == [check]
    assert policy["setup_allow"] and not policy["egress"]["allow"]
