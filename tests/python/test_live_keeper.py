"""Detaching, attaching, and what is left when a host or a keeper dies."""

import os
import shutil
import signal
import sys
import textwrap
import urllib.request
from pathlib import Path

import agentbox
import pytest

from support.host_adapters import DictMemory
from support.live import events, keepers
from support.world import cgroups_named, fake_secret, processes_with, wait_until


def host(world, code):
    """Another process, which has `runs`."""
    start = "import agentbox, os, time\nruns = agentbox.open('.').runs\n"
    return world.spawn(sys.executable, "-uc", start + textwrap.dedent(code))


def ended(world, id):
    return wait_until(lambda: (run := agentbox.open(".").runs.get(id)).status != "running" and run)


def test_another_process_takes_over_where_the_first_left(world):
    first = host(
        world,
        """
        with runs.session(live=True, verify=['test -e a']) as s:
            s.shell().run('cd /tmp; A=kept')
            s.start('echo first; exec python3 -m http.server 3000')
            print(s.wait_for_port(3000), s.savepoint().id, s.detach())
        """,
    )
    url, point, id = first.stdout.readline().split()
    assert first.wait() == 0 and urllib.request.urlopen(f"{url}/README.md").read() == b"hello\n"
    # One that forgets to detach, and one that is killed.
    assert host(world, f"runs.attach('{id}').files.write('b', '')").wait() == 0
    killed = host(world, f"s = runs.attach('{id}'); print(); time.sleep(600)")
    killed.stdout.readline()
    runs = agentbox.open(".").runs
    with pytest.raises(agentbox.NotReadyError, match=f"process {killed.pid} has"):
        runs.attach(id)
    killed.kill()
    killed.wait()
    with runs.attach(id[:6]) as s:
        assert s.shells()[0].run("echo $A $PWD").stdout == "kept /tmp\n" and s.files.exists("b")
        assert s.processes()[0].read(60) == ("stdout", b"first\n") and s.wait_for_port(3000) == url
        s.restore(point)
        s.files.write("a", "")
    assert s.finish().status == "passed" and len(events(s, "attach")) == len(events(s, "detach")) == 3
    with pytest.raises(agentbox.NotReadyError, match="has ended"):
        runs.attach(id)
    wait_until(lambda: not keepers(world))


@pytest.mark.parametrize("how", ["idle", "cancelled"])
def test_a_detached_session_ends_with_its_work_saved(world, live, how):
    live.files.write("a", "work\n")
    live.start(["sleep", "600"])
    with pytest.raises(agentbox.InvalidError):
        live.detach(0)
    live.detach(0.2 if how == "idle" else None)
    with pytest.raises(agentbox.NotReadyError, match="attach to it again"):
        live.run("true")
    if how == "cancelled":
        world.abx("cancel", live.id)
    result = ended(world, live.id)
    assert result.status == {"idle": "unchecked", "cancelled": "cancelled"}[how] and result.patch.file_count == 1
    assert any("no one attached" in warning for warning in result.warnings) == (how == "idle")
    wait_until(lambda: not keepers(world))


@pytest.mark.parametrize("victim", ["host", "keeper"])
@pytest.mark.parametrize("git", [True, False], ids=["repository", "directory"])
def test_nothing_is_left_after_a_kill_but_the_work(world, victim, git):
    if not git:
        shutil.rmtree(world.repo / ".git")
    mark = world.env["MARK"] = fake_secret()
    child = host(
        world,
        """
        s = runs.session(live=True)
        s.files.write('a', 'work\\n')
        fork = s.fork()
        for each in (s, fork):
            each.start(f'(setsid bash -c "sleep 600; : {os.environ["MARK"]}" &); sleep 600')
            each.shell().run('sleep 600 &')
        watch = s.files.watch()
        print(s.id, fork.id)
        try:
            s.run('sleep 600')
        except agentbox.UnavailableError as error:
            print(error)
        """,
    )
    ids = child.stdout.readline().split()
    boxed = wait_until(lambda: len(found := processes_with(mark)) >= 2 and found)
    groups = {line.rpartition("/")[2] for line in Path(f"/proc/{boxed[0]}/cgroup").read_text().split()}
    (keeper,) = keepers(world)
    os.kill(child.pid if victim == "host" else keeper, signal.SIGKILL)
    assert ("keeper of session" in child.stdout.read()) == (victim == "keeper")
    wait_until(lambda: not keepers(world) and not processes_with(mark) and not processes_with(str(world.state)))
    ours = [name for name in groups if name.startswith("agentbox-")]
    wait_until(lambda: not cgroups_named(ours))
    for id in ids:
        assert ended(world, id).status == "interrupted" and "+work" in world.abx("diff", id).stdout
        assert not (world.state / "runs" / id / "scratch").exists()
        with pytest.raises(agentbox.NotReadyError, match="interrupted"):
            agentbox.open(".").runs.attach(id)


def test_the_keeper_has_the_hosts_manifest_and_key(world):
    key = agentbox.Identity.generate()
    runtime = agentbox.open(".", manifest=agentbox.Manifest("box.env.A = 'in code'"), identity=key)
    with runtime.runs.session(live=True) as session:
        assert session.run("echo $A").stdout == "in code\n" and keepers(world)
    assert agentbox.verify_receipt(runtime.runs.export(session.id), signer=key.did).verdict == "trusted"


def test_a_session_that_needs_its_hosts_code_stays_there(world):
    memory = DictMemory()
    with agentbox.open(".", adapters={"memory": memory}).runs.session(live=True) as session:
        session.tools.call("memory_store", key="k", value="v")
        with pytest.raises(agentbox.NotReadyError, match="adapters"):
            session.detach()
        with session.fork() as fork:
            assert fork.run("echo on").stdout == "on\n" and not keepers(world)
    assert memory.records


def test_what_cannot_be_opened_or_attached_says_why(world):
    runs = agentbox.open(".").runs
    with pytest.raises(agentbox.NotFoundError, match="no commit"):
        runs.session(live=True, base="nowhere")
    with pytest.raises(agentbox.RefusedError):
        runs.session(live=True, read_only=[world.home])
    with pytest.raises(agentbox.RefusedError):
        agentbox.open(world.home).runs.session(live=True)
    with runs.session() as plain, pytest.raises(agentbox.NotReadyError, match="not a live session"):
        runs.attach(plain.id)
    wait_until(lambda: not keepers(world))
