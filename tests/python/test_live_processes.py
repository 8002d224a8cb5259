"""Processes, shells, ports and grants in a live session."""

import asyncio
import hashlib
import os
import signal
import socket
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import agentbox
import pytest

from support.live import events, open_live
from support.servers import echo, serve_http, serve_tcp
from support.world import fake_secret, processes_with, wait_until

# One child leaves its session and is orphaned, and one will not be asked.
BROOD = "(setsid sleep {0} &); (trap '' TERM; sleep {0}) & sleep {0}"


def marker():
    """A number of seconds by which a `sleep` can be found from the host."""
    return f"600.{int.from_bytes(os.urandom(4), 'big')}"


def read_until(process, text):
    seen = b""
    while text not in seen:
        seen += process.read(60)[1]
    return seen


def test_the_sandbox_lasts_between_commands(live):
    mark = marker()
    assert live.run(f"echo kept > /tmp/a; (sleep 0.2; echo late; touch /tmp/b; sleep {mark}) &").stdout == ""
    assert live.run("until [[ -e /tmp/b ]]; do sleep 0.05; done; cat /tmp/a").stdout == "kept\n"
    assert processes_with(mark)
    done = live.run("cat; echo $A >&2; exit 3", input=b"\xff\0in", env={"A": "b"})
    assert (done.returncode, done.stdout_bytes, done.stderr) == (3, b"\xff\0in", "b\n")
    assert live.run(["no-such-program"]).returncode == 127 and live.run("").returncode == 0
    assert live.finish().status == "unchecked" and not processes_with(mark)
    assert [each["text"] for each in events(live, "output")][:1] == ["late\n"]


def test_each_command_is_on_the_record(world, live):
    secret = fake_secret("ghp_")
    assert secret in live.run(["echo", secret]).stdout
    live.shell().run("ls")
    live.finish()
    assert [each["line"] for each in events(live, "command.start")][::2] == ["echo '[SECRET]'", "eval ls"]
    assert sorted(each["command"] for each in events(live, "command.end")) == [0, 1, 2]
    assert "/usr/bin/ls" in [each["program"] for each in events(live, "exec")]
    assert secret.encode() not in world.stored_bytes()
    world.abx("verify-chain")


def test_long_output_keeps_its_head_and_its_tail(live):
    whole = "".join(f"{n}\n" for n in range(1, 100001))
    done = live.run("seq 100000", capture=100)
    assert done.stdout == f"{whole[:50]}\n[... {len(whole) - 100} bytes left out ...]\n{whole[-50:]}" and done.truncated
    exact = live.run("seq 100000", capture=len(whole))
    assert exact.stdout == whole and not exact.truncated
    assert "\udc80" not in live.run("yes é | tr -d '\\n' | head -c 1000", capture=102).stdout


def test_a_stream_is_exact_however_late_it_is_read(live):
    data = os.urandom(3 << 20)
    process = live.start("cat; echo end >&2")
    process.write(data)
    process.close_stdin()
    assert process.wait().truncated
    pieces = list(process)
    assert (
        hashlib.sha256(b"".join(p for name, p in pieces if name == "stdout")).digest() == hashlib.sha256(data).digest()
    )
    assert b"".join(piece for name, piece in pieces if name == "stderr") == b"end\n" and process.read() is None


def test_a_granted_secret_is_masked_in_a_stream(world):
    secret = fake_secret()
    process = open_live(world, secrets={"KEY": secret}).start("cat $KEY_FILE")
    assert b"".join(piece for _, piece in process) == b"[SECRET]" and process.wait().masked


def test_signals_terminals_and_the_list(live):
    waiting = live.start("trap 'echo got; exit 5' USR1; echo up; while :; do sleep 0.05; done")
    typed = live.start("echo up; read a; stty size; echo said $a", terminal=(24, 80))
    assert [each.id for each in live.processes()] == [waiting.id, typed.id]
    read_until(waiting, b"up")
    with pytest.raises(TimeoutError):
        waiting.wait(0.01)
    waiting.send_signal(signal.SIGUSR1)
    assert waiting.wait().returncode == 5 and live.process(waiting.id).poll().stdout == "up\ngot\n"
    typed.resize(30, 100)
    typed.write("hi\n")
    assert typed.wait().stdout.endswith("30 100\r\nsaid hi\r\n") and live.processes() == []


