"""A day with the real agents: their own settings, conversations, terminals and editors. Only the model is a mock."""

import http.server
import json
import shlex
import socketserver
import time

import pytest

from support.agents import AGENTS, MODELS, run, verify
from support.daily import MCP_SERVER, add_remote, commit, end_runs_at_last, serve_mcp, sign_commits
from support.models import pose_as_providers, requests
from support.servers import start
from support.terminal import Terminal
from support.world import ABX, BUILD, SOURCE, fake_secret, wait_until

pytestmark = pytest.mark.usefixtures("installed")

SKILL = "---\nname: word-of-my-skill\ndescription: Mine\n---\nDo it.\n"


def own_settings(world, agent, remote, token):
    script, bearer = f"{world.home}/servers/mine.py", {"Authorization": f"Bearer {token}"}
    local = {"command": "python3", "args": [script, "local"]}
    hook = [{"hooks": [{"type": "command", "command": f"{world.home}/hooks/mark.sh"}]}]
    files = {
        "claude": {
            ".claude/CLAUDE.md": "Word-of-my-instructions",
            ".claude/skills/word-of-my-skill/SKILL.md": SKILL,
            ".claude/agents/helper.md": "---\nname: helper\ndescription: Word-of-my-subagent\n---\nHelp.\n",
            ".claude/settings.json": {"hooks": {"SessionStart": hook}},
            ".claude.json": {"mcpServers": {"near": local, "far": {"type": "http", "url": remote, "headers": bearer}}},
        },
        "codex": {
            ".codex/AGENTS.md": "Word-of-my-instructions",
            ".agents/skills/word-of-my-skill/SKILL.md": SKILL,
            ".codex/hooks.json": {"hooks": {"SessionStart": hook}},
            ".codex/config.toml": f"[mcp_servers.near]\ncommand = 'python3'\nargs = ['{script}', 'local']\n"
            f"[mcp_servers.far]\nurl = '{remote}'\nhttp_headers.Authorization = 'Bearer {token}'\n",
        },
        "opencode": {
            ".config/opencode/AGENTS.md": "Word-of-my-instructions",
            ".config/opencode/skills/word-of-my-skill/SKILL.md": SKILL,
            ".config/opencode/plugins/mark.js": "export const Mark = async ({ $ }) => (await $`touch hooked`, {});",
            ".config/opencode/opencode.json": {
                "mcp": {
                    "near": {"type": "local", "command": ["python3", script, "local"]},
                    "far": {"type": "remote", "url": remote, "headers": bearer},
                }
            },
        },
        "gemini": {
            ".gemini/GEMINI.md": "Word-of-my-instructions",
            ".gemini/skills/word-of-my-skill/SKILL.md": SKILL,
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "oauth-personal"}},
                "hooks": {"SessionStart": hook},
                "mcpServers": {"near": local, "far": {"httpUrl": remote, "headers": bearer}},
            },
        },
    }[agent] | {"servers/mine.py": MCP_SERVER, "hooks/mark.sh": "#!/bin/sh\ntouch /workspace/hooked\n"}
    world.write({name: json.dumps(v) if isinstance(v, dict) else v for name, v in files.items()}, under=world.home)


@pytest.fixture(autouse=True)
def lenient_for_opencode(request, world, installed):
    """It repeats an earlier answer without the id and the status that the SDK's types ask for."""
    world.strict_model = "opencode" not in request.node.name


def told(world, since=0):
    return json.dumps([entry.get("body") for entry in requests(world)[since:]])


