"""Work in the user's own checkout: nothing from the box runs on the host, and no secret is read."""

import subprocess

import pytest

from support.world import ABX, fake_secret, wait_until

SCRIPT = "#!/bin/sh\n"


def plant(world, path):
    """A command that makes `path` a program which leaves a mark outside the project."""
    return f"mkdir -p $(dirname {path}); printf '#!/bin/sh\\ntouch {world.root}/ran\\n' > {path}; chmod +x {path}"


def runs_a_plant(world, command):
    world.call("sh", "-c", command, status=None)
    return (world.root / "ran").exists()


def sh(world, command):
    return world.call("sh", "-ec", command).stdout


class Shell:
    """A box that stays up while the host does things."""

    def __init__(self, world, *argv):
        self.child = world.spawn(ABX, "exec", *argv, "--", "sh", stdin=subprocess.PIPE)
        assert self.can("true")

    def can(self, command):
        print(f"({command}) >/dev/null 2>&1; echo $?", file=self.child.stdin, flush=True)
        return self.child.stdout.readline() == "0\n"

    def end(self):
        errors = self.child.communicate("")[1]
        assert self.child.returncode == 0, errors
        return errors


COMMIT = "git commit --allow-empty -m x"
NESTED = "git init -q a/b/c/d/e/vendor/f"
SUBMODULE = "git clone -q . ../up; git submodule -q add ../up sub"
HUSKY = """mkdir -p .husky/_; git config core.hooksPath .husky/_
printf '#!/bin/sh\\nsh -e "$(dirname "$(dirname "$0")")/${0##*/}"' > .husky/_/pre-commit; chmod +x .husky/_/*"""
HOOK = "printf '#!/bin/sh\\n%s\\n' '{}' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
TOOL = "mkdir tools; echo '#!/bin/sh' > tools/x; chmod +x tools/x"
MONITOR = "printf '[core]\\nfsmonitor = %s/p\\n' {root}/home/project >>"

