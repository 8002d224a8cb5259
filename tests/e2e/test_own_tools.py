"""A box has the user's own tools, and nothing else of where they lie."""

import pytest

from support.world import ABX, fake_secret


def put_in_path(world, directory, files):
    world.write(files, under=world.home)
    world.env["PATH"] = f"{world.home / directory}:{world.env['PATH']}"


@pytest.mark.parametrize(
    "directory, part",
    [
        (".nvm/versions/node/v20/bin", ".nvm/versions/node/v20/include/node/part"),
        (".pyenv/shims", ".pyenv/versions/3/part"),
        (".asdf/installs/zig/1", ".asdf/installs/zig/1/lib/part"),
        (".local/share/mise/installs/zig/1/bin", ".local/share/mise/installs/zig/1/std/part"),
        (".local/share/pnpm", ".local/share/pnpm/global/5/part"),
        ("opt/thing/bin", "opt/thing/lib/part"),
    ],
)
def test_a_script_finds_the_users_tool_with_its_parts(world, directory, part):
    put_in_path(
        world, directory, {f"{directory}/make": f"#!/bin/sh\ncat {world.home / part}", part: "own", "diary": ""}
    )
    world.commit({"check": "test $(make) = own"})
    assert world.run("sh check", "--verify", "sh check")["status"] == "passed"
    world.box(f"! touch {world.home / part} && ! test -e {world.home}/diary")
    assert [e for e in world.events("exec") if e["data"]["program"].endswith(f"{directory}/touch")] == []
    world.write({"agentbox.toml": "box.path = 'system'"})
    world.box("! sh check")


def test_of_a_folder_of_odds_and_ends_only_programs_without_secrets_are_shown(world):
    token = fake_secret("ghp_")
    files = {
        "bin/hello": "#!/bin/sh\necho hello",
        "bin/deploy": f"#!/bin/sh\nexport GITHUB_TOKEN={token}; echo deployed",
    }
    files |= {"bin/notes": token, "bin/old/key": token, "dotfiles/sync": f"#!/bin/sh\nTOKEN={token}"}
    put_in_path(world, "bin", files)
    (world.home / "bin/sync").symlink_to("../dotfiles/sync")
    (world.home / "bin/folder").symlink_to("../dotfiles")
    world.call("cp", "/bin/true", world.home / "bin/compiled")
    world.write({"script": f"compiled && hello; grep -Rs ghp_ {world.home}/bin {world.home}/dotfiles; deploy"})
    done = world.box("sh script", status=127)
    assert done.stdout == "hello\n" and 'add "deploy" to box.programs' in done.stderr
    world.manifest("box.programs = ['deploy']")
    assert "deployed" in world.box("sh script").stdout


def test_the_settings_in_an_install_tree_lose_their_secrets(world):
    token = fake_secret("npm_")
    put_in_path(
        world,
        "node/bin",
        {"node/bin/x": "", "node/include/node/a": "", "node/etc/npmrc": f"fund=false\n//a/:_authToken={token}"},
    )
    shown = world.box(f"cat {world.home}/node/etc/npmrc").stdout
    assert "fund=false" in shown and token not in shown


def test_a_checkout_whose_bin_is_in_path_shows_only_its_programs_parts(world):
    put_in_path(
        world,
        "other/bin",
        {f"other/{name}/x": "#!/bin/sh" for name in ("bin", "lib/python3", "libexec", ".git", "src")},
    )
    assert world.box(f"ls -A {world.home}/other").stdout.split() == ["bin", "lib", "libexec"]


def test_a_repository_of_dotfiles_does_not_take_the_tools_in_home_for_its_own(world):
    put_in_path(world, "node/bin", {"node/bin/tool": "#!/bin/sh", "node/include/node/a": "", ".gitignore": "*"})
    world.repo = world.home
    world.git("init", "-q")
    world.git("commit", "-qm", "empty", "--allow-empty")
    world.run("tool", "--verify", "tool")


def test_homebrews_data_stays_out(world):
    put_in_path(world, "brew/bin", {f"brew/{name}/x": "" for name in ("bin", "Cellar", "opt", "var", "etc")})
    assert world.box(f"ls {world.home}/brew").stdout.split() == ["Cellar", "bin", "opt"]


