"""Cards, from scripts and from boxes."""

import base64
import json
import signal
import stat
from pathlib import Path

import pytest

from support.cards import agent, answer, call, next_card
from support.servers import serve_http
from support.terminal import Terminal
from support.world import ABX, fake_secret, wait_until


@pytest.mark.parametrize(
    "ask, words, status, printed",
    [
        (["confirm"], [" YES"], 0, ""),
        (["confirm"], ["n"], 1, ""),
        (["question"], ["two", "words"], 0, "two words\n"),
        (["question", "--option", "Red", "--option", "Blue"], ["2"], 0, "Blue\n"),
        (["question", "--option", "Red", "--option", "Blue"], ["red "], 0, "Red\n"),
        (["act"], ["no"], 1, ""),
        (["review", "--file", "README.md"], ["no", "--comment", "why?"], 1, "why?\n"),
        (
            ["form", "--field", "a", "--field", "b?", "--field", "c=x,y"],
            ["a=1=2", "b=y", "c=2"],
            0,
            '{"a":"1=2","b":true,"c":"y"}\n',
        ),
    ],
)
def test_a_script_asks_and_a_person_answers(world, ask, words, status, printed):
    asking = world.spawn(ABX, "ask", ask[0], "Well?", *ask[1:])
    card = answer(world, *words)
    assert (asking.communicate()[0], asking.returncode) == (printed, status)
    assert "no card" in world.abx("inbox", "show", card["id"], status=None).stderr


def test_silence_and_dismissal_approve_nothing(world):
    for kind in (["confirm"], ["secret"], ["question"], ["review", "--file", "README.md"]):
        assert "expired" in world.abx("ask", kind[0], "Well?", *kind[1:], "--timeout", "1s", status=1).stderr
    assert world.abx("ask", "question", "Well?", "--default", "so", "--timeout", "1s").stdout == "so\n"
    world.abx("ask", "act", "Going on", "--timeout", "1s")
    for kind in ("confirm", "act"):
        asking = world.spawn(ABX, "ask", kind, "Well?")
        world.abx("inbox", "dismiss", next_card(world)["id"])
        assert asking.wait() == 1


def test_an_answer_must_fit_and_can_be_undone(world):
    asking = world.spawn(ABX, "ask", "confirm", "Well?")
    card = next_card(world)["id"]
    assert "yes or no" in world.abx("inbox", "answer", card, "maybe", status=None).stderr
    world.abx("inbox", "answer", card, "yes")
    assert "already" in world.abx("inbox", "answer", card, "no", status=None).stderr
    world.abx("inbox", "undo", card)
    world.abx("inbox", "answer", card, "no")
    assert asking.wait() == 1


def test_notices_stay_in_order_and_a_question_goes_with_its_asker(world):
    world.write({"bin/notify-send": '#!/bin/sh\nprintf "%s|" "$@" >> "$HOME/notified"'}, under=world.root)
    titles = ["\x1b]0;first\x07", "second"]
    for title in titles:
        world.abx("ask", "notify", title, "--body", "kept-out", env={"PATH": f"{world.root}/bin:/usr/bin"})
    for ending in (signal.SIGINT, signal.SIGKILL):
        asking = world.spawn(ABX, "ask", "confirm", "Well?")
        next_card(world)
        asking.send_signal(ending)
        assert asking.wait() != 0 and [card["title"] for card in world.json("inbox")] == titles
    assert "\x1b" not in world.abx("inbox").stdout + world.abx("inbox", "show", "1").stdout
    assert "--|second|" in (world.home / "notified").read_text()
    journal = (world.state / "journal/data.mdb").read_bytes()
    assert b"second" in journal and b"kept-out" not in journal


def test_cards_and_answers_are_exact_and_stored_only_redacted(world):
    one, other, token = "maria.keller@northwind-traders.de", "jon.ruiz@northwind-traders.de", fake_secret("ghp_")
    world.write({"change.diff": f"+{token}\n"})
    for ask, words, shown, printed in [
        (["question", "--default", other], [one], f"it takes: {other}", one),
        (["question", "--option", one, "--option", other], ["2"], f"1. {one}", other),
        (["form", "--field", "a"], [f"a={token}"], "form", f'{{"a":"{token}"}}'),
        (["review", "--file", "change.diff"], ["yes", "--comment", one], token, one),
    ]:
        asking = world.spawn(ABX, "ask", ask[0], f"To {one}?", *ask[1:])
        card = next_card(world)
        assert (card["title"], card["redacted"]) == (f"To {one}?", False)
        assert shown in world.abx("inbox", "show", card["id"]).stdout
        world.abx("inbox", "answer", card["id"], *words)
        stored = world.stored_bytes()
        assert asking.communicate()[0] == printed + "\n"
        assert not any(text.encode() in stored for text in (one, other, token))


