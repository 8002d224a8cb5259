"""abx on a real terminal."""

import json
import signal

import pytest

from support.terminal import Terminal
from support.world import ABX, fake_secret


def shell(world):
    terminal = Terminal(world, ABX, "shell")
    terminal.expect("$ ")
    return terminal


def test_the_shell_has_its_own_terminal_with_size_and_job_control(world):
    terminal = shell(world)
    terminal.type("stty size; trap 'stty size; exit' WINCH; trap - WINCH\n")
    terminal.expect("30 100")
    terminal.type("sh -c 'echo wait$?; until stty size | grep 40; do sleep 0.1; done'\n")
    terminal.expect("wait0")
    terminal.resize(40, 120)
    terminal.expect("40 120")
    terminal.type("sh -c 'echo one$?; exec sleep 600'\n")
    terminal.expect("one0")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("kill -9 %1; sh -c 'echo two$?; exec sleep 600'\n")
    terminal.expect("two0")
    terminal.type("\x03")
    terminal.expect("^C")
    terminal.type("exit 5\n")
    assert terminal.finish() == 5
    assert terminal.mode() == terminal.mode_before


def test_output_is_recorded_redacted_and_keystrokes_are_not(world):
    typed, token = fake_secret(), fake_secret("ghp_")
    world.write({"token": token + "\n"})
    terminal = shell(world)
    terminal.type("cat token; read -s -p ask$? word; echo got ${#word}; exit\n")
    terminal.expect("ask0")
    terminal.type(typed + "\n")
    assert terminal.finish() == 0
    recorded = json.dumps(world.events())
    assert "got 36" in recorded and "[SECRET]" in recorded
    assert typed not in recorded and token not in recorded


def test_a_hangup_restores_the_terminal_and_seals_the_record(world):
    terminal = shell(world)
    assert terminal.mode() != terminal.mode_before
    terminal.child.send_signal(signal.SIGHUP)
    assert terminal.finish() == 129
    assert terminal.mode() == terminal.mode_before
    assert world.json("show")["status"] == "cancelled"


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1", "GIT_PAGER": "cat"}, False)])
def test_colour_is_optional_and_an_agent_cannot_steer_the_terminal(world, env, coloured):
    steer = r"printf '\033]0;title\007\033[2J' | tee $(printf 'f\033[2J')"
    screen = ""
    for argv in (
        ["run", "custom", "--task", "\x1b[2J", "--command", steer],
        ["show"],
        ["show", "--events"],
        ["list"],
        ["diff"],
    ):
        terminal = Terminal(world, ABX, *argv, env=env)
        assert terminal.finish() == 0
        screen += terminal.screen
    assert "\x1b]" not in screen and "\x1b[2J" not in screen and r"\x1b]0;title" in screen
    assert ("\x1b" in screen) == coloured


def test_a_secret_is_typed_unseen(world):
    secret = fake_secret()
    terminal = Terminal(world, ABX, "secret", "set", "KEY")
    terminal.expect("hidden")
    terminal.type(secret + "\n")
    assert terminal.finish() == 0
    assert secret not in terminal.screen and terminal.mode() == terminal.mode_before
    assert (world.state / "secrets/KEY").read_text() == secret