@pytest.mark.parametrize("how", ["timeout", "terminate", "kill", "await", "interrupt"])
def test_ending_a_process_ends_its_children_and_nothing_else(live, how):
    mine, other = marker(), marker()
    bystander = live.start(["sleep", other])
    brood = BROOD.format(mine)
    started = lambda: len(processes_with(f"sleep\0{mine}")) >= 3  # noqa: E731

    async def cancel():
        task = asyncio.ensure_future(live.run_async(brood))
        await asyncio.to_thread(wait_until, started)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(task, 0.01)

    if how == "timeout":
        assert live.run(brood, timeout=0.3).outcome.ending == "timed_out"
    elif how == "await":
        asyncio.run(cancel())
    elif how == "interrupt":
        threading.Thread(target=lambda: wait_until(started) and os.kill(os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            live.run(brood)
    else:
        process = live.start(brood)
        wait_until(started)
        getattr(process, how)()
        assert process.wait().outcome.ending == "cancelled"
    assert not processes_with(mine) and bystander.poll() is None and live.run("echo on").stdout == "on\n"


def test_the_box_cannot_put_off_a_timeout_or_break_the_session(live):
    assert live.run("kill -STOP -1; kill -STOP $$", timeout=0.2).outcome.ending == "timed_out"
    live.files.write("a", "1")
    assert live.run("kill -KILL -1; sleep 600").returncode == 137
    assert live.files.read("a") == b"1"
    assert live.run("cat /proc/$PPID/environ || readlink /proc/$PPID/fd/* /proc/1/fd/* | grep .").returncode != 0
    assert live.run("ls /proc/self/fd").stdout.split() == ["0", "1", "2", "3"]


def test_many_commands_at_once(live):
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda n: live.run(["echo", str(n)]).stdout, range(400))) == [f"{n}\n" for n in range(400)]


def test_bad_input_leaves_the_session_usable(live):
    dead = live.start(["true"])
    dead.wait()
    for error, words, call in (
        (agentbox.NotReadyError, "has ended", lambda: dead.send_signal(signal.SIGTERM)),
        (agentbox.NotReadyError, "has ended", lambda: dead.write("a")),
        (agentbox.NotFoundError, "no process 999", lambda: live.process(999)),
        (agentbox.NotFoundError, "/workspace/nowhere", lambda: live.run("true", cwd="nowhere")),
        (agentbox.InvalidError, "no command", lambda: live.run([])),
        (agentbox.InvalidError, "NUL", lambda: live.run("a\0b")),
        (agentbox.InvalidError, "more than zero", lambda: live.run("true", timeout=-1)),
        (agentbox.InvalidError, "cannot name a variable", lambda: live.run("true", env={"a b": ""})),
        (agentbox.InvalidError, "no signal", lambda: live.start(["cat"]).send_signal(1000)),
        (agentbox.InvalidError, "not free", lambda: live.wait_for_port(443)),
        (agentbox.InvalidError, "65535", lambda: live.wait_for_port(70000)),
        (agentbox.TimeoutError, "port 3000", lambda: live.wait_for_port(3000, 0.1)),
    ):
        with pytest.raises(error, match=words):
            call()
        assert live.run("echo on").stdout == "on\n"
    live.cancel()
    with pytest.raises(agentbox.CancelledError):
        live.run("true")
    assert live.finish().status == "cancelled"
    with pytest.raises(agentbox.NotReadyError, match="finished"):
        live.files.read("README.md")


