"""Git as people have it: trees that move, submodules, filters, partial clones and big files."""

import os
import subprocess
import sys

import pytest

from support.world import ABX

ROT13 = "tr a-z n-za-m"


def test_a_hunk_lands_where_it_belongs_after_the_tree_has_moved(world):
    body = "".join(f"    {name} = 1\n" for name in "abcLdef") + "\n"
    world.commit({"m.py": f"class Reader:\n{body}class Writer:\n{body}"})
    world.run("sed -i '14s/1/99/' m.py")
    world.git("mv", "m.py", "moved.py")
    world.commit({"moved.py": "import m\n" * 9 + (world.repo / "moved.py").read_text()})
    world.write({"README.md": "not committed\n"})
    world.abx("apply")
    reader, writer = (world.repo / "moved.py").read_text().split("class Writer")
    assert "L = 99" in writer and "99" not in reader
    assert world.git("status", "--porcelain") == " M README.md\n M moved.py\n"


@pytest.mark.parametrize("mine", ["committed", "uncommitted", "assumed unchanged", "untracked"])
def test_a_conflict_changes_nothing_until_markers_are_asked_for(world, mine):
    name = "new" if mine == "untracked" else "README.md"
    result = world.run(f"echo theirs > {name}; touch added")
    if mine == "assumed unchanged":
        world.git("update-index", "--assume-unchanged", name)
    (world.commit if mine == "committed" else world.write)({name: "mine\n"})
    said = world.abx("apply", status=1).stderr
    assert name in said and f"abx apply {result['id']} --markers" in said
    assert sorted(os.listdir(world.repo)) == sorted({".git", "README.md", name})
    assert (world.repo / name).read_text() == "mine\n"
    assert world.json("apply", "--markers", status=1)["conflicts"] == [name]
    lines = (world.repo / name).read_text().splitlines()
    assert [line[:11] for line in lines] == ["<<<<<<< you", "mine", "=======", "theirs", ">>>>>>> run"]
    assert (world.repo / "added").exists()


def test_files_keep_their_permissions(world):
    world.commit({"private": "1\n", "tool": "1\n", "old": "line\n" * 20})
    for name, mode in (("private", 0o600), ("tool", 0o640), ("old", 0o400)):
        (world.repo / name).chmod(mode)
    world.run("echo 2 >> private; chmod +x tool; mv old new")
    world.abx("apply")
    assert [(world.repo / name).stat().st_mode & 0o777 for name in ("private", "tool", "new")] == [0o600, 0o750, 0o400]


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_gets_changes_outside_its_cone(world, index):
    world.commit({"app/a": "a\n", "lib/b": "b\n", "lib/gone": "c\n", "lib/same": "d\n"})
    world.git("sparse-checkout", "set", index, "app")
    world.run("echo more | tee -a app/a lib/b; rm lib/gone", "--dirty")
    world.abx("apply")
    assert os.listdir(world.repo / "lib") == ["b"] and (world.repo / "lib/b").read_text() == "b\nmore\n"
    assert world.git("status", "--porcelain") == " M app/a\n M lib/b\n D lib/gone\n"


@pytest.fixture
def submodules(world):
    """`lib`, with `lib/deep` in it, and `same`."""
    for name in ("deep", "lib"):
        world.git("clone", "-q", world.repo, world.home / name)
    world.git("submodule", "add", "-q", world.home / "deep", "deep", cwd=world.home / "lib")
    world.git("commit", "-qm", "deep", cwd=world.home / "lib")
    world.git("submodule", "add", "-q", world.home / "lib", "lib")
    world.git("submodule", "add", "-q", world.home / "deep", "same")
    world.git("submodule", "update", "-q", "--init", "--recursive")
    world.commit({".gitignore": "*.txt\n"})