def test_a_folder_of_the_project_in_path_means_the_copys(world):
    world.commit({"bin/answer": "#!/bin/sh\necho 1"})
    world.env["PATH"] = f"{world.repo}/bin:{world.env['PATH']}"
    world.commit({"check": "test $(answer) = 1"})
    assert world.run("true", "--verify", "sh check")["status"] == "passed"
    assert world.run("sed -i s/1/2/ bin/answer", "--verify", "sh check", status=1)["status"] == "failed"
    for manifest in ("", "box.path = 'system'"):
        world.write({"agentbox.toml": manifest})
        world.run("true", "--verify", "answer")
        world.run("rm bin/answer", "--verify", "answer", status=1)


def test_an_active_environment_stands_in_only_while_the_copy_has_none(world):
    world.commit(
        {
            ".gitignore": ".venv\nnode_modules",
            ".venv/pyvenv.cfg": "",
            ".venv/bin/tool": "#!/bin/sh",
            "node_modules/.bin/lint": "#!/bin/sh",
        }
    )
    world.env["PATH"] = f"{world.repo}/.venv/bin:{world.repo}/node_modules/.bin:{world.env['PATH']}"
    world.run("tool && ! lint", "--verify", "tool")
    # The agent itself may be installed in the project.
    assert not world.run("lint", "--verify", "lint", status=1)["exit_status"]
    world.manifest("verify.setup = ['mkdir -p .venv/bin']")
    world.run("true", "--verify", "tool", status=1)


def test_a_version_manager_behind_a_link_works_and_its_versions_lose_their_secrets(world):
    token = fake_secret("pypi-")
    shim = f"#!/bin/sh\ncat {world.home}/.pyenv/versions/3/pip.conf"
    files = {
        "bin/pyenv": "#!/bin/sh",
        "shims/python": shim,
        "versions/3/pip.conf": f"[global]\nindex-url = https://me:{token}@a.test",
    }
    world.write(files, under=world.home / "disk/pyenv")
    (world.home / ".pyenv").symlink_to("disk/pyenv")
    world.env["PATH"] = f"{world.home}/.pyenv/shims:{world.home}/.pyenv/bin:{world.env['PATH']}"
    shown = world.box("python").stdout
    assert "[global]" in shown and token not in shown


def test_many_scripts_and_a_local_folder_that_is_a_link(world):
    files = {f"disk/local/bin/s{n}": f"#!/bin/sh\necho {n}" for n in range(290)}
    world.write(files | {"disk/local/bin/env": "", "disk/local/share/keyring": ""}, under=world.home)
    (world.home / ".local").symlink_to("disk/local")
    world.env["PATH"] = f"{world.home}/.local/bin:{world.env['PATH']}"
    script = f"for n in 1 99; do s$n; done; ! test -e {world.home}/disk/local/share"
    assert world.call("prlimit", "--nofile=256", ABX, "exec", "sh", "-c", script).stdout == "1\n99\n"


def test_links_that_a_box_left_do_not_show_the_next_one_more(world):
    world.write({"private/bin/python": "#!/bin/sh\necho private", "private/lib/python3/a": ""}, under=world.home)
    world.env["PATH"] = f"{world.repo}/tools:{world.repo}/.venv/bin:{world.env['PATH']}"
    private = world.home / "private/bin"
    world.box(
        f"ln -s {private} tools && mkdir -p .venv/bin && touch .venv/pyvenv.cfg && ln -s {private}/python .venv/bin"
    )
    world.box(f"! test -e {private}")
    world.run(f"! test -e {private}")


def test_an_environment_whose_python_is_in_home(world):
    base = world.home / ".local/share/uv/python/cpython-3/bin"
    world.call(
        "sh", "-c", f"mkdir -p {base} && cp -L /usr/bin/python3 {base} && {base}/python3 -m venv --without-pip .venv"
    )
    assert world.box(".venv/bin/python -c 'print(6 * 7)'").stdout == "42\n"


def test_packages_that_pip_installed_for_the_user(world):
    site = world.call("python3", "-m", "site", "--user-site", status=None).stdout.strip()
    world.write({f"{site}/mine.py": "print('mine')"})
    assert world.box("python3 -c 'import mine'").stdout == "mine\n"