def test_a_limit_ends_the_sandbox_and_not_the_session(world):
    world.manifest("box.memory = '100m'")
    session = open_live(world)
    session.run("echo work > a; touch /tmp/a")
    done = session.run("python3 -c 'import time; a = b\"x\" * (300 << 20); time.sleep(60)'")
    assert (done.outcome.ending, done.outcome.limit) == ("over_limit", "memory")
    assert session.run("cat a; ls /tmp/a").stdout == "work\n"
    assert any("memory limit" in warning for warning in session.finish().warnings)


def test_a_shell_keeps_its_state(live):
    shell = live.shell(env={"A": "1"})
    shell.run("mkdir d; cd d; export B=2; declare -A c=([k]=3); f() { echo $A$B${c[k]} $PWD; }; alias g=f; umask 77")
    shell.run("sleep 600 & exec 9>lock")
    done = shell.run("g; umask; kill %1; wait; printf 'no end' >&2; cat; flock 9; (exit 4)")
    assert (done.stdout, done.returncode) == ("123 /workspace/d\n0077\n", 4) and done.stderr.endswith("no end")
    assert live.shell().run("echo $B$PWD").stdout == "/workspace\n" and len(live.shells()) == 2
    assert shell.run("exit 7").returncode == 7
    with pytest.raises(agentbox.NotReadyError, match="open a new one"):
        shell.run("true")


def test_a_shell_survives_what_does_not_parse(live):
    shell = live.shell()
    shell.run("A=kept")
    for _ in range(3):
        for bad in (
            "echo 'a",
            'echo "$(a',
            "echo `a",
            "if a; then",
            "a <(b",
            "echo $((1",
            "echo ${a",
            "f() {",
            ")",
            "a |",
        ):
            assert shell.run(bad).returncode != 0, bad
            assert shell.run("B=$(echo $A); echo $B").stdout == "kept\n", bad
    assert shell.run("cat <<E\n'$A' \\\\\nE\n# end").stdout == "'kept' \\\n" and shell.run("echo $B").stdout == "kept\n"


@pytest.mark.parametrize(
    "stuck", ["SLEEP", "while :; do :; done", "f() { while :; do SLEEP; done; }; g() { f; touch ran; }; g", "BROOD"]
)
def test_a_timeout_in_a_shell_ends_only_that_command(live, stuck):
    mine, other = marker(), marker()
    shell = live.shell()
    shell.run(f"A=kept; (while :; do sleep {other}; done) &")
    script = stuck.replace("SLEEP", f"sleep {mine}").replace("BROOD", BROOD.format(mine))
    assert shell.run(f"echo before; {script}; touch ran\n(touch ran)", timeout=0.3).outcome.ending == "timed_out"
    assert shell.run("echo $A; ls").stdout == "kept\nREADME.md\n" and processes_with(other)
    wait_until(lambda: not processes_with(mine))
    busy = shell.start("echo up; sleep 600")
    read_until(busy, b"up")
    with pytest.raises(agentbox.NotReadyError, match="still running"):
        shell.run("true")
    busy.kill()
    assert busy.wait().outcome.ending == "cancelled" and shell.run("echo $A").stdout == "kept\n"
    shell.close()
    assert not processes_with(other)


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
def test_a_port_is_reached_from_the_host(world, live, address):
    live.start(["python3", "-m", "http.server", "3000", "--bind", address])
    url = live.wait_for_port(3000)
    assert urllib.request.urlopen(f"{url}/README.md").read() == b"hello\n" and live.wait_for_port(3000) == url
    live.finish()
    assert [each["port"] for each in events(live, "port")] == [3000]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))


