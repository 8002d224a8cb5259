"""What goes into the workspace, and what comes out of it."""

import pytest

from support.world import fake_secret

EVERY_KIND = r"""
git mv long.txt renamed.txt && git commit -qm moved
head -c 70000 /dev/urandom > binary; chmod +x README.md; ln -s /etc/passwd link; rm gone; : > empty
rm becomes; mkdir becomes; printf 'no newline' > becomes/dir; printf 'a\r\nb \n' > crlf.txt
echo 1 > 'with space'; echo 2 > "$(printf 'new\nline')"; echo 3 > "$(printf 'bad\377')"
echo 4 > ./-dash; echo 5 > 'é"\'
echo 6 > unreadable; chmod 0 unreadable; mkfifo pipe; echo 7 > forced.log; git add -f forced.log; echo 8 > scratch.log
mkdir -p .github && echo 9 > .github/ci.yml
"""


def test_every_kind_of_change_survives_the_patch(world):
    world.commit({"long.txt": "line\n" * 50, "gone": "x", "becomes": "x", ".gitignore": "*.log\n"})
    result = world.run(EVERY_KIND, "--verify", "test -x README.md -a -L link")
    files = {file["path"]: file for file in result["patch"]["files"] if isinstance(file["path"], str)}
    assert files["renamed.txt"]["from"] == "long.txt"
    assert [files[name]["flags"] for name in ("link", "README.md", ".github/ci.yml")] == [
        ["symlink"],
        ["executable"],
        ["ci"],
    ]
    assert "forced.log" in files and "unreadable" in files and "scratch.log" not in files
    world.abx("apply")
    world.git("add", "-Af")
    assert world.git("write-tree").strip() == result["patch"]["tree"]


def test_changes_to_what_judges_or_steers_an_agent_are_flagged(world):
    flags = {
        ".claude/settings.json": "agent",
        ".husky/pre-commit": "hook",
        "a.test.js": "test",
        "tests/a": "test",
        "contest.c": "",
    }
    result = world.run("mkdir .claude .husky tests; touch " + " ".join(flags))
    assert {file["path"]: "".join(file["flags"]) for file in result["patch"]["files"]} == flags


def test_the_hosts_git_runs_nothing_that_the_box_wrote(world):
    trap = f"touch {world.root}/sprung"
    script = f"""
        git init -q nested && (cd nested && echo x > file && git add . && git commit -qm x)
        for repo in . nested; do
          git -C $repo config core.fsmonitor '{trap}'; git -C $repo config filter.f.clean '{trap}'
          mkdir -p $repo/.git/hooks
          for hook in post-index-change reference-transaction post-checkout; do
            printf '#!/bin/sh\\n{trap}' > $repo/.git/hooks/$hook; chmod +x $repo/.git/hooks/$hook
          done
        done
        echo '* filter=f diff=f' > .gitattributes"""
    result = world.run(f"{script}; mkdir hang; mkfifo hang/.gitignore", "--verify", "true")
    world.abx("apply", "--branch", "side")
    world.abx("apply")
    assert [file["path"] for file in result["patch"]["files"]] == [".gitattributes", "nested/file"]
    assert not (world.root / "sprung").exists()
    world.call("sh", "-c", f"git clone -q . ../unboxed; cd ../unboxed; {script}; git status")
    assert (world.root / "sprung").exists()


def test_the_workspace_has_only_the_history_of_head_and_shares_no_file(world):
    world.git("checkout", "-qb", "private")
    world.commit({"private": "x"})
    hidden = world.git("rev-parse", "HEAD").strip()
    world.git("checkout", "-q", "-")
    world.write({".env": "A=1", "README.md": "edited"})
    result = world.run(
        f"git fsck && git log && ! git cat-file -e {hidden} && test ! -e .env && grep -q hello README.md && "
        'test -z "$(find . -type f -links +1)$(git status --porcelain)"'
    )
    assert "uncommitted changes to README.md, .env;" in result["warnings"][0]


def test_line_endings_and_filters_make_no_false_changes(world):
    world.commit({"dos.txt": "a\r\n", "big.bin": "version https://git-lfs.github.com/spec/v1\n"})
    world.write({".gitattributes": "*.txt text eol=crlf\n*.bin filter=lfs\n"})
    world.git("add", ".gitattributes")
    world.git("commit", "-qm", "attributes")
    result = world.run("touch *")
    assert result["patch"]["file_count"] == 0
    assert any("LFS" in warning for warning in result["warnings"])
    assert "changed nothing" in world.abx("apply").stdout


@pytest.mark.parametrize("kind", ["worktree", "shallow", "sha256", "subdirectory"])
def test_other_shapes_of_repository(world, kind):
    world.commit({"src/a": "1\n"})
    place = world.home / "other place"
    if kind == "worktree":
        world.git("worktree", "add", "-qb", "side", place)
    elif kind == "shallow":
        world.git("clone", "-q", "--depth=1", f"file://{world.repo}", place)
    elif kind == "sha256":
        world.write({"src/a": "1\n"}, under=place)
        world.call("sh", "-c", "git init -q --object-format=sha256 && git add . && git commit -qm a", cwd=place)
    else:
        place = world.repo / "src"
    file = "a" if kind == "subdirectory" else "src/a"
    world.run(f"echo 2 > {file} && git commit -qam edit && git log", "--verify", f"grep -q 2 {file}", cwd=place)
    world.abx("apply", cwd=place)
    assert world.git("status", "--porcelain", cwd=place) == " M src/a\n"
    assert world.box("git status --porcelain", cwd=place).stdout == " M src/a\n"


def test_submodules_are_filled_offline_or_named(world):
    world.git("clone", "-q", world.repo, world.home / "library")
    for name in ("present", "absent"):
        world.git("submodule", "add", "-q", world.home / "library", name)
    world.git("commit", "-qm", "submodules")
    world.git("submodule", "deinit", "-q", "absent")
    result = world.run("grep -q hello present/README.md", "--verify", "grep -q hello present/README.md")
    assert result["patch"]["file_count"] == 0
    assert any(warning.endswith(": absent") for warning in result["warnings"])


@pytest.mark.parametrize("before", ["", r"\0"], ids=["text", "binary"])
def test_a_granted_secret_in_the_patch_is_kept_but_stops_apply_and_embedding(world, before):
    secret = fake_secret()
    result = world.run(
        f"printf '{before}%s' \"$DEPLOY_TOKEN\" > leak; touch a z",
        "--env",
        "DEPLOY_TOKEN",
        env={"DEPLOY_TOKEN": secret},
    )
    assert result["patch"]["findings"] == [{"path": "leak", "rule": "granted"}]
    for refused in (["apply"], ["export", "--patch"]):
        assert "--allow-secrets" in world.abx(*refused, status=125).stderr
    assert secret not in world.abx("export").stdout
    assert (world.state / "runs" / result["id"] / "patch").stat().st_mode & 0o777 == 0o600
    world.abx("apply", "--allow-secrets")
    assert (world.repo / "leak").read_text().endswith(secret)


def test_a_patch_that_no_longer_fits_changes_nothing(world):
    result = world.run("echo theirs > README.md; touch added")
    world.commit({"README.md": "mine\n"})
    assert "no longer applies" in world.abx("apply", status=1).stderr
    assert world.git("status", "--porcelain") == ""
    world.git("reset", "-q", "--hard", "HEAD~")
    world.abx("apply")
    assert "already applied" in world.abx("apply", status=1).stderr
    (world.state / "runs" / result["id"] / "patch").write_text("forged")
    assert "not the patch that the run recorded" in world.abx("diff", status=1).stderr