def test_edits_in_submodules_are_in_the_patch_and_apply(world, submodules):
    script = "echo 1 >> lib/deep/README.md && cd lib && echo 2 > new.txt && git add . && git commit -qm new"
    result = world.run(script, "--verify", "grep -q 1 lib/deep/README.md && test -e lib/new.txt -a -e same/README.md")
    assert [file["path"] for file in result["patch"]["files"]] == ["lib/deep/README.md", "lib/new.txt"]
    world.abx("checkout", "last", world.root / "out")
    assert world.git("log", "-1", "--format=%s", cwd=world.root / "out/lib") == "new\n"

    world.abx("apply", "--branch", "fix")
    assert world.git("diff", "--name-only", "HEAD", "fix") == "lib\n"
    assert world.git("rev-parse", "fix:lib") == world.git("rev-parse", "fix", cwd=world.repo / "lib")
    assert world.git("show", "fix:README.md", cwd=world.repo / "lib/deep") == "hello\n1\n"
    receipt = world.abx("export").stdout
    world.abx("verify-receipt", "-", "--base", "HEAD", "--head", "fix", "--rerun", stdin=receipt)
    world.abx("verify-receipt", "-", "--head", "HEAD", stdin=receipt, status=1)

    world.abx("apply")
    assert [(world.repo / name).read_text() for name in ("lib/deep/README.md", "lib/new.txt")] == ["hello\n1\n", "2\n"]


def test_uncommitted_changes_in_a_submodule_and_its_removal(world, submodules):
    world.write({"lib/README.md": "mine\n"})
    world.run("grep -q mine lib/README.md && echo more >> lib/README.md && git rm -q same", "--dirty")
    world.abx("apply", "--branch", "fix")
    assert "same" not in world.git("ls-tree", "fix")
    world.abx("apply")
    assert (world.repo / "lib/README.md").read_text() == "mine\nmore\n"
    assert not (world.repo / "same/README.md").exists()


def test_git_lfs_files_are_real_in_the_box_and_pointers_in_commits(world):
    world.git("lfs", "install")
    world.commit({".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "small\n", "same.bin": "same\n"})
    script = """test -z "$(git status --porcelain)" && rm same.bin && git checkout -q same.bin &&
        grep -q same same.bin &&
        seq 5000 >> a.bin && echo new > b.bin"""
    result = world.run(script, "--verify", "grep -q 5000 a.bin && grep -q new b.bin")
    assert result["patch"]["file_count"] == 2 and result["warnings"] == []
    world.abx("apply", "--branch", "fix")
    assert all(world.git("show", f"fix:{name}").startswith("version https") for name in ("a.bin", "b.bin"))
    world.abx("apply")
    assert (world.repo / "a.bin").read_text().split() == ["small", *map(str, range(1, 5001))]

    result = world.run("git show HEAD:same.bin | sed s/5/6/ > edited; mv edited same.bin")
    assert result["patch"]["file_count"] == 0 and result["kept"]["files"] == ["same.bin"]


def test_git_crypt_files_stay_encrypted_unless_granted(world):
    world.call("git-crypt", "init")
    world.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "a.key": "first\n", "b.key": "b\n"})
    world.write({"a.key": "second\n"})
    script = "grep -q GITCRYPT a.key && ! grep -rq second . && echo third > new.key && mv b.key c.key"
    result = world.run(script, "--dirty")
    assert "--filter git-crypt" in result["warnings"][0]
    assert b"second" not in world.stored_bytes().replace(b"-rq second", b"")
    world.abx("apply", "--branch", "fix")
    for name in ("a.key", "new.key", "c.key"):
        assert world.git("cat-file", "blob", f"fix:{name}").startswith("\0GITCRYPT")
    world.abx("apply")
    assert [(world.repo / name).read_text() for name in ("a.key", "new.key", "c.key")] == ["second\n", "third\n", "b\n"]
    world.commit({})

    damaging = world.run("echo more >> a.key")
    assert damaging["patch"]["file_count"] == 0 and "leaves out a.key" in damaging["warnings"][-1]
    granted = ["--filter", "git-crypt", "--verify", "grep -q more a.key"]
    world.run('grep -q second a.key && test -z "$(git status --porcelain)" && echo more >> a.key', *granted)
    assert "second" not in world.abx("diff").stdout
    world.abx("apply")
    assert (world.repo / "a.key").read_text() == "second\nmore\n"


