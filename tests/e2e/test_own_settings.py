"""What arrives of a user's own settings, seen by a script in each agent's place."""

import base64
import io
import json
import tarfile
import tomllib

import pytest

from support.daily import MCP_SERVER, serve_mcp
from support.world import fake_secret

DUMP = "tar -C ~ -c . | base64 > home"


def arrive(world, agent, *argv, command="true"):
    """The result, and the files of the box's HOME."""
    world.env |= {f"{name}_API_KEY": fake_secret() for name in ("ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER")}
    result = world.json("run", agent, "--task=t", "--model=m", "--command", f"{command} && {DUMP}", *argv)
    world.abx("checkout", result["id"], place := world.root / result["id"])
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode((place / "home").read_text()))) as home:
        return result, {each.name[2:]: home.extractfile(each).read() for each in home if each.isfile()}


def left_out(result):
    return "\n".join(f"{each['what']}: {each['why']}" for each in result["settings"]["left_out"])


def home(world, files):
    world.write({name: json.dumps(v) if isinstance(v, dict) else v for name, v in files.items()}, under=world.home)


def test_claudes_settings_arrive_without_logins_and_secrets(world):
    secrets = [fake_secret("ghp_") for _ in range(8)]
    hook = {"hooks": [{"type": "command", "command": f"{world.home}/.claude/scripts/a.sh && ~/tools/b.sh"}]}
    plugin = f"{world.home}/.claude/plugins/cache/market"
    home(
        world,
        {
            ".claude/CLAUDE.md": f"Be brief. @~/notes/style.md\nUse {secrets[0]}. Mail me@example.org",
            "notes/style.md": "No tabs.",
            ".claude/settings.json": {
                "model": "opus",
                "apiKeyHelper": "cat ~/key",
                "env": {"EDITOR": "vi", "GH_TOKEN": secrets[1], "ANTHROPIC_BASE_URL": "https://elsewhere.test"},
                "hooks": {"Stop": [hook]},
                "enabledPlugins": {"on@market": True, "off@market": False},
            },
            ".claude/scripts/a.sh": "#!/bin/sh\n. ~/.claude/scripts/lib",
            ".claude/scripts/lib": "true",
            "tools/b.sh": "#!/bin/sh\ntrue",
            ".claude/commands/review.md": "Review.",
            ".claude/agents/helper.md": "Help.",
            "dotfiles/skill/SKILL.md": "Skill.",
            "dotfiles/skill/.env": f"A={secrets[2]}",
            ".claude/.credentials.json": {"accessToken": secrets[3]},
            ".claude/projects/other/chat.jsonl": secrets[4],
            ".ssh/id": secrets[5],
            ".claude/plugins/installed_plugins.json": {
                "plugins": {f"{name}@market": [{"installPath": f"{plugin}/{name}"}] for name in ("on", "off")}
            },
            ".claude/plugins/cache/market/on/commands/x.md": "On.",
            ".claude/plugins/cache/market/off/commands/x.md": "Off.",
            ".claude.json": {
                "oauthAccount": {"id": secrets[6]},
                "theme": "light",
                "mcpServers": {"mine": {"command": "python3", "env": {"A_TOKEN": secrets[7], "NOTE": "plain"}}},
                "projects": {str(world.repo): {"mcpServers": {"here": {"command": "sh"}}}, "/other": {"a": "private"}},
            },
        },
    )
    (world.home / ".claude/skills").mkdir()
    for name, target in {"linked": "dotfiles/skill", "keys": ".ssh", "all": "."}.items():
        (world.home / ".claude/skills" / name).symlink_to(world.home / target)

    result, files = arrive(world, "claude", command="~/.claude/scripts/a.sh && ~/tools/b.sh")
    assert result["exit_status"] == 0 and result["settings"]["servers"] == ["here", "mine"]
    everything = b"".join(files.values()) + world.stored_bytes()
    assert not any(text.encode() in everything for text in [*secrets, "Off.", "elsewhere.test"])
    assert files[".claude/CLAUDE.md"].endswith(b"Use [SECRET]. Mail me@example.org")
    for text in b"No tabs.", b"Review.", b"Help.", b"Skill.", b"On.":
        assert text in files.values()
    settings, state = json.loads(files[".claude/settings.json"]), json.loads(files[".claude.json"])
    assert (settings["model"], settings["env"], settings["skipWebFetchPreflight"]) == ("opus", {"EDITOR": "vi"}, True)
    assert settings["hooks"]["Stop"][0]["hooks"][0]["command"].startswith("/home/agent/.claude/scripts/a.sh")
    assert (state["theme"], list(state["projects"])) == ("light", ["/workspace"])
    assert state["mcpServers"]["mine"]["env"] == {"NOTE": "plain"}
    for words in "apiKeyHelper", "env.GH_TOKEN", "env.ANTHROPIC_BASE_URL", "--env A_TOKEN", "skills/keys", "/.env":
        assert words in left_out(result) and words in world.abx("show").stdout
    assert result["settings"]["sha256"] in world.abx("verify-receipt", "-", stdin=world.abx("export").stdout).stdout

    assert arrive(world, "claude")[0]["settings"]["sha256"] == result["settings"]["sha256"]
    home(world, {"notes/style.md": "Tabs."})
    granted, files = arrive(world, "claude", "--env", f"A_TOKEN={secrets[7]}")
    assert granted["settings"]["sha256"] != result["settings"]["sha256"] and b"${A_TOKEN}" in files[".claude.json"]


