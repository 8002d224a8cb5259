"""Types the tutorial's `console` blocks into one shell, and compares what each command prints with what is shown."""

import re

from support.world import SOURCE, fake_secret

# The last part's Codex is a script. tests/interop runs the real one.
CODEX = """#!/bin/sh
test "$1" = --version || echo 'echo "Hello, ${1:-stranger}!"' > greet.sh
"""
# Ids and keys, durations, and dates.
VARYING = re.compile(r"\b[0-9a-f]{12,}\b|\(\d+\.\d s\)|\d{4}-\d\d-\d\d \d\d:\d\d")


def steps():
    blocks = re.findall(r"^```console\n(.*?)^```", (SOURCE / "docs/tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)


def is_shown(printed, shown):
    """A line of "..." stands for any lines, and "..." within a line for any text."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in VARYING.sub("#", shown).splitlines()
    )
    return re.fullmatch(pattern, VARYING.sub("#", printed)) is not None


def test_only_what_varies_may_differ():
    shown = "Run a0d479e8c86e passed (0.3 s)\n...\nevent ... was changed\n"
    assert is_shown("Run 15ad28f0f8bb passed (12.0 s)\na\nb\nevent 3 was changed\n", shown)
    assert not is_shown("Run 15ad28f0f8bb failed (0.3 s)\nevent 3 was changed\n", shown)
    assert not is_shown("a warning\n", "")


def test_each_command_does_what_the_tutorial_shows(world):
    commands, outputs = zip(*steps())
    assert {"run", "diff", "apply", "export", "verify-receipt"} <= {command.split()[1] for command in commands}
    world.write({"tools/bin/codex": CODEX}, under=world.root)
    (world.home / ".gitconfig").unlink()
    script = "".join(f"{{ {command}\n}} 2>&1; s=$?; printf '\\0%s\\0' $s; (exit $s)\n" for command in commands)
    env = {"PATH": f"{world.root}/tools/bin:{world.env['PATH']}", "OPENAI_API_KEY": fake_secret("sk-")}
    fields = world.call("bash", "-c", script, cwd=world.home, env=env, status=None).stdout.split("\0")
    assert len(fields) == 2 * len(commands) + 1
    for command, following, shown, printed, status in zip(
        commands, [*commands[1:], ""], outputs, fields[0::2], fields[1::2]
    ):
        assert is_shown(printed, shown), f"$ {command}\n{printed}"
        assert status == "0" or following == "echo $?", f"$ {command}\n{printed}"
