"""Several runs at once, and one run on several repositories."""

import base64
import json
import re
import signal

from support.cards import CLIENT, call
from support.daily import commit, detach, go_on, release, waiting, workspace
from support.servers import free_port
from support.world import ABX, fake_secret, wait_until


def second_repository(world, name="library"):
    other = world.home / name
    world.git("init", "-q", other)
    world.write({"code": "old\n"}, under=other)
    world.git("add", "-A", cwd=other)
    world.git("commit", "-qm", "start", cwd=other)
    return other


def test_published_ports_do_not_clash(world):
    port = free_port()
    world.manifest(f"egress.publish = [{port}]")

    def serving(word):
        return detach(world, waiting(f"echo {word} > who; python3 -m http.server {port} -b 127.0.0.1 & true"))

    def who(at):
        return world.call("curl", "-s", f"http://127.0.0.1:{at}/who", status=None).stdout

    serving("first")
    second = serving("second")
    moved = world.events("port")[0]["data"]["host_port"]
    wait_until(lambda: (who(port), who(moved)) == ("first\n", "second\n"))
    assert re.search(f"port {port} .* taken.*:{moved}", release(world, second)["warnings"][-1])


def test_one_waiting_card_holds_up_no_other(world):
    world.commit({"call.py": CLIENT})
    world.manifest("egress.on_unknown = 'ask'")
    asks = ["curl -s one.test", "curl -s two.test", "curl -s two.test", call("ask_user", title="Which?")]
    run = detach(world, waiting(" & ".join(f"({ask}; touch done-{n})" for n, ask in enumerate(asks)) + " & true"))
    cards = wait_until(lambda: len(found := world.json("inbox")) == 3 and found)
    assert re.search(f"{run} .* waiting", world.abx("list").stdout)
    world.abx("inbox", "answer", next(card["id"] for card in cards if "two.test" in card["title"]), "--now", "no")
    wait_until(lambda: sorted(path.name for path in workspace(world, run).glob("done-*")) == ["done-1", "done-2"])
    assert len(world.json("inbox")) == 2


def test_runs_share_a_login_and_each_renewal(world):
    own = "login = ['sh', '-c', 'mkdir ~/.a; echo first > ~/.a/token']\nlogin_files = ['.a/token']"
    world.write({".config/agentbox/agentbox.toml": f"[agents.custom]\n{own}"}, under=world.home)
    world.abx("login", "custom")
    first = detach(world, waiting(after="until grep -q renewed ~/.a/token; do sleep 0.02; done"))
    world.repo = second_repository(world)
    second = detach(world, waiting("grep -q first ~/.a/token && echo renewed > ~/.a/token"))
    assert "is using the login" in world.abx("login", "custom", "--remove", status=125).stderr
    assert release(world, first)["exit_status"] == release(world, second)["exit_status"] == 0
    assert [path.read_text() for path in world.state.rglob("token")] == ["renewed\n"]


def test_a_worktree_of_a_trusted_project_is_trusted(world):
    world.commit({"agentbox.toml": "egress.allow = ['example.org']"})
    tree = world.home / "tree"
    world.git("worktree", "add", "-q", tree)
    world.box("true", cwd=tree, status=125)
    world.abx("trust")
    world.box("true", cwd=tree)

    world.call("cp", "-r", tree, world.home / "download")
    world.box("true", cwd=world.home / "download", status=125)
    world.write({"agentbox.toml": "egress.allow = ['example.com']"}, under=tree)
    world.box("true", cwd=tree, status=125)


def test_a_second_repository_has_a_patch_of_its_own(world):
    other = second_repository(world)
    script = f"echo 1 > a; cd /with/library; echo '*.o' > .gitignore; touch x.o; {commit('Theirs', code='new')}"
    check = "grep -q new /with/library/code && test ! -e /with/library/x.o"
    first = world.run(script, "--with", "../library", "--verify", check, "--baseline")
    assert first["status"] == "passed" and not first["baseline"][0]["passed"]
    assert first["patch"]["file_count"] == 1 and first["with"][0]["patch"]["file_count"] == 2
    world.git("commit", "-q", "--allow-empty", "-m", "later", cwd=other)
    second = go_on(world, "cd /with/library; test -e x.o && echo 1 > more")
    assert second["with"][0]["base_commit"] == first["with"][0]["base_commit"]
    assert world.abx("diff", "last:library", "--only").stdout.count("diff --git") == 1

    assert f"abx apply {second['id']}:library" in world.abx("apply").stderr
    assert (other / "code").read_text() == "old\n"
    assert f"{second['id']}:library" in world.abx("prune", "--older-than", "1ms").stdout
    world.abx("backup", world.root / "copy")
    assert "+new" in world.abx("diff", "last:library", "--state", world.root / "copy").stdout
    world.abx("apply", "last:library", "--branch", "fix")
    assert world.git("log", "--format=%s", "fix", cwd=other) == "more\nTheirs\nstart\n"
    assert "it has library" in world.abx("diff", "last:other", status=125).stderr
    for path, words in (".", "in this project"), ("../nowhere", "no repository"):
        assert words in world.abx("run", "custom", "--task=t", "--command=:", "--with", path, status=125).stderr


def test_the_second_repositorys_work_survives_a_crash(world):
    other = second_repository(world)
    script = waiting("echo new > /with/library/code")
    child = world.spawn(ABX, "run", "custom", "--task", "t", "--command", script, "--with", other)
    wait_until(lambda: list(world.state.glob("runs/*/scratch/workspace/ready.tmp")))
    assert "+new" in world.abx("diff", "last:library").stdout
    child.send_signal(signal.SIGKILL)
    child.wait()
    world.abx("apply", "last:library")
    assert (other / "code").read_text() == "new\n"


def test_a_renewed_token_is_a_secret_and_a_lost_one_stays_lost(world):
    old, new = (json.dumps({"access_token": fake_secret()}) for _ in range(2))
    own = "login = ['sh', '-c', 'cat > ~/token']\nlogin_files = ['token']"
    world.write({".config/agentbox/agentbox.toml": f"[agents.custom]\n{own}"}, under=world.home)
    world.abx("login", "custom", stdin=old)
    run = detach(world, waiting("cp ~/token /tmp", "while cmp -s ~/token /tmp/token; do sleep .02; done; cp ~/token ."))
    world.run(f"echo {base64.b32encode(new.encode()).decode()} | base32 -d > ~/token")
    assert release(world, run)["patch"]["holds_granted_secret"]
    world.run("echo '{}' > ~/token")
    assert (world.state / "logins/custom/token").read_text() == new