def test_clean_runs_comparisons_and_fleets_bring_nothing(world):
    home(world, {".claude/CLAUDE.md": "Mine."})
    result, files = arrive(world, "claude")
    assert files[".claude/CLAUDE.md"] == b"Mine."
    absent = ["--command", "test ! -e ~/.claude/CLAUDE.md"]
    results = [world.json("continue", "--clean", *absent), *world.json("replay", result["id"], *absent)]
    results += [world.json("run", "claude", "--task=t", *more, *absent) for more in (["--clean"], ["--best-of=2"])]
    results += world.json("run", "claude", "--tasks=-", *absent, stdin="task\nt")
    assert [(each["exit_status"], each["settings"]) for each in results] == [(0, None)] * 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "agent, name, text",
    [
        ("codex", ".codex/config.toml", '# Mine\r\nmodel = "é"\r\n[mcp_servers."a.b"]\r\ncommand = "sh"\r\n'),
        ("gemini", ".gemini/settings.json", '{// Mine\r\n"model": "é", "mcpServers": {"a.b": {"command": "sh"},}}'),
        ("opencode", ".config/opencode/opencode.jsonc", '{"model": "é", /**/ "mcp": {"a.b": {"command": ["sh"]}}}'),
        ("hermes", ".hermes/config.yaml", "x: &x {command: sh}\r\nskin: é\r\nmcp_servers:\r\n  a.b:\r\n    <<: *x\r\n"),
    ],
)
def test_each_format_as_it_is_saved(world, agent, name, text, encoding):
    home(world, {name: text.encode(encoding)})
    result, files = arrive(world, agent)
    assert result["settings"]["servers"] == ["a.b"] and result["settings"]["left_out"] == []
    assert '"é"' in files[name].decode()
    if agent == "codex":
        assert tomllib.loads(files[name].decode())["projects"]["/workspace"] == {"trust_level": "trusted"}


def test_a_broken_file_is_named_and_stops_nothing(world):
    world.env["CODEX_HOME"] = str(world.home / "moved")
    home(world, {"moved/config.toml": "a = 1\nb = \n", "moved/AGENTS.md": "Mine."})
    result, files = arrive(world, "codex")
    assert left_out(result) == "~/moved/config.toml: line 2 is not TOML" and files[".codex/AGENTS.md"] == b"Mine."


def test_a_local_server_comes_with_its_package_and_no_data(world):
    servers = {
        "packed": {"command": "python3", "args": [f"{world.home}/src/server/main.py", f"{world.home}/documents"]},
        "leaky": {"command": "python3", "args": ["--api-key", fake_secret()]},
        "missing": {"command": "no-such-program"},
        "contained": {"command": "docker", "args": ["run", "image"]},
    }
    package = {"main.py": MCP_SERVER, "pyproject.toml": "", "part.py": "", ".env": "A=1", "data.csv": "private"}
    home(world, {f"src/server/{name}": text for name, text in package.items()} | {"documents/a": "private"})
    home(world, {".gemini/settings.json": {"mcpServers": servers}})
    result, files = arrive(world, "gemini")
    assert result["settings"]["servers"] == ["packed"] and b"private" not in files.values()
    assert {name for name in files if name.startswith("src")} == {f"src/server/{n}" for n in list(package)[:3]}
    assert result["settings"]["outside"] == ["~/src/server"]
    for words in "leaky: its arguments hold a secret", "not installed", "a container", "~/documents, which":
        assert words in left_out(result)


