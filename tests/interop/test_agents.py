"""The real Codex, Claude Code, OpenCode and Gemini CLI, in a real box. Only the model is a mock."""

import base64
import json
import re
import signal
import ssl

import pytest

from support.agents import AGENTS, ALL, CHECK, DUMP, EDIT, PINNED, run, verify
from support.models import PROVIDERS, counted, pose_as_providers, requests, served, start_model
from support.servers import serve_http
from support.terminal import Terminal
from support.world import ABX, BUILD, SOURCE, fake_secret, wait_until

pytestmark = pytest.mark.usefixtures("installed")


@pytest.mark.parametrize("agent", AGENTS)
def test_the_main_job(world, agent):
    package, variable, host = AGENTS[agent]
    key = world.env[variable]
    pose_as_providers(world, "--key", key, command=f"{EDIT} && {DUMP} | base64 > dump")
    world.git("config", "--global", "safe.directory", "*")
    world.git("clone", "-q", SOURCE, world.home / "clone")
    world.repo = world.home / "clone"

    result = run(world, agent, "--verify", CHECK)
    assert result["status"] == "passed" and result["checks"][0]["passed"]
    assert PINNED[package] in result["agent_version"]
    assert [each["host"] for each in result["hosts"]["allowed"]] == [host]
    assert result["hosts"]["denied"] == []
    assert result["deliveries"] == [{"name": variable, "by": "broker", "host": host}]
    assert any("git commit" in event["data"]["command"] for event in world.events("exec"))
    assert any("README.md" in event["data"]["text"] for event in world.events("agent.command"))
    assert [event["data"]["text"] for event in world.events("agent.message")] == ["Done."]

    claims = [{"usage": event["data"]} for event in world.events("usage") if event["source"] == "claimed"]
    assert counted(result) == counted(*claims) == served(requests(world)) and result["usage"]["total"] == 2580
    assert result["usage_source"] == "observed"

    world.abx("apply", "last")
    assert world.git("status", "--porcelain") == " M README.md\n?? added.txt\n?? dump\n"
    dump = base64.b64decode((world.repo / "dump").read_text())
    assert b"agentbox-stand-in" in dump and key.encode() not in dump + world.stored_bytes()
    verify(world, result)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_real_projects_source_with_its_own_install_and_tests(world, agent):
    """The set-up installs a copy of the sources, so the checks pass only if it runs again on the patch."""
    world.call("tar", "--no-same-owner", "-xf", BUILD / "sources/six-1.16.0.tar.gz", cwd=world.home)
    world.repo = world.home / "six-1.16.0"
    world.git("init", "-q")
    world.commit({".gitignore": "build/\n__pycache__/\n.pytest_cache/\n"})
    world.manifest(
        "[verify]\nsetup = ['python3 -m venv --system-site-packages --without-pip .venv',"
        " '.venv/bin/python -m pip install -q --no-index --no-build-isolation --ignore-installed .']\n"
        "commands = ['.venv/bin/python -m pytest -q test_six.py',"
        """ '.venv/bin/python -Ic "import six; assert six.twice(2) == 4"']"""
    )
    edit = "printf '\\n\\ndef twice(x):\\n    return 2 * x\\n' >> six.py && git commit -qm twice six.py"
    pose_as_providers(world, command=f"{edit} && .venv/bin/python -m pytest -q test_six.py")
    result = run(world, agent, "--baseline")
    assert [[step["passed"] for step in result[part][2:]] for part in ("baseline", "checks")] == [
        [True, False],
        [True, True],
    ]
    world.commit({"six.py": "# A later commit.\n" + (world.repo / "six.py").read_text()})
    world.abx("apply")
    world.call("python3", "-Bc", "import six; assert six.twice(3) == 6")
    verify(world, result)
    world.abx("verify-receipt", "-", "--require-passed", "--rerun", stdin=world.abx("export", "--patch").stdout)


