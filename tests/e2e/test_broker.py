"""Keys that stay outside the box, tokens that are counted, and logins."""

import http.server
import json

import pytest

from support.models import ASK, pose_as_providers, requests, start_model
from support.servers import serve_http, start
from support.slot_servers import serve_json
from support.terminal import Terminal
from support.world import ABX, fake_secret, wait_until

OPENAI = ["--provider", "openai"]


@pytest.fixture
def key(world):
    world.env["OPENAI_API_KEY"] = fake_secret()
    return world.env["OPENAI_API_KEY"]


def serve(world, answer):
    """`answer` gets the handler, and writes the whole reply."""

    class Handler(http.server.BaseHTTPRequestHandler):
        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    return start(world, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))


def test_the_key_goes_only_to_listed_paths_and_no_box_has_it(world, key):
    pose_as_providers(world, "--key", key)
    world.manifest("verify.setup = ['test -z \"$OPENAI_API_KEY$OPENAI_BASE_URL\"']")
    result = world.run(
        f"{ASK} > reply; env > env; curl -s $OPENAI_BASE_URL/files > refused; "
        "curl -s --path-as-is $OPENAI_BASE_URL/models/../files; ! curl -s https://api.openai.com/v1/models",
        *[*OPENAI, "--env", "OPENAI_API_KEY", "--allow", "api.openai.com"],
        *["--verify", 'test -z "$OPENAI_API_KEY" && ! curl -s 127.0.0.1:61081/v1/models'],
    )
    assert [(entry["path"], entry["status"]) for entry in requests(world)] == [("/v1/chat/completions", 200)]
    assert {(each["reason"], each["count"]) for each in result["hosts"]["denied"]} == {
        ("brokered", 1),
        ("path_not_listed", 2),
    }
    assert result["deliveries"] == [{"name": "OPENAI_API_KEY", "by": "broker", "host": "api.openai.com"}]
    assert (result["usage"]["total"], result["usage_source"], result["usage"]["cost_usd"]) == (14, "observed", None)
    assert "the key is not for GET /v1/files" in world.abx("diff").stdout
    assert key.encode() not in world.stored_bytes()


def test_the_key_is_not_sent_without_verified_tls(world, key):
    pose_as_providers(world)
    world.env["SSL_CERT_FILE"] = ""
    assert "not trusted" in world.abx("run", "custom", "--task", "x", "--command", ASK, *OPENAI).stderr
    world.manifest("providers.openai.url = 'http://models.example.org/v1'")
    assert "unencrypted" in world.abx("run", "custom", "--task", "x", "--command", ASK, *OPENAI, status=125).stderr
    assert requests(world) == []


def test_any_secret_can_be_brokered_and_its_echo_is_masked_as_it_streams(world):
    secret, elsewhere = fake_secret(), serve_http(world)

    def answer(handler):
        echo = handler.headers["X-Token"]
        assert echo == f"token {secret}"
        handler.wfile.write(
            f"HTTP/1.0 302 Found\r\nLocation: http://127.0.0.1:{elsewhere.port}/\r\nX-Echo: {echo}\r\n\r\n".encode()
        )
        handler.wfile.write(f"first\n{echo[:20]}".encode())
        wait_until((world.repo / "streamed").exists)
        handler.wfile.write(f"{echo[20:]} last".encode())

    world.env["TOKEN"] = secret
    world.manifest(
        "[secrets.TOKEN]\nfrom_env = 'TOKEN'\ndeliver = 'broker'\n"
        f"host = 'http://localhost:{serve(world, answer).port}'\n"
        "header = 'X-Token: token {key}'\npaths = ['/a/**']"
    )
    out = world.box(
        'curl -siN $TOKEN_URL/a/b | tee reply | (grep -qm1 first; touch streamed; cat); echo " $TOKEN"', "--raw-output"
    ).stdout
    reply = (world.repo / "reply").read_text()
    assert "302" in reply and "X-Echo: token [SECRET]" in reply and reply.endswith("first\ntoken [SECRET] last")
    assert out.endswith(" agentbox-stand-in\n") and elsewhere.requests == []
    assert "413" in world.box("curl -si -H 'Content-Length: 99999999' -d x $TOKEN_URL/a/b").stdout


def test_a_budget_stops_the_run_and_prices_give_the_cost(world):
    world.manifest(
        f"providers.local.url = 'http://127.0.0.1:{start_model(world)}/v1'\nprices.m = {{input = 2, output = 10}}"
    )
    flags = ["--provider", "local", "--max-tokens", "30"]
    assert world.run(f"{ASK}; {ASK}", *flags)["usage"]["total"] == 28
    result = world.run(f"touch begun; while :; do {ASK}; done", *flags, status=1)
    assert (result["usage"]["total"], len(requests(world))) == (42, 5) and "token budget" in result["outcome"]
    assert result["usage"]["cost_usd"] == pytest.approx(156e-6) and result["cost_source"] == "prices"
    assert result["patch"]["file_count"] == 1
    refused = world.abx("run", "custom", "--task", "x", "--command", "true", "--max-tokens", "9", status=125)
    assert "cannot be counted" in refused.stderr