def test_hosts_are_granted_and_taken_back_while_it_runs(world, monkeypatch):
    def proxy(client):
        client.recv(4096)
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        echo(client)

    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{serve_tcp(world, proxy).port}")
    session = open_live(world)
    talk = "exec 3<>/dev/tcp/db.test/700 && echo hello >&3 && cat <&3"
    assert session.run(talk).returncode == 1
    session.grant(allow=["db.test:700"])
    connected = session.start(talk)
    read_until(connected, b"hello")
    with pytest.raises(agentbox.NotFoundError, match="db.test:700"):
        session.revoke(allow=["db.test"])
    with pytest.raises(agentbox.InvalidError):
        session.grant(allow=["not a host"])
    session.revoke(allow=["db.test:700"])
    assert connected.wait(60).stdout == "hello\n" and session.run(talk).returncode == 1
    assert session.finish().policy["egress"]["allow"] == ["db.test:700"]
    changes = [(each["widened"], each["allow"]) for each in events(session, "grants")]
    assert changes == [(True, ["db.test:700"]), (False, ["db.test:700"])]


def test_paths_variables_and_secrets_are_granted_and_taken_back(world):
    data = world.root / "data"
    world.write({"a": "shown\n"}, under=data)
    session = open_live(world, secrets={"KEY": fake_secret()}, verify=['test -z "$KEY_FILE"'])
    busy = session.start(["sleep", "600"])
    session.grant(env={"A": "1"})
    with pytest.raises(agentbox.NotReadyError, match="processes are running"):
        session.grant(read_only=[data])
    busy.kill()
    busy.wait()
    with pytest.raises(agentbox.RefusedError):
        session.grant(read_only=[world.home])
    with pytest.raises(agentbox.InvalidError, match="when you open"):
        session.grant(env={"API_TOKEN": fake_secret()})
    look = f"cat {data}/a; echo $A; ls /run/agent-secrets"
    assert session.run(look).stdout == "1\nKEY\n"
    session.grant(read_only=[data])
    assert session.run(look).stdout == "shown\n1\nKEY\n"
    session.revoke(read_only=[data], env=["A"], secrets=["KEY"])
    assert session.run(look).stdout == "\n"
    result = session.finish()
    assert result.status == "passed" and str(data) in result.policy["read_only"]


def test_the_observer_hears_a_live_session(world):
    server, output, kinds, asked = serve_http(world), [], [], []
    world.manifest(f"egress.hosts = {{'site.test' = '127.0.0.1:{server.port}'}}")
    session = open_live(
        world,
        on_output=lambda stream, text: output.append(text),
        on_event=lambda event: kinds.append(event.kind),
        approve=lambda host, port: asked.append(host),
    )
    session.run("curl -so /dev/null http://site.test/hello; curl -so /dev/null http://other.test/; echo done")
    assert output == ["done\n"] and asked == ["other.test"] and "egress.allowed" in kinds
    session.record("note", {"a": 1})
    session.add_usage(input=3, output=4)
    assert session.tools.call("memory_store", key="k", value="v") and session.tools.list()
    assert session.finish().usage.input == 3 and kinds[-1] == "seal" and "host.note" in kinds
    failing = open_live(world, on_output=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        failing.run("echo a")


def test_all_of_it_from_asyncio(world):
    async def work():
        async with await agentbox.open(".").runs.live_async() as s:
            shell = await s.shell_async()
            await shell.run_async("A=1")
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(shell.run_async("sleep 600"), 0.2)
            assert (await shell.run_async("echo $A")).stdout == "1\n"
            cat = await s.start_async(["cat"])
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(cat.read_async(), 0.01)
            await cat.write_async("ping")
            cat.close_stdin()
            assert [piece async for piece in cat] == [("stdout", b"ping")]
            before = await s.savepoint_async()
            await asyncio.gather(*(s.files.write_async(f"f{n}", str(n)) for n in range(20)))
            async with await s.fork_async() as fork:
                assert await fork.files.read_async("f7") == b"7"
            await s.restore_async(before)
            return await s.finish_async()

    assert asyncio.run(work()).patch.file_count == 0


def test_an_unsound_proxy_matters_only_once_a_host_is_granted(world, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "ftp://proxy.test")
    session = open_live(world)
    with pytest.raises(agentbox.Error, match="HTTPS_PROXY"):
        session.grant(allow=["site.test"])
    assert session.run("echo on").stdout == "on\n"