@pytest.mark.parametrize("place", ["header", "variable", "query"])
def test_a_remote_servers_token_stays_at_the_broker(world, place):
    token = world.env["MY_MCP_TOKEN"] = fake_secret()
    server = serve_mcp(world, token)
    entry = {
        "header": {
            "url": f"{server.url}/v1/mcp",
            "headers": {"Authorization": f"Bearer {token}", "X-Auth-Env": "production"},
        },
        "variable": {"url": f"{server.url}/v1/mcp", "headers": {"Authorization": "Bearer ${MY_MCP_TOKEN}"}},
        "query": {"url": f"{server.url}/v1/mcp?key={token}"},
    }[place]
    plain = {"url": "http://example.org/mcp", "headers": {"X-Key": token}}
    home(world, {".claude.json": {"mcpServers": {"far": entry, "plain": plain, "unset": {"url": "${NO_URL}"}}}})
    url = "url=$(grep -o 'http://127[^\"]*' ~/.claude.json)"
    ask = """curl -sf -d '{"id": 1, "method": "tools/list"}'"""
    result, files = arrive(
        world, "claude", command=f"echo production > a; {url}; {ask} $url | grep -q lookup && ! {ask} $url/../admin"
    )
    assert result["exit_status"] == 0 and result["settings"]["servers"] == ["far at 127.0.0.1"]
    assert not result["patch"]["holds_granted_secret"]
    assert [path.split("?")[0] for path in server.seen] == ["/v1/mcp"]
    assert token.encode() not in b"".join(files.values()) + world.stored_bytes()
    assert "unencrypted" in left_out(result) and "NO_URL" in left_out(result)


def test_a_hook_brings_its_script_and_nothing_around_it(world):
    commands = ['python3 "$HOME"/.claude/q.py', '(sh "$HOME/My Tools/a.sh")', "wc -l ~/.claude/history.jsonl"]
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": each} for each in commands]}]}
    text = f"require('..{world.repo}/x'); cd {world.repo}"
    around = {"My Tools/package.json": "{}", "My Tools/other.js": "private", ".claude/history.jsonl": "private"}
    home(world, {".claude/settings.json": {"hooks": hooks}, ".claude/q.py": text, "My Tools/a.sh": "true"} | around)
    result, files = arrive(world, "claude")
    assert files[".claude/q.py"].decode() == f"require('..{world.repo}/x'); cd /workspace"
    assert result["settings"]["outside"] == ["~/My Tools/a.sh"] and b"private" not in files.values()
    assert "history.jsonl" in left_out(result)


def test_opencodes_files_come_only_as_prompts(world):
    settings = {
        "agent": {"mine": {"prompt": "Be brief. {file:./p.txt}"}, "lost": {"prompt": "{file:./absent}"}},
        "mcp": {"a": {"command": ["sh", "{file:~/k}"]}, "b": {"command": ["sh"], "environment": {"A": "{file:~/k}"}}},
        "username": "{file:~/k}",
    }
    home(world, {".config/opencode/opencode.json": settings, ".config/opencode/p.txt": "Prompt.", "k": "private"})
    _, files = arrive(world, "opencode")
    assert b"Prompt." in files.values() and b"private" not in files.values()
    assert files[".config/opencode/opencode.json"].count(b"{file:") == 1


def test_codex_keeps_nothing_of_another_provider(world):
    other = "model = 'qwen'\nmodel_provider = 'mine'\n"
    home(world, {".codex/config.toml": f"{other}[profiles.work]\n{other}personality = 'none'\n[model_providers.mine]"})
    settings = tomllib.loads(arrive(world, "codex")[1][".codex/config.toml"].decode())
    assert settings["profiles"] == {"work": {"personality": "none"}} and not any("model" in key for key in settings)