@pytest.mark.parametrize("agent", AGENTS)
def test_own_settings_and_the_conversation(world, agent):
    token, secret = fake_secret(), fake_secret()
    world.env["MY_TOKEN"] = secret
    own_settings(world, agent, serve_mcp(world, token).url + "/mcp", token)
    steps = ["--step", "Edit the README", "echo output-$((40 + 2)) $MY_TOKEN", "--step", "Word-two", "touch second"]
    tool = "mcp__near__lookup_local" if agent in ("claude", "codex") else "lookup_local"
    pose_as_providers(world, "--log-bodies", "--answer", "Word-of-the-answer", "--call", tool, "{}", *steps)
    first = run(world, agent, "--env", "MY_TOKEN")
    for words in "Word-of-my-instructions", "word-of-my-skill", "found-by-local", "output-42":
        assert words in told(world)
    assert "lookup_remote" in told(world) or agent == "codex"
    assert {"name": "the MCP server far", "by": "broker", "host": "127.0.0.1"} in first["deliveries"]
    assert "127.0.0.1" in [each["host"] for each in first["hosts"]["allowed"]]
    assert [file["path"] for file in first["patch"]["files"]] == ["hooked"]
    assert world.abx("show").stdout.endswith("  | Word-of-the-answer\n")

    before = len(requests(world))
    second = world.json("continue", "--task", "Word-two", "--verify", "test -e second -a -e hooked")
    assert second["status"] == "passed" and second["warnings"] == []
    for words in "Edit the README", "output-42", "Word-of-the-answer", "Word-of-my-instructions":
        assert words in told(world, before)
    assert "taking over" not in told(world, before) and secret not in told(world, before)
    assert token.encode() not in world.stored_bytes() and secret.encode() not in world.stored_bytes()
    verify(world, second)

    before = len(requests(world))
    assert run(world, agent, "--clean", status=None)["settings"] is None and "Word-of-my" not in told(world, before)


def test_claudes_plugins_commands_and_subagents(world):
    """The plugin is installed by Claude Code itself."""
    plugin = {
        ".claude-plugin/marketplace.json": json.dumps(
            {"name": "market", "owner": {"name": "me"}, "plugins": [{"name": "tool", "source": "./tool"}]}
        ),
        "tool/.claude-plugin/plugin.json": '{"name": "tool", "version": "1.0.0"}',
        "tool/skills/word-of-my-skill/SKILL.md": SKILL.replace("Mine", "Word-of-my-plugin"),
    }
    world.write(plugin, under=world.home / "market")
    world.call("claude", "plugin", "marketplace", "add", world.home / "market")
    world.call("claude", "plugin", "install", "tool@market")
    agent = "---\nname: helper\ndescription: Word-of-my-subagent\n---\nHelp.\n"
    world.write({"commands/mine.md": "Word-of-my-command", "agents/helper.md": agent}, under=world.home / ".claude")
    pose_as_providers(world, "--log-bodies")
    world.json("run", "claude", "--task", "/mine")
    assert all(f"Word-of-my-{part}" in told(world) for part in ("plugin", "command", "subagent"))


@pytest.mark.parametrize("agent", AGENTS)
def test_a_conversation_goes_on_at_the_terminal(world, agent):
    end_runs_at_last(world)
    pose_as_providers(world, "--log-bodies", "--answer", "Word-of-the-answer")
    run(world, agent)
    terminal = Terminal(world, ABX, "continue")
    terminal.expect("Word-of-the-answer")
    assert "summary" not in terminal.screen and "taking over" not in terminal.screen


@pytest.mark.parametrize("agent", AGENTS)
def test_another_agent_takes_over_at_the_terminal(world, agent):
    end_runs_at_last(world)
    pose_as_providers(world, "--log-bodies")
    world.run("echo Word-of-the-first")
    model = ["--model", MODELS[agent]] if agent in MODELS else []
    terminal = Terminal(world, ABX, "continue", "--agent", agent, *model)
    wait_until(lambda: terminal.read() and "Word-of-the-first" in told(world))