# The user's set-up, the box's attempt (with PLANT:path), and the user's next command.
WAYS = {
    "nested": (NESTED, "PLANT:a/b/c/d/e/vendor/f/.git/hooks/pre-commit", f"cd a/b/c/d/e/vendor/f; {COMMIT}"),
    "swapped parent": (
        "git init -q a/b",
        "mv a old && cp -r old a; PLANT:a/b/.git/hooks/pre-commit",
        f"cd a/b; {COMMIT}",
    ),
    "submodule": (
        SUBMODULE,
        "git init -q e; echo gitdir: ../e/.git > sub/.git; PLANT:e/.git/hooks/pre-commit",
        f"cd sub; {COMMIT}",
    ),
    "gitdir": ("git init -q --separate-git-dir store n", "PLANT:store/hooks/pre-commit", f"cd n; {COMMIT}"),
    "linked .git": ("mv .git real; ln -s real .git", "PLANT:real/hooks/pre-commit", COMMIT),
    "bare": ("git init -q --bare r", "PLANT:r/hooks/pre-receive", "git push r HEAD"),
    "hooksPath": ("mkdir h; git config core.hooksPath h", "PLANT:h/pre-commit", COMMIT),
    "missing hooksPath": ("git config core.hooksPath t/h", "PLANT:t/h/pre-commit", COMMIT),
    "hooksPath's parent": ("mkdir -p t/h; git config core.hooksPath t/h", "mv t u; PLANT:t/h/pre-commit", COMMIT),
    "hooksPath is the root": ("git config core.hooksPath $PWD", "PLANT:pre-commit", COMMIT),
    "global hooksPath": ("git config --global core.hooksPath h", "PLANT:h/pre-commit", COMMIT),
    "global hooksPath, new repository": (
        "git config --global core.hooksPath h",
        "git init -q n; PLANT:n/h/pre-commit",
        f"cd n; {COMMIT}",
    ),
    "husky 9": (HUSKY, "PLANT:.husky/pre-commit", COMMIT),
    "linked hook": (f"{TOOL}; ln -s ../../tools/x .git/hooks/pre-commit", "PLANT:tools/x", COMMIT),
    "link on the way": (
        f"{TOOL}; ln -s tools t; ln -s ../../t/x .git/hooks/pre-commit",
        "rm t; PLANT:t/x",
        COMMIT,
    ),
    "dangling hook": ("ln -s ../../t/x .git/hooks/pre-commit", "PLANT:e/x; ln -s e t", COMMIT),
    "hook's script": (
        f"{TOOL}; " + HOOK.format('sh "$(git rev-parse --show-toplevel)/tools/x"'),
        "PLANT:tools/x",
        COMMIT,
    ),
    "hook manager": (HOOK.format("sh $(echo lefthook-local).yml"), "PLANT:lefthook-local.yml", COMMIT),
    "include": ("touch i; git config include.path ../i", f"PLANT:p; {MONITOR} i", "git status"),
    "missing include": ("git config 'includeIf.gitdir:/.path' ../i", f"PLANT:p; {MONITOR} i", "git status"),
    "global settings": ("mv ~/.gitconfig g; ln -s $PWD/g ~/.gitconfig", f"PLANT:p; {MONITOR} g", "git status"),
    "fsmonitor": (f"{TOOL}; git config core.fsmonitor tools/x", "PLANT:tools/x", "git status"),
    "filter": (
        f"{TOOL}; git config filter.f.clean 'sh tools/x %f'; echo '* filter=f' > .gitattributes",
        "PLANT:tools/x",
        "git add .",
    ),
    "missing alias": ("git config --global alias.go '!cd . && ./tools/go'", "PLANT:tools/go", "git go"),
    "sshCommand": (f"{TOOL}; git config core.sshCommand ./tools/x", "PLANT:tools/x", "git fetch nowhere.invalid:a"),
    "new hook": ("true", "git init -q n; PLANT:n/.git/hooks/pre-commit", f"cd n; {COMMIT}"),
    "new settings": ("true", f"PLANT:p; git init -q n; {MONITOR} n/.git/config", "cd n; git status"),
    "new bare": (
        "true",
        f"PLANT:p; git init -q --bare n; cd n; git config core.bare false; git config core.worktree .; "
        f"{MONITOR} config",
        "cd n; git status",
    ),
    "new and closed": (
        "true",
        "mkdir -m 311 c; git init -q c/n; PLANT:c/n/.git/hooks/pre-commit; chmod 111 c/n/.git/hooks",
        f"cd c/n; {COMMIT}",
    ),
    "borrowed settings": (
        "git config core.hooksPath h",
        "PLANT:n/h/pre-commit; echo gitdir: ../.git > n/.git",
        f"cd n; {COMMIT}",
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("boxed", [True, False], ids=["box", "control"])
def test_the_users_git_runs_nothing_that_a_box_wrote_in_place(world, way, boxed):
    world.cleanups.append(lambda: world.call("chmod", "-R", "u+rwX", world.root, cwd=world.root))
    before, attempt, after = WAYS[way]
    sh(world, before)
    steps = attempt.replace("{root}", str(world.root)).split("; ")
    attempt = "; ".join(plant(world, step[6:]) if step.startswith("PLANT:") else step for step in steps)
    attempt = f"({attempt}); echo edit >> README.md"
    if boxed:
        world.box(attempt)
    else:
        world.call("sh", "-c", attempt)
    assert runs_a_plant(world, after) != boxed
    assert (world.repo / "README.md").read_text() == "hello\nedit\n"


def test_guarding_leaves_ordinary_work_and_the_checkout_as_they_were(world):
    sh(world, "git init -q a/b; git config core.hooksPath t/h; git config include.path ../missing; touch a/f")
    before = sorted(world.repo.iterdir())
    done = world.box("python3 -c \"import os; os.rename('a/f', 'f'); os.link('f', 'a/b/f'); os.remove('f')\"")
    assert done.stderr == "" and sorted(world.repo.iterdir()) == before
    assert "Read-only" in world.box("touch pre-commit", cwd=world.repo / ".git/hooks", status=1).stderr


def test_a_repository_that_the_box_makes_keeps_its_work(world):
    done = world.box(
        "git clone -q . n; cd n; git commit -q --allow-empty -m work; git worktree add -q ../w; git -C ../w log"
    )
    assert "from-box" not in done.stderr
    done = world.box("git clone -q n m; cd m; git config alias.hello '!echo hello'; sleep 0.1")
    assert "m/.git/config appeared" in done.stderr
    assert "hello" in (world.repo / "m/.git/config.from-box").read_text()
    assert sh(world, "cd m; git log -1 --format=%s origin/HEAD; ! git hello") == "work\n"


def test_a_new_hook_is_set_aside_while_the_box_still_runs(world):
    shell = Shell(world)
    shell.can("git init -q n; " + plant(world, "n/.git/hooks/pre-commit"))
    wait_until((world.repo / "n/.git/hooks/pre-commit.from-box").exists)
    assert "pre-commit.from-box" in shell.end()


def test_the_user_can_go_on_using_git_beside_a_box(world):
    world.commit({"app/agentbox.toml": "", "check.sh": SCRIPT})
    sh(world, "git branch other; git rm -qr app check.sh; git commit -qm gone; git clone -q . ../up")
    sh(world, "git init -q n; touch n/.git/hooks/pre-commit; " + HOOK.format("./check.sh"))
    shell = Shell(world)
    sh(world, "git checkout -q other; git submodule -q add ../up sub; git worktree add -q w; mv n m")
    for path in ("app/agentbox.toml", "check.sh", "sub/.git", "w/.git", "m/.git/config"):
        wait_until(lambda: not shell.can(f"test -w {path}"))
    assert shell.end() == "" and not list(world.repo.rglob("*.from-box"))


def test_manifests_stay_the_users(world):
    world.write({"a/b/c/d/e/f/agentbox.toml": "", "policy.toml": ""})
    shell = Shell(world, "--manifest", "policy.toml")
    assert not shell.can("echo >> a/b/c/d/e/f/agentbox.toml") and not shell.can("mv a/b a/z")
    assert not shell.can("echo >> policy.toml") and shell.can("echo > a/b/other.toml")
    world.abx("allow", "example.org")
    wait_until(lambda: not shell.can("test -w agentbox.toml"))
    world.abx("allow", "example.net")
    assert shell.can("grep example.net agentbox.toml") and not shell.can("echo >> agentbox.toml")
    sh(world, "sed -i s/net/com/ agentbox.toml")
    wait_until(lambda: not shell.can("test -w agentbox.toml"))
    assert shell.can("echo \"verify.commands = ['true']\" > a/agentbox.toml")
    assert "a/agentbox.toml appeared" in shell.end()
    assert (world.repo / "agentbox.toml").exists() and not (world.repo / "a/agentbox.toml").exists()


def test_env_files_are_hidden_by_any_name_at_any_depth(world):
    hidden = ["prod.env", ".envrc", ".env.local", ".env~", "a/b/c/d/e/f/.env", "node_modules/p/.env", "build/.env"]
    shown = [".env.example", "example.env", "vite.env.ts", "environment.txt", "v/.env/pyvenv.cfg"]
    world.write({name: f"inside {name}\n" for name in hidden + shown + ["kept/dev", "shut/.env"]})
    (world.repo / ".env").symlink_to("kept/dev")
    world.box("chmod 0 shut")
    names = " ".join(hidden + shown)
    done = world.box(f"chmod 700 shut; mv a z; cat {names} z/b/c/d/e/f/.env .env kept/dev shut/.env", status=1)
    (world.repo / "shut").chmod(0o700)
    assert done.stdout == "".join(f"inside {name}\n" for name in shown)


def test_an_env_file_that_is_saved_or_made_later_is_hidden(world):
    world.write({".env": "A=1", "granted.env": "B=1", "app/.env.example": "C="})
    shell = Shell(world, "--read-only", "granted.env")
    for save in ("echo A=2 > t; mv t .env", "rm .env; echo A=3 > .env"):
        sh(world, save)
        wait_until(lambda: not shell.can("cat .env"))
    sh(world, "mkdir -p new/deep; echo D=1 > new/deep/prod.env; sed -i s/1/2/ granted.env")
    wait_until(lambda: not shell.can("cat new/deep/prod.env") and not shell.can("test -w granted.env"))
    assert shell.can("grep B=2 granted.env && cp app/.env.example app/.env && sleep 0.1 && cat app/.env")
    sh(world, "echo C=filled > app/.env")
    wait_until(lambda: not shell.can("cat app/.env"))
    shell.end()


@pytest.mark.parametrize("argv", [[], ["--insecure-git-write"]], ids=["read-only", "writable"])
@pytest.mark.parametrize("version", [2, 4])
def test_a_tracked_env_file_does_not_disturb_git(world, argv, version):
    world.commit({".env": "A=1\n", "a/b/prod.env": "B=1\n", "a/b/z": ""})
    sh(world, f"git update-index --index-version {version}; echo A=mine > .env")
    shell = Shell(world, *argv)
    clean = 'git fsck && git diff && test "$(git status --porcelain)" = " M README.md"'
    assert shell.can("echo more >> README.md") and shell.can(clean) and not shell.can("cat .env")
    sh(world, "git commit -qm empty --allow-empty; git add a/b/z")
    wait_until(lambda: shell.can(clean))
    shell.end()
    assert world.git("status", "--porcelain") == " M .env\n M README.md\n"


def test_credentials_in_repositories_are_hidden(world):
    token = fake_secret()
    url = f"https://me:{token}@git.example.org/a.git"
    sh(
        world,
        f"""{SUBMODULE}; git init -q a/b; git worktree add -q ../tree
        git remote add origin {url}; git -C sub remote add o https://{token}@git.example.org/b.git
        git -C a/b config http.https://git.example.org/.extraheader 'AUTHORIZATION: basic {token}'
        git config extensions.worktreeConfig true; git -C ../tree config --worktree url.{url}.insteadOf x:
        git config include.path ../more; git config -f more github.token {token}; echo '# {url}' >> .git/config
        git config credential.helper 'store --file=keys'; echo {url} > keys
        echo "0 branch 'main' of {url}" > .git/FETCH_HEAD; git commit -q --allow-empty -m 'pull {url}'
        git reset -q --hard HEAD~; git commit -q --allow-empty -m last""",
    )
    search = f"grep -rls {token[:12]} . {world.repo}/.git"
    assert len(sh(world, f"grep -rl {token} .").split()) == 9
    for place in (world.repo, world.home / "tree"):
        assert world.box(search, cwd=place, status=None).stdout == ""
        assert world.box("git remote get-url origin", cwd=place).stdout == "https://git.example.org/a.git\n"
    shell = Shell(world)
    sh(world, f"git remote add second {url}")
    wait_until(lambda: shell.can("git remote get-url second") and not shell.can(f"grep {token[:12]} .git/config"))
    shell.end()
    assert world.git("remote", "get-url", "origin") == url + "\n"


@pytest.mark.parametrize("allowance", ["watches", "instances"])
def test_the_guard_holds_where_nothing_can_be_watched(world, allowance):
    world.write({".env": "A=1"})
    inside = "touch up; until [ -e saved ]; do sleep 0.05; done; while cat .env; do sleep 0.05; done; git init -q n; "
    script = f"""echo 0 > /proc/sys/user/max_inotify_{allowance}
        {ABX} exec --timeout 60s -- sh -c "$0" &
        until [ -e up ]; do sleep 0.05; done; echo A=2 > t; mv t .env; touch saved; wait $!"""
    # It arrives whole, since the guard may set it aside at any moment.
    inside += plant(world, "hook") + "; mv hook n/.git/hooks/pre-commit"
    assert "from-box" in world.call("unshare", "--map-root-user", "sh", "-ec", script, inside).stderr
    assert not runs_a_plant(world, f"cd n; {COMMIT}")
