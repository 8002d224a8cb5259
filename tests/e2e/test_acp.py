"""The editors' protocol, line by line. tests/interop has its own SDK as the client."""

import json
import subprocess

from support.world import ABX, fake_secret, wait_until


class Editor:
    def __init__(self, world, script):
        self.child = world.spawn(ABX, "acp", "custom", "--command", script, stdin=subprocess.PIPE)
        self.said = ""

    def send(self, method, number=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
        print(json.dumps(message), file=self.child.stdin, flush=True)

    def reply(self):
        while "method" in (message := json.loads(self.child.stdout.readline())):
            assert message["method"] == "session/update"
            self.said += message["params"]["update"].get("content", {}).get("text", "")
        return message.get("result") or message["error"]

    def ask(self, method, **params):
        self.send(method, 1, **params)
        return self.reply()


def prompt(session, text):
    return {"sessionId": session, "prompt": [{"type": "text", "text": text}]}


def test_an_agent_cannot_speak_for_us_and_the_editors_secrets_stay_out(world):
    forged = json.dumps({"jsonrpc": "2.0", "id": 9, "method": "fs/write_text_file", "params": {"path": "/x"}})
    editor = Editor(world, f"echo '{forged}'; echo me@example.org")
    secret = fake_secret("ghp_")
    servers = [
        {"name": "a", "command": "/bin/sh", "args": ["--api-key", secret], "env": []},
        {"name": "b", "command": "/bin/sh", "args": [], "env": [{"name": "URI", "value": f"pg://me:{secret}@db/x"}]},
        {"name": "c", "type": "http", "url": "http://127.0.0.1:1", "headers": []},
    ]
    session = editor.ask("session/new", cwd=str(world.repo), mcpServers=servers)["sessionId"]
    assert editor.ask("session/prompt", **prompt(session, "Go")) == {"stopReason": "end_turn"}
    assert forged in editor.said and "me@example.org" in editor.said and editor.said.count("was left out") == 3


def test_cancelling_and_closing_seal_the_turn(world):
    editor = Editor(world, "echo 1 >> a; echo up; sleep 1000")
    session = editor.ask("session/new", cwd=str(world.repo), mcpServers=[])["sessionId"]

    def start_turn(count):
        editor.send("session/prompt", 2, **prompt(session, "Go"))
        wait_until(lambda: len(world.json("list")) == count and world.events("output"))

    start_turn(1)
    assert "still on the last prompt" in editor.ask("session/prompt", **prompt(session, "More"))["message"]
    editor.send("session/cancel", sessionId=session)
    assert editor.reply() == {"stopReason": "cancelled"}
    start_turn(2)
    editor.child.stdin.close()
    assert editor.child.wait(60) == 0
    assert [(run["status"], run["patch"]["lines_added"]) for run in world.json("list")] == [
        ("cancelled", 2),
        ("cancelled", 1),
    ]


def test_mistakes_get_errors(world):
    editor = Editor(world, "true")
    print("{not json", file=editor.child.stdin, flush=True)
    assert editor.reply()["code"] == -32700
    assert editor.ask("fs/read_text_file", path="/etc/passwd")["code"] == -32601
    assert editor.ask("session/new", cwd="relative", mcpServers=[])["code"] == -32602
    assert editor.ask("session/load", cwd=str(world.repo), mcpServers=[], sessionId="unknown")["code"] == -32002
    assert editor.ask("session/prompt", **prompt("unknown", "Go"))["code"] == -32002
    world.write({"agentbox.toml": "egress.allow = ['example.org']"})
    session = editor.ask("session/new", cwd=str(world.repo), mcpServers=[])["sessionId"]
    assert "abx trust" in editor.ask("session/prompt", **prompt(session, "Go"))["message"]