@pytest.mark.parametrize("ending", ["done", "401", "cancel"])
def test_one_replay_across_the_four(world, ending):
    flags = {"done": [], "401": ["--fail", "401", "--fail-at", "final"], "cancel": ["--final-delay", "600"]}
    pose_as_providers(world, *flags[ending], command=EDIT)
    world.run("true", "--verify", CHECK, "--env", "CLAUDE_CODE_MAX_RETRIES=0", status=1)
    replay = world.spawn(ABX, "replay", "--agents", ALL, "--json", "-q")
    if ending == "cancel":
        wait_until(lambda: sum("waiting" in entry for entry in requests(world)) == 4, 200)
        replay.send_signal(signal.SIGINT)
    out, errors = replay.communicate(timeout=300)
    assert replay.returncode == {"done": 0, "401": 1, "cancel": 130}[ending], errors
    results = json.loads(out)
    assert [result["agent"] for result in results] == list(AGENTS)
    for result in results:
        assert result["status"] == {"done": "passed", "401": "failed", "cancel": "cancelled"}[ending]
        assert result["usage"]["total"] == (2580 if ending == "done" else 1050)
        assert ending != "401" or "Invalid API key" in result["outcome"]
        verify(world, result)
    assert counted(*results) == served(requests(world))


@pytest.mark.parametrize("agent", ["codex", "opencode"])
def test_a_local_server_needs_no_key(world, agent):
    world.manifest(f"providers.local.url = 'http://127.0.0.1:{start_model(world, command=EDIT)}/v1'")
    done = world.abx("run", agent, "--task", "Edit", "--provider", "local", "--model", "local-model")
    assert "unchecked" in done.stdout and "Done." in done.stderr
    assert {(entry["model"], *entry["auth_headers"]) for entry in requests(world)} == {("local-model",)}


def test_claudes_token_is_brokered_too(world):
    token = world.env["CLAUDE_CODE_OAUTH_TOKEN"] = world.env.pop("ANTHROPIC_API_KEY")
    pose_as_providers(world, "--key", token, command=EDIT)
    assert run(world, "claude", "--verify", CHECK)["deliveries"][0]["name"] == "CLAUDE_CODE_OAUTH_TOKEN"
    assert {tuple(entry["auth_headers"]) for entry in requests(world)} == {("authorization",)}