def test_a_filters_script_is_the_users_and_never_the_boxs(world):
    for way in ("clean", "smudge"):
        world.git("config", f"filter.turn.{way}", "./turn.sh")
    world.commit({"turn.sh": f"#!/bin/sh\n{ROT13}\n", ".gitattributes": "*.t filter=turn\n", "a.t": "abc\n"})
    script = f"echo 'touch {world.root}/sprung' >> turn.sh; echo def >> a.t"
    world.run(script, "--filter", "turn", "--verify", "grep -q def a.t")
    world.abx("apply", "--branch", "fix")
    world.abx("checkout", "last", world.root / "out")
    assert world.git("cat-file", "blob", "fix:a.t") == "nop\nqrs\n" and not (world.root / "sprung").exists()


def test_a_filter_that_fails_lets_nothing_through(world):
    world.git("config", "filter.seal.clean", "false")
    world.commit({".gitattributes": "*.key filter=seal\n"})
    result = world.run("echo plain > a.key; touch b c")
    assert result["patch"]["file_count"] == 2 and result["kept"]["files"] == ["a.key"]


@pytest.mark.parametrize("rule", ["autocrlf", "attribute", "encoding"])
def test_line_endings_and_encodings_go_both_ways(world, rule):
    encoding = "utf-16-le" if rule == "encoding" else "utf-8"
    if rule == "autocrlf":
        world.git("config", "--global", "core.autocrlf", "true")
    else:
        more = " working-tree-encoding=UTF-16LE" * (rule == "encoding")
        world.write({".gitattributes": f"*.txt text eol=crlf{more}\n"})
    world.commit({"a.txt": "one\r\n".encode(encoding)})
    world.write({"a.txt": "one\r\ntwo\r\n".encode(encoding)})
    size = (world.repo / "a.txt").stat().st_size
    script = f"""test $(wc -c < a.txt) = {size} -a -z "$(git status --porcelain)" && cat a.txt a.txt > b.txt"""
    world.run(script + " && cp b.txt a.txt", "--dirty")
    world.abx("apply", "--branch", "fix")
    assert world.git("cat-file", "blob", "fix:b.txt", stdin=b"") == b"one\ntwo\n" * 2
    world.abx("apply")
    assert (world.repo / "a.txt").read_bytes() == "one\r\ntwo\r\n".encode(encoding) * 2


def test_a_branch_leaves_out_untracked_files_that_were_only_carried_in(world):
    world.write(dict.fromkeys([".env", "prod.env", "notes", "draft.py", "staged"], "private\n"))
    world.git("add", "staged")
    world.run("echo more | tee -a draft.py prod.env", "--dirty")
    world.abx("apply", "--branch", "fix")
    assert set(world.git("log", "--name-only", "--format=", "fix").split()) == {"README.md", "draft.py", "staged"}


@pytest.mark.parametrize("kind", ["tree:0", "blob:none", "sparse", "older"])
def test_partial_clones_run_with_the_history_that_they_have(world, kind):
    for n in range(3):
        world.commit({"src/a": f"{n}\n", "far/b": f"far {n}\n"})
    world.git("config", "uploadpack.allowFilter", "true")
    clone = world.home / "clone"
    flags = {"sparse": ["--filter=blob:none", "--sparse"], "older": ["--filter=tree:0"]}.get(kind, [f"--filter={kind}"])
    world.git("clone", "-q", *flags, f"file://{world.repo}", clone)
    if kind == "sparse":
        world.git("sparse-checkout", "set", "src", cwd=clone)
    if kind != "older":
        world.repo.rename(world.home / "unreachable")
    world.repo = clone
    script = "echo new > src/new && git add -A && git commit -qm new && git log -p -- src"
    result = world.run(script, "--verify", "test -e src/new -a -e src/a", *["--base", "HEAD~"] * (kind == "older"))
    assert [file["path"] for file in result["patch"]["files"]] == ["src/new"]
    assert any("far/b" in warning for warning in result["warnings"]) == (kind == "sparse")
    world.abx("apply", "--branch", "fix")
    world.abx("apply")
    assert world.git("status", "--porcelain") == "?? src/new\n"