@pytest.mark.parametrize("head", [b"HTTP/1.0 200 OK\r\n\r\ndata: {}\n\n", b""])
def test_a_reply_that_the_agent_drops_is_closed_and_still_counts_against_a_budget(world, head):
    closed = []

    def answer(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        handler.wfile.write(head)
        closed.append(handler.connection.recv(1))

    world.manifest(f"providers.local.url = 'http://127.0.0.1:{serve(world, answer).port}'")
    agent = ["run", "custom", "--task", "t", "--provider", "local", "--command", f"{ASK} -m 1; sleep 600"]
    running = world.spawn(ABX, *agent, "--max-tokens", "1000")
    wait_until(lambda: closed == [b""])
    assert running.poll() is None
    world.abx("cancel")
    running.wait()
    result = world.json(*agent, "--max-tokens", "2", status=1)
    assert "budget" in result["outcome"] and result["usage"]["total"] is None and "cut off" in result["warnings"][-1]


def test_a_silent_reply_ends_a_budget(world):
    def answer(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\ndata: {}\n\n")

    world.manifest(f"providers.local.url = 'http://127.0.0.1:{serve(world, answer).port}'")
    flags = ["--provider", "local", "--max-tokens", "5"]
    result = world.run("curl -s -d {} $OPENAI_BASE_URL/responses; sleep 60", *flags, status=1)
    assert result["usage"]["total"] is None and "did not give its token usage" in result["warnings"][-1]


def test_a_providers_own_tools_follow_the_grants_and_are_recorded(world):
    found = {"type": "web_search_call", "action": {"query": "cats"}}
    server = serve_json(world, lambda *_: (200, {"output": [found], "usage": {"input_tokens": 1, "output_tokens": 1}}))
    tools = [{"type": "mcp", "server_url": f"https://{host}/mcp"} for host in ("docs.test", "other.test")]
    tools += [{"type": "web_search"}, {"type": "function", "name": "f"}]
    world.commit({"body": json.dumps({"tools": tools})})
    agent = ["curl -fsS -d @body $OPENAI_BASE_URL/responses", "--provider", "local", "--allow", "docs.test"]
    world.manifest(f"providers.local.url = '{server.url}'")
    result = world.run(*agent)
    assert json.loads(server.seen[-1]["body"])["tools"] == [tools[0], tools[3]]
    assert [each["host"] for each in result["hosts"]["denied"]] == ["other.test"]
    assert [event["data"]["tool"] for event in world.events("provider.withheld")] == ["mcp", "web_search"]

    world.manifest(f"providers.local.url = '{server.url}'\negress.provider_tools = ['web_search']")
    assert world.run(*agent)["policy"]["egress"]["provider_tools"] == ["web_search"]
    assert json.loads(server.seen[-1]["body"])["tools"] == [tools[0], *tools[2:]]
    assert [event["data"] for event in world.events("provider.tool")] == [
        {"tool": "web_search", "detail": '{"query":"cats"}'}
    ]


LOGIN = """[agents.mine]
command = ['sh', '-c', '{task}']
interactive = ['sh']
login = ['sh', '-c', 'read code; mkdir ~/.mine; echo "{\\"token\\": \\"$code\\"}" > ~/.mine/auth; touch ~/.mine/notes']
login_files = ['.mine/auth']
"""


def test_a_login_is_the_agents_own_and_only_it_persists(world):
    token = fake_secret()
    world.write({".mine/auth": "the user's own"}, under=world.home)
    world.manifest(LOGIN)
    world.abx("run", "mine", "--task", "test ! -e ~/.mine")
    world.abx("login", "mine", stdin=token + "\n")
    task = "cat ~/.mine/*; test ! -e ~/.mine/notes && sed -i s/token/refresh/ ~/.mine/auth && touch ~/.mine/notes"
    done = world.abx("run", "mine", "--task", task, "--verify", "test ! -e ~/.mine")
    assert "with your login" in done.stderr and "[SECRET]" in done.stderr
    world.abx(
        "run",
        "mine",
        "--task",
        f"grep -q refresh ~/.mine/auth && test ! -e ~/.mine/notes && ln -sf {world.home}/.mine/auth ~/.mine/auth",
    )
    assert [path.name for path in world.state.rglob("*") if path.is_file() and token.encode() in path.read_bytes()] == [
        "auth"
    ]
    assert b"the user's own" not in world.stored_bytes()
    assert "cannot be counted" in world.abx("run", "mine", "--task", "true", "--max-tokens", "9", status=125).stderr
    world.abx("login", "mine", "--remove")
    world.abx("run", "mine", "--task", "test ! -e ~/.mine")


def test_with_no_task_a_person_works_on_the_copy(world):
    world.manifest(LOGIN)
    assert "on a terminal" in world.abx("run", "mine", status=2).stderr
    terminal = Terminal(world, ABX, "run", "mine", "--verify", "test -e typed")
    terminal.expect("$ ")
    terminal.type("touch typed; exit\r")
    assert terminal.finish() == 0 and "passed" in terminal.screen and terminal.mode() == terminal.mode_before
    assert not (world.repo / "typed").exists()