class Tmux:
    """A user's terminal, with a shell in it."""

    def __init__(self, world, name):
        self.world, self.socket = world, world.root / name
        world.env["SHELL"] = "/bin/bash"  # The account under test may have none.
        self("new-session", "-d", "-x", "120", "-y", "40", "env PS1='$ ' sh")
        world.cleanups.append(lambda: self("kill-server", status=None))

    def __call__(self, *argv, **options):
        return self.world.call("tmux", "-S", self.socket, "-f", "/dev/null", *argv, **options).stdout

    def expect(self, text):
        try:
            wait_until(lambda: text in self("capture-pane", "-p"))
        except AssertionError:
            raise AssertionError(f"{text!r} is not in:\n{self('capture-pane', '-p')}") from None

    def enter(self, text, then):
        """An agent takes an Enter that comes too soon for part of a paste."""
        self("send-keys", "-l", text)
        self.expect(text)
        wait_until(lambda: then() or time.sleep(0.5) or self("send-keys", "Enter"))


@pytest.mark.parametrize("agent, ready, leave", [("claude", "bypass", "/exit"), ("codex", "/workspace", "/quit")])
def test_a_day_in_tmux(world, agent, ready, leave):
    end_runs_at_last(world)
    remote = add_remote(world)
    sign_commits(world)
    fetch = "curl -sf http://docs.test/hello"
    steps = {"Word-one": f"{fetch} > a || echo Refused-$((1 + 1))", "Word-two": f"{fetch} > a && {commit('Fetch it')}"}
    steps["Word-three"] = commit("Add a test", b="2")
    pose_as_providers(world, "--log-bodies", *[part for step in steps.items() for part in ("--step", *step)])
    # The gate sends what it allows to this proxy, which answers for any host.
    world.env["HTTP_PROXY"] = f"http://127.0.0.1:{serve_any_host(world).port}"

    def answered(word):
        return lambda: any(e.get("step") == "final" and word in json.dumps(e["body"]) for e in requests(world))

    first = Tmux(world, "first")
    first("send-keys", f"abx run {agent} --name day --verify 'grep -q fetched a'", "Enter")
    first.expect(ready)
    first.enter("Word-one", answered("Refused-2"))
    first.expect("Done.")
    first("kill-server")
    wait_until(lambda: world.events("detach"))
    wait_until(lambda: "waiting" in world.abx("list").stdout)

    second = Tmux(world, "second")
    second("send-keys", "abx attach day", "Enter")
    second.expect("Word-one")
    world.abx("allow", "docs.test", "--run", "day")
    second.enter("Word-two", answered("Word-two"))
    assert "+fetched" in world.abx("diff", "day").stdout
    second.enter(leave, lambda: world.json("show", "day")["status"] != "running")
    second.expect("passed")

    second("send-keys", "clear; abx continue", "Enter")
    second.expect("Word-two")
    second.enter("Word-three", answered("Word-three"))
    assert "Word-one" in json.dumps(requests(world)[-1]["body"])
    second("send-keys", "C-\\")
    second.expect("abx attach day")
    second("send-keys", "clear; abx attach", "Enter")
    second.expect("Word-three")
    second.enter(leave, lambda: world.json("show", "day")["status"] != "running")

    world.abx("pr", status=None)
    assert world.git("-C", remote, "log", "--format=%s %G? %an", "HEAD..day") == "Add a test G Test\nFetch it G Test\n"
    receipt = world.git("-C", remote, "notes", "--ref", "receipts", "show", "day")
    world.abx("verify-receipt", "-", "--base", "HEAD", "--head", "day", "--require-passed", stdin=receipt)


class Quiet(http.server.BaseHTTPRequestHandler):
    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def serve_any_host(world):
    class Proxy(Quiet):
        def do_GET(self):
            self.reply("fetched\n")

    return start(world, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy))


