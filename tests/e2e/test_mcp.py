"""MCP's wire, with messages that a good client would not send."""

import json

import jsonschema

from support.cards import next_card
from support.daemon import Daemon
from support.world import ABX, VECTORS, fake_secret, needs_vectors, wait_until

NEW = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {}}


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def exchange(world, *messages):
    lines = "".join((each if isinstance(each, str) else json.dumps(each)) + "\r\n" for each in messages)
    return list(map(json.loads, world.abx("mcp", stdin=lines).stdout.splitlines()))


def test_bad_messages_get_errors_and_the_server_goes_on(world):
    cases = [
        ("{", -32700),
        ("[" * 1000, -32700),
        (" " * 5_000_000 + "{}", -32700),
        ([request("ping")], -32600),
        (request("ping", id={}), -32600),
        (request("nothing"), -32601),
        (request("ping", _meta=META), -32601),
        (request("server/discover"), -32602),
        (request("tools/call", name="kernel.exec"), -32602),
        (request("tools/list", _meta=META | {"io.modelcontextprotocol/protocolVersion": "1999"}), -32022),
    ]
    *errors, hello, wrong = exchange(
        world,
        *(message for message, _ in cases),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        "\ufeff" + json.dumps(request("initialize", protocolVersion="1999")),
        request("tools/call", name="memory_store", arguments={"key": 1}),
    )
    assert [each["error"]["code"] for each in errors] == [code for _, code in cases]
    assert hello["result"]["protocolVersion"] == "2025-11-25"
    assert wrong["result"]["isError"] and "key must be of type string" in wrong["result"]["content"][0]["text"]


@needs_vectors
def test_results_fit_the_published_schemas(world):
    secret = fake_secret("ghp_")
    store = {"name": "memory_store", "arguments": {"key": "k", "value": secret}}
    for revision, first, more in [
        (NEW, ("DiscoverResult", "server/discover"), {"_meta": META}),
        ("2025-11-25", ("InitializeResult", "initialize"), {}),
    ]:
        definitions = json.loads((VECTORS / f"mcp/schema-{revision}.json").read_text())["$defs"]
        asked = [request(first[1], **more), request("tools/list", **more), request("tools/call", **store, **more)]
        for name, reply in zip([first[0], "ListToolsResult", "CallToolResult"], exchange(world, *asked), strict=True):
            jsonschema.validate(reply["result"], {"$ref": f"#/$defs/{name}", "$defs": definitions})
    assert b'"tool":"memory_store"' in world.stored_bytes() and secret.encode() not in world.stored_bytes()


def test_a_call_that_waits_gives_signs_of_life_blocks_no_other_and_can_be_cancelled(world):
    server = world.spawn(ABX, "mcp", stdin=-1)

    def say(message):
        print(json.dumps(message), file=server.stdin, flush=True)

    say(request("tools/call", name="confirm_action", arguments={"title": "Well?"}, _meta={"progressToken": "t"}))
    say(request("ping", id=2))
    assert json.loads(server.stdout.readline())["id"] == 2
    assert json.loads(server.stdout.readline())["params"] == {"progressToken": "t", "progress": 1}
    say({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    wait_until(lambda: not world.json("inbox"))
    assert (server.communicate()[0], server.returncode) == ("", 0)


def test_the_rules_of_http(world):
    call = Daemon(world).own
    message, headers = request("tools/list", _meta=META), {"MCP_Protocol_Version": NEW, "Mcp_Method": "tools/list"}
    assert call("POST", "/mcp", message, **headers).json["result"]["resultType"] == "complete"
    assert call("POST", "/mcp", message, 400).json["error"]["code"] == -32020
    assert call("POST", "/mcp", request("tools/list"), 400, **headers).json["error"]["code"] == -32602
    call("POST", "/mcp", request("no", _meta=META), 404, **headers | {"Mcp_Method": "no"})
    call("POST", "/mcp", message, 403, Origin="https://evil.test", **headers)
    call("POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, 202)
    call("GET", "/mcp", status=405)
    body = json.dumps(request("tools/call", name="confirm_action", arguments={"title": "Well?"}))
    with call.connect() as link:
        link.sendall(f"POST /mcp HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        next_card(world)
    wait_until(lambda: not world.json("inbox"))