def test_a_card_says_when_some_of_it_is_hidden(world):
    secret, address = fake_secret(size=14).lower(), "maria.keller@northwind-traders.de"
    script = f"echo +{address} $MY_TOKEN > a; {call('request_review', title='Well?', path='a')}"
    running = world.spawn(*agent(world, script, "--env", "MY_TOKEN"), env={"MY_TOKEN": secret})
    shown = world.abx("inbox", "show", next_card(world)["id"]).stdout
    assert f"+{address} [SECRET]" in shown and "Some of it is hidden" in shown
    answer(world, "no")
    running.wait()
    world.abx("ask", "notify", f"Told {address}")
    assert [(card["title"], card["redacted"]) for card in world.json("inbox")] == [("Told [PRIVATE_EMAIL]", True)]


def test_an_answer_to_a_suspended_asker_is_refused_and_can_be_given_again(world):
    asking = world.spawn(ABX, "ask", "question", "Well?")
    card = next_card(world)["id"]
    asking.send_signal(signal.SIGSTOP)
    assert "suspended" in world.abx("inbox", "answer", card, "first", status=125).stderr
    asking.send_signal(signal.SIGCONT)
    answer(world, "second")
    assert asking.communicate()[0] == "second\n"


@pytest.mark.parametrize("end", ["", "\r"])
def test_a_secret_pasted_into_a_terminal_keeps_its_lines(world, end):
    lines = [fake_secret() for _ in range(3)]
    asking = world.spawn(ABX, "ask", "secret", "Key?")
    terminal = Terminal(world, ABX, "inbox", "answer", next_card(world)["id"])
    terminal.expect("Your answer")
    terminal.type("\r".join(lines) + end)
    assert Path(asking.communicate()[0].strip()).read_text() == "\n".join(lines) and lines[2] not in terminal.read()


def test_a_scripts_secret(world):
    secret = fake_secret()
    asking = world.spawn(ABX, "ask", "secret", "Token?")
    assert "never an argument" in world.abx("inbox", "answer", next_card(world)["id"], secret, status=2).stderr
    card = answer(world, stdin=secret + "\r\n")
    path = Path(asking.communicate()[0].strip())
    assert str(path) in card["destination"] and path.read_text() == secret
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    path.unlink()
    asking = world.spawn(ABX, "ask", "secret", "Token?", "--stdout")
    assert "standard output" in answer(world, stdin=secret)["destination"]
    printed, warned = asking.communicate()
    assert printed == secret + "\n" and "warning" in warned and secret.encode() not in world.stored_bytes()


def test_a_secret_reaches_the_box_and_nothing_else(world):
    secret = fake_secret(size=14).lower()
    script = f"""{call("request_secret", title="Token?")}
        file=$(ls /run/agentbox/door/secrets/*); stat -c mode%a $file; cat $file; echo; base64 $file; rev $file
        python3 call.py memory_store "{{\\"key\\": \\"k\\", \\"value\\": \\"$(cat $file)\\"}}"; cp $file leaked"""
    terminal = Terminal(world, *agent(world, script))
    terminal.expect("What you type goes to the file /run/agentbox/door/secrets/")
    terminal.expect("later): ")
    terminal.type(secret + "\n")
    assert terminal.finish() == 0 and terminal.mode() == terminal.mode_before
    assert secret[::-1] in terminal.screen and "mode600" in terminal.screen
    assert world.json("memory", "get", "k")["value"] == "[SECRET]"
    assert world.json("show")["patch"]["holds_granted_secret"]
    (world.state / "runs" / world.json("show")["id"] / "patch").unlink()
    everything = world.stored_bytes() + (terminal.screen + world.abx("export").stdout).encode()
    assert secret.encode() not in everything and base64.b64encode(secret.encode())[:16] not in everything