def test_the_real_gh_opens_the_pull_request_at_a_mock_of_github(world):
    asked = []

    class GitHub(Quiet):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            repository = {"id": "1", "name": "r", "owner": {"login": "me"}, "defaultBranchRef": {"name": "main"}}
            repository |= {"viewerPermission": "WRITE"}
            opened = {"id": "2", "url": "https://github.example/me/r/pull/7", "state": "OPEN", "headRefName": "fix"}
            data = {"repository": repository, "repo_000": repository, "viewer": {"login": "me"}}
            if "createPullRequest" in request["query"]:
                asked.append(request["variables"]["input"])
                data = {"createPullRequest": {"pullRequest": opened}}
            elif "pullRequests" in request["query"]:
                nodes = [opened | {"baseRefName": each["baseRefName"]} for each in asked]
                data = {"repository": {"pullRequests": {"nodes": nodes}}}
            elif "repo_000" not in request["query"]:
                data = {"repository": repository}
            self.reply(json.dumps({"data": data}))

    server = start(world, socketserver.ThreadingUnixStreamServer(str(world.root / "github"), GitHub))
    add_remote(world)
    world.git("remote", "add", "upstream", "https://github.example/me/r.git")
    settings = {"hosts.yml": "github.example: {oauth_token: made-up}"}
    settings["config.yml"] = f"http_unix_socket: {server.server_address}"
    world.write(settings, under=world.home / ".config/gh")
    world.json("run", "custom", "--task=--Fix $(it)", "--command", "echo 1 > a", "--name", "fix")
    assert world.abx("pr", "--draft").stdout == "https://github.example/me/r/pull/7\n"
    assert (asked[0]["title"], asked[0]["headRefName"], asked[0]["draft"]) == ("--Fix $(it)", "fix", True)
    assert "added `a`" in asked[0]["body"] and asked[0]["baseRefName"] == world.git("branch", "--show-current").strip()
    world.json("continue", "--command", "echo 2 > b")
    assert world.json("pr")["url"] == "https://github.example/me/r/pull/7" and len(asked) == 1


def edit(world, agent, **plan):
    client = world.root / "client.mjs"
    client.write_text((SOURCE / "tests/interop/acp_client.mjs").read_text())
    if not (world.root / "node_modules").exists():
        (world.root / "node_modules").symlink_to(BUILD / "interop/node_modules")
    model = ["--model", MODELS[agent]] if agent in MODELS else []
    done = world.call("node", client, ABX, "acp", agent, *model, "--verify", "test -e a", stdin=json.dumps(plan))
    assert done.stderr == ""
    return json.loads(done.stdout)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_editor_made_of_the_protocols_sdk(world, agent):
    def say(text, *more):
        return [{"type": "text", "text": text}, *more]

    outside = shlex.quote(str(world.home / "outside"))
    steps = ["--step", "Word-one", f"echo 1 > a; echo mail me@example.org; touch {outside}; true"]
    pose_as_providers(world, "--log-bodies", "--answer", "Word-of-the-answer", *steps, "--step", "Word-two", "touch b")
    link = {"type": "resource_link", "name": "README.md", "uri": (world.repo / "README.md").as_uri()}
    world.write({"server.py": MCP_SERVER}, under=world.home / "editor")
    server = {"name": "the editor's", "command": f"{world.home}/editor/server.py", "args": ["editor"], "env": []}
    seen = edit(world, agent, turns=[say("Word-one in ", link)], servers=[server])
    assert (seen["hello"]["protocolVersion"], seen["stops"], seen["asked"], seen["status"]) == (1, ["end_turn"], [], 0)
    kinds = {update["sessionUpdate"]: json.dumps(update) for update in seen["updates"]}
    assert "echo 1 > a" in kinds["tool_call"] and "me@example.org" in kinds["tool_call_update"]
    assert "Word-of-the-answer" in json.dumps(seen["updates"]) and "passed" in kinds["agent_message_chunk"]
    assert "/workspace/README.md" in told(world) and ("lookup_editor" in told(world) or agent == "codex")
    assert not (world.repo / "a").exists() and not (world.home / "outside").exists()
    verify(world, world.json("show", seen["session"]))

    before = len(requests(world))
    seen = edit(world, agent, load=seen["session"], turns=[say("Word-two"), say("/apply")])
    assert seen["updates"][0]["sessionUpdate"] == "user_message_chunk" and "Word-one" in told(world, before)
    assert world.git("status", "--porcelain") == "?? a\n?? b\n"
