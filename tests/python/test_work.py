"""Boxes, runs and sessions from Python."""

import asyncio
import multiprocessing
import signal
import subprocess
import sys

import agentbox
import pytest

from support.servers import serve_http
from support.world import fake_secret, processes_with


def test_run_is_like_subprocess_run(world):
    done = agentbox.run(
        "cat; echo $A >&2; cat README.md; exit 3",
        input="in ",
        env={"A": "b"},
        workspace=".",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (3, "in hello\n", "b\n")
    data = bytes(range(256)) * 20000
    assert agentbox.run(["cat"], input=data, capture_output=True).stdout == data
    assert agentbox.run(["sleep", "600"], timeout=0.1).outcome.ending == "timed_out"
    with pytest.raises(subprocess.CalledProcessError):
        agentbox.run(["cat", world.repo / "README.md"], check=True, stderr=subprocess.DEVNULL)
    with pytest.raises(agentbox.RefusedError):
        agentbox.run("true", workspace=world.home)


def test_the_doctor_finds_nothing_wrong():
    levels = [each.level for each in agentbox.diagnose() if each.subject in ("box", "self-test")]
    assert levels == ["ok"] * 18


def test_box_is_like_popen():
    with agentbox.Box(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as box:
        print("ping", file=box.stdin, flush=True)
        assert box.stdout.readline() == "ping\n" and box.poll() is None
        with pytest.raises(TimeoutError):
            box.wait(0.01)
    assert box.returncode == 0
    with pytest.raises(KeyError), agentbox.Box(["yes"], stdout=subprocess.PIPE) as unread:
        unread.stdout.read(2)
        raise KeyError
    assert unread.outcome.ending == "cancelled"


def test_a_box_reports_its_decisions(world):
    server, decisions = serve_http(world), []
    done = agentbox.run(
        "curl -s http://site.test/hello http://other.test/",
        hosts={"site.test": f"127.0.0.1:{server.port}"},
        on_decision=decisions.append,
        capture_output=True,
    )
    assert done.stdout.startswith(b"hello site.test")
    assert [(each.host, each.allowed) for each in decisions] == [("site.test", True), ("other.test", False)]


def test_the_main_job(world):
    output = []
    with agentbox.open(world.repo) as runtime:
        run = runtime.runs.start(
            "custom",
            task="Edit",
            command="echo edit | tee README.md",
            verify="grep -q edit README.md",
            on_output=lambda channel, text: output.append(text),
        )
        kinds = [event.kind for event in run.events()]
        result = run.wait()
        assert result.passed and (kinds[0], kinds[-1], output) == ("start", "seal", ["edit\n"])
        assert result.raw == world.json("show") and result.patch.files[0].path == "README.md"
        assert b"+edit" in runtime.runs.diff(result)
        runtime.runs.apply(result)
        with pytest.raises(agentbox.ConflictError):
            runtime.runs.apply()
        verified = agentbox.verify_receipt(runtime.runs.export(result), signer=runtime.identity.did)
        assert verified.verdict == "trusted" and verified.run.patch == result.patch
        assert [bool(each) for each in runtime.runs.verify_chain()] == [True, True]
        assert runtime.runs.list() == [result]


def test_a_session_without_git_with_approvals_and_usage(world):
    asked, secret = [], fake_secret()

    def approve(host, port):
        asked.append(host)
        return host == "yes.test"

    runtime = agentbox.open(world.root / "home", manifest={"box": {"memory": "1g"}})
    with runtime.runs.session(workspace="empty", secrets={"KEY": secret}, approve=approve) as session:
        assert session.run("cat $KEY_FILE | tee saved").stdout == "[SECRET]"
        status = ["curl", "-so", "/dev/null", "-w", "%{http_code}"]
        refused = [session.run([*status, name]).stdout == "403" for name in ("yes.test", "no.test", "yes.test")]
        assert refused == [False, True, False]
        session.record("thought", {"text": secret})
        session.add_usage(input=10, output=2)
    result = session.finish()
    assert (asked, result.status, result.usage.total) == (["yes.test", "no.test"], "unchecked", 12)
    assert [event.data["approved"] for event in runtime.runs.events(session) if event.kind == "approval"] == [
        True,
        False,
    ]
    assert secret not in runtime.runs.export(session)


def test_a_file_that_is_read_and_written_back_is_unchanged(world):
    secret, text = fake_secret(), f"jo@mail.company.org {fake_secret('ghp_')} {'日本' * 50000}\r\n"
    data, heard = text.encode() + bytes(range(256)) + text.encode("utf-16"), []
    world.write({"source": data, "text": text})
    runs = agentbox.open().runs
    with runs.session(workspace="in_place", secrets={"KEY": secret}) as session:
        read = session.run("cat source")
        session.run("cat > copy", input=read.stdout)
        assert (world.repo / "copy").read_bytes() == read.stdout_bytes == data and not read.masked
        assert read.redacted_stdout.startswith("[PRIVATE_EMAIL] [SECRET] 日本")
        told = session.run("cat $KEY_FILE >&2")
        assert (told.stderr, told.redacted_stderr, told.masked) == ("[SECRET]", "[SECRET]", True)
    assert "jo@" not in runs.export(session)
    runs.exec("cat text", on_output=lambda _, piece: heard.append(piece)).wait()
    assert "".join(heard) == text
    runs.exec("head -c 20 text", redact_output=True, on_output=lambda _, piece: heard.append(piece)).wait()
    assert heard[-1] == "[PRIVATE_EMAIL] "


def test_tools_answer_exactly_but_for_granted_secrets(world):
    secret, text = fake_secret(), f"jo@mail.company.org {fake_secret('ghp_')}"
    world.commit({"source": text})
    runtime = agentbox.open(manifest={"tools": {"kernel": True, "repository": True}})
    with runtime.runs.session(env={"MY_SECRET": secret}) as session:
        viewed = session.tools.call("aci.view_file", path="source")
        assert text in viewed["content"] and "masked" not in viewed
        ran = session.tools.call("kernel.exec", code="import os; print(open('source').read(), os.environ['MY_SECRET'])")
        assert (ran["stdout"], ran["masked"]) == (f"{text} [SECRET]\n", True)
    assert "jo@" not in runtime.runs.export(session)


def test_an_exception_in_a_callback_stops_the_run_and_reaches_the_caller():
    runs = agentbox.open().runs
    with pytest.raises(ZeroDivisionError):
        runs.run("custom", task="x", command="echo a; sleep 600", on_output=lambda *_: 1 / 0)
    assert runs.get().status == "interrupted" and all(runs.verify_chain())


def test_runs_can_be_awaited_together_and_cancelled():
    runs = agentbox.open().runs

    async def main():
        # Each waits for the other, so they finish only if neither blocks the loop or holds the GIL.
        pair = [runs.exec(f"touch {me}; until test -e {other}; do sleep 0.01; done") for me, other in ("ab", "ba")]
        assert [result.exit_status for result in await asyncio.gather(*pair)] == [0, 0]
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(runs.exec("sleep 600"), 0.2)
        assert runs.get().status == "cancelled"
        with runs.session(workspace="empty") as session:
            assert (await session.run_async("echo hi")).stdout == "hi\n"

    asyncio.run(main())


@pytest.mark.parametrize(
    "work", ["runs.run('custom', task='x', command=COMMAND, on_output=say)", "runs.session(on_output=say).run(COMMAND)"]
)
def test_ctrl_c_cancels_and_seals(world, work):
    marker = fake_secret()
    child = world.spawn(
        sys.executable,
        "-c",
        f"import agentbox; COMMAND = 'echo ready; sleep 600; : {marker}'\n"
        f"def say(_, text): print(text, end='', flush=True)\nruns = agentbox.open().runs\n{work}",
    )
    assert child.stdout.readline() == "ready\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate()[1].endswith("KeyboardInterrupt\n")
    assert world.json("show")["status"] == "cancelled" and not processes_with(marker)


def test_work_left_running_is_sealed_when_python_exits(world):
    done = world.call(
        sys.executable,
        "-c",
        "import agentbox; agentbox.Box('yes', stdout=-1)\n"
        "agentbox.open().runs.exec('while :; do echo a; sleep 0.01; done', on_output=lambda *_: 0)",
    )
    assert done.stderr == "" and world.json("show")["status"] == "cancelled"


def exit_with(runtime, status):
    return runtime.runs.exec(f"exit {status}").wait().exit_status


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_and_two_runtimes_share_one_state(method):
    first, second = agentbox.open(), agentbox.open(manifest={})
    waiting = first.runs.exec("until test -e go; do sleep 0.01; done")
    with multiprocessing.get_context(method).Pool(3) as pool:
        assert pool.starmap(exit_with, [(runtime, n) for n, runtime in enumerate([first, second] * 4)]) == list(
            range(8)
        )
    assert exit_with(second, "$(touch go; echo 9)") == 9 and waiting.wait().exit_status == 0
    assert [each.verdict for each in first.runs.verify_chain()] == ["trusted"] * 11