@pytest.mark.parametrize("killed", [False, True])
def test_a_secret_stays_in_no_home_and_lands_in_no_commit(world, killed):
    secret = fake_secret(size=14).lower()
    script = f"""{call("request_secret", title="Token?")}
        cat /run/agentbox/door/secrets/* | tee ~/log > a; git add a; git commit -qm A; echo 1 > a; git commit -qam B
        echo committed; sleep {600 * killed}"""
    running = world.spawn(*agent(world, script))
    answer(world, stdin=secret)
    assert "committed\n" in running.stderr
    if killed:
        running.kill()
    running.communicate()
    world.abx("apply", "--branch", "mine", status=None)
    world.abx("apply", "--branch", "whole", "--squash")
    world.run("true")
    assert secret not in world.git("log", "-p", "--all") and secret.encode() not in world.stored_bytes()


def test_a_killed_runs_secret_goes_at_the_next_start(world):
    secret = fake_secret()
    running = world.spawn(*agent(world, call("request_secret", title="Token?") + "; sleep 600"))
    answer(world, stdin=secret)
    wait_until(lambda: list(world.state.glob("inbox/desks/*/door/secrets/*")))
    running.kill()
    running.wait()
    world.run("true")
    assert secret.encode() not in world.stored_bytes()


def test_only_the_agent_has_the_socket_and_it_cannot_answer(world):
    other = world.spawn(ABX, "ask", "confirm", "Theirs")
    card = next_card(world)["id"]
    calls = [
        call("retract", id=card),
        call("report_progress", id=card, title="Mine"),
        call("pod_write", path="/x", content=""),
    ]
    script = "\n".join([*calls, call("pod_write", path="x", content="y"), "ls /run/agentbox/door"])
    done = world.call(*agent(world, script, "--verify", 'test ! -e /run/agentbox/door -a -z "$AGENTBOX_MCP"'))
    for words in ('"retracted":0', "not an open card of yours", "mandate does not cover", "mcp.sock"):
        assert words in done.stderr
    assert next_card(world)["title"] == "Theirs" and other.poll() is None
    assert not [tool for tool in json.loads(world.abx("mcp", "--list").stdout) if "answer" in tool["name"]]
    assert world.events("activity")[0]["data"]["prov:wasAssociatedWith"]["@id"] == world.json("show")["agent_did"]
    assert [event["data"]["tool"] for event in world.events("tool.call")][-1] == "pod_write"
    world.manifest("[tools]\n" + "".join(f"{name} = false\n" for name in "memory pods beads events cards".split()))
    assert world.run("test ! -e /run/agentbox/door")["exit_status"] == 0


def test_an_unattended_run_goes_on_and_a_flood_is_folded(world):
    world.write({"agentbox.toml": "cards.timeout = '1s'"})
    script = "\n".join(
        [call("ask_user", title="Anyone?", body="kept-out", timeout_s=9999)] + [call("notify_user", title="!")] * 9
    )
    assert '"outcome":"expired"' in world.call(*agent(world, script)).stderr
    assert world.json("inbox")[-1]["collapsed"] and not world.json("inbox")[0]["collapsed"]
    assert world.events("card")[0]["data"].keys() == {"card", "asker", "kind", "level", "title"}
    assert world.events("tool.call")[0]["data"] == {"tool": "ask_user"}


def test_an_unknown_host_raises_a_card(world):
    proxy = serve_http(world)
    world.manifest("egress.on_unknown = 'ask'")
    script = (
        "curl -sf a.test/hello; curl -sf --noproxy '*' b.test/hello; curl -sf a.test/hello; curl -s c.test & read x"
    )
    env = {"HTTP_PROXY": f"http://127.0.0.1:{proxy.port}"}
    running = world.spawn(ABX, "exec", "--", "sh", "-c", script, env=env, stdin=-1)
    assert [answer(world, word)["title"] for word in ("yes", "no")] == [f"Let it reach {x}.test?" for x in "ab"]
    # The box ends without waiting for the answer.
    assert "c.test" in next_card(world)["title"]
    running.communicate("\n", timeout=60)
    assert [event["data"]["approved"] for event in world.events("approval")] == [True, False, False]
    denied = {(host["host"], host["reason"]) for host in world.json("show")["hosts"]["denied"]}
    assert denied == {("b.test", "not_approved"), ("c.test", "not_approved")}
    assert "allow list" not in world.abx("show", "--events").stdout
    assert [host["host"] for host in world.json("show")["hosts"]["allowed"]] == ["a.test"] and not world.json("inbox")