@pytest.mark.parametrize(
    "agent, url, path, key, header",
    [
        ("codex", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY", "authorization"),
        ("opencode", "OPENAI_BASE_URL", "/v1/", "OPENAI_API_KEY", "authorization"),
        ("claude", "ANTHROPIC_BASE_URL", "", "ANTHROPIC_AUTH_TOKEN", "authorization"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "/", "GEMINI_API_KEY", "x-goog-api-key"),
    ],
)
def test_a_gateway_in_the_environment_gets_the_calls(world, agent, url, path, key, header):
    world.env[key] = fake_secret()
    world.env[url] = f"http://127.0.0.1:{start_model(world, '--key', world.env[key], command=EDIT)}{path}"
    result = run(world, agent, "--verify", CHECK)
    assert result["deliveries"] == [{"name": key, "by": "broker", "host": "127.0.0.1"}]
    assert {tuple(entry["auth_headers"]) for entry in requests(world)} == {(header,)}


def test_codex_keeps_a_login_and_uses_it(world):
    """Its own login command, given a made-up key in place of a subscription."""
    key = world.env.pop("OPENAI_API_KEY")
    pose_as_providers(world, "--key", key, command=EDIT)
    world.manifest("[agents.codex]\nlogin = ['codex', 'login', '--with-api-key']\nlogin_hosts = ['api.openai.com']")
    world.abx("login", "codex", stdin=key)
    result = run(world, "codex", "--verify", CHECK)
    assert (result["deliveries"][0]["by"], result["usage_source"]) == ("login", "claimed")


@pytest.mark.parametrize("agent, ready", [("codex", "/workspace"), ("claude", "bypass")])
def test_without_a_task_the_agent_opens_on_the_terminal(world, agent, ready):
    pose_as_providers(world, command=EDIT)
    terminal = Terminal(world, ABX, "run", agent)
    terminal.expect(ready)
    terminal.type("Edit-it")
    terminal.expect("Edit-it")
    wait_until(lambda: terminal.type("\r") or "Done." in terminal.read())
    world.abx("cancel")
    terminal.finish()
    assert terminal.mode() == terminal.mode_before
    assert "Edited in a box." in world.abx("diff").stdout


@pytest.mark.parametrize(
    "provider, model, path",
    [
        ("openai", [], "/v1/responses"),
        ("deepseek", [], "/v1/chat/completions"),
        ("anthropic", ["--model", "claude-sonnet-4-5"], "/v1/messages"),
        ("google", ["--model", "gemini-2.5-pro"], "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse"),
    ],
)
def test_opencode_speaks_each_providers_own_api_and_can_search(world, provider, model, path):
    world.env["DEEPSEEK_API_KEY"] = fake_secret()
    search = ["--call", "grep", '{"pattern": "hel+o"}']
    pose_as_providers(world, *search, command=EDIT, names=[*PROVIDERS, "api.deepseek.com"])
    run(world, "opencode", "--verify", CHECK, "--provider", provider, *model)
    assert {entry["path"] for entry in requests(world)} == {path}
    assert "README.md" in world.events("agent.result")[0]["data"]["text"]


@pytest.mark.parametrize(
    "agent, tool, arguments",
    [
        ("claude", "WebFetch", {"url": "https://docs.example.org/hello", "prompt": "Read it"}),
        ("gemini", "web_fetch", {"prompt": "Read https://docs.example.org/hello"}),
    ],
)
def test_an_agent_fetches_an_allowed_page_through_the_gate(world, agent, tool, arguments):
    pose_as_providers(
        world, "--log-bodies", "--call", tool, json.dumps(arguments), names=[*PROVIDERS, "docs.example.org"]
    )
    site = serve_http(world)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(world.root / "server.pem", world.root / "server.key")
    site.get_request = lambda: (context.wrap_socket(site.socket.accept()[0], server_side=True), ("", 0))
    world.manifest(f"egress.hosts.'docs.example.org' = '127.0.0.1:{site.port}'")
    result = run(world, agent, env={"NODE_EXTRA_CA_CERTS": str(world.root / "ca.pem")})
    assert result["hosts"]["denied"] == [] and site.requests == ["docs.example.org/hello"]
    assert "hello docs.example.org" in json.dumps(requests(world))


@pytest.mark.parametrize("granted", [False, True])
@pytest.mark.parametrize(
    "agent, argv, call, mark",
    [
        ("codex", ["--model", "other"], [], '"type": "web_search"'),
        ("claude", [], ["--call", "WebSearch", '{"query": "cats"}'], '"type": "web_search_20'),
        ("gemini", [], ["--call", "google_web_search", '{"query": "cats"}'], '"googleSearch"'),
    ],
)
def test_the_providers_search_needs_a_grant_and_the_agent_works_either_way(world, agent, argv, call, mark, granted):
    pose_as_providers(world, "--log-bodies", *call, command=EDIT)
    world.manifest("egress.provider_tools = ['web_search']" if granted else "")
    run(world, agent, "--verify", CHECK, *argv)
    assert (mark in json.dumps(requests(world))) == granted != bool(world.events("provider.withheld"))
    if call and not granted:
        assert "egress.provider_tools" in world.events("agent.result")[0]["data"]["text"]


def test_claudes_cost_is_counted_once_after_a_subagent_in_the_background(world):
    pose_as_providers(world, "--call", "Agent", '{"description": "d", "prompt": "p", "run_in_background": true}')
    result = run(world, "claude")
    printed = "".join(event["data"]["text"] for event in world.events("output"))
    totals = [float(each) for each in re.findall(r'"total_cost_usd":([\d.]+)', printed)]
    assert len(totals) > 1 and result["usage"]["cost_usd"] == pytest.approx(max(totals))


def test_a_command_of_the_agents_that_fails_after_a_refusal_is_explained(world):
    pose_as_providers(world, command="curl -fsS https://packages.test/")
    assert "`abx allow packages.test`" in run(world, "claude")["warnings"][0]