def test_the_box_has_the_branch_tags_remote_and_ignore_rules_but_no_credentials(world):
    world.git("tag", "-am", "first", "v1.0")
    world.call("sh", "-c", "for n in $(seq 60); do git commit -q --allow-empty -m $n; done")
    clone = world.home / "clone"
    world.git("clone", "-q", world.repo, clone)
    world.commit({"ahead": "x"})
    world.git("tag", "future")
    world.repo = clone
    world.git("fetch", "-q", "--tags")
    world.git("checkout", "-qb", "topic/a")
    world.commit({"mine": "x"})
    world.git("remote", "set-url", "origin", "https://me:plum4471otter@git.example.invalid/a.git")
    world.write({".config/git/ignore": "*.swp\n"}, under=world.home)
    questions = "git describe; git branch --show-current; git rev-parse origin/HEAD; git diff --stat origin/HEAD..."
    result = world.run(f"touch a.swp; ({questions}; git status --porcelain) > /tmp/seen; mv /tmp/seen .; git fsck")
    assert result["patch"]["file_count"] == 1
    world.run("! grep -r plum4471 .git && ! git rev-parse -q --verify future")
    world.abx("apply", result["id"])
    assert (clone / "seen").read_text() == world.call("sh", "-c", questions).stdout

    world.run("test $(git rev-parse origin/HEAD) = $(git rev-parse HEAD)", "--base", "HEAD~")
    world.manifest("workspace.history = 3")
    world.run('test $(git rev-list --count HEAD) = 3 -a -z "$(git tag)"')


def peak_memory(world, *argv):
    """In MiB, of abx or of any program that it starts outside a box."""
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL)\n"
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss >> 10)"
    return int(world.call(sys.executable, "-c", measure, ABX, *argv, timeout=3000).stdout)


def test_a_big_file_is_never_held_in_memory(world):
    """AGENTBOX_BIG_FILE=1100 makes the patch larger than git itself can read."""
    size = int(os.environ.get("AGENTBOX_BIG_FILE", 160))
    command = f"head -c {size}M /dev/urandom > big; sha256sum big > sum"
    peaks = [peak_memory(world, "run", "custom", "--task", "x", "--command", command, "--verify", "sha256sum -c sum")]
    assert world.json("show")["patch"]["bytes"] > size << 20
    peaks += [peak_memory(world, "apply"), peak_memory(world, "apply", "--branch", "big")]
    world.call("sha256sum", "-c", "sum")
    peaks.append(peak_memory(world, "run", "custom", "--task", "x", "--base", "big", "--command", "echo x >> big"))
    assert max(peaks) < 100, peaks


def test_git_itself_reads_a_patch_with_big_files(world):
    world.commit({name: name * (17 << 20) for name in "abcd"})
    result = world.run("echo more >> a; chmod +x a; rm b c d; ln -s a c; mkdir d; cp a d/inner; echo small > e")
    subprocess.run(["git", "apply", "--index"], input=world.abx("diff", stdin=b"").stdout, cwd=world.repo, check=True)
    assert world.git("write-tree").strip() == result["patch"]["tree"]
    world.git("reset", "-q", "--hard")
    world.abx("apply")
    world.git("add", "-A")
    assert world.git("write-tree").strip() == result["patch"]["tree"]
