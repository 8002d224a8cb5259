"""Telemetry, the server and the manifest's editor, from a host."""

import json
import socket

import agentbox
import pytest

from support.daemon import Client
from support.servers import serve_tcp
from support.terminal import Terminal
from support.world import ABX, wait_until


def test_spans_and_metrics_hold_no_content(world):
    bodies = []

    def collect(client):
        head = client.makefile("rb")
        size = max(int(line[15:]) for line in iter(head.readline, b"\r\n") if line.startswith(b"Content-Length:"))
        bodies.append(head.read(size).decode())
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    endpoint = f"http://127.0.0.1:{serve_tcp(world, collect).port}"
    runtime = agentbox.open(manifest={"observability": {"metrics": True, "otlp_endpoint": endpoint}})
    with runtime.runs.session(agent="mine", task="private words") as session:
        runtime.slots_for(session.agent).memory.store("private", "words")
        session.add_usage(input=7, output=2)
    wait_until(lambda: "invoke_agent" in "".join(bodies))
    child, root = (span for body in bodies for span in json.loads(body)["resourceSpans"][0]["scopeSpans"][0]["spans"])
    assert (child["name"], root["name"]) == ("agentbox.adapter.memory.store", "invoke_agent mine")
    assert (child["traceId"], child["parentSpanId"]) == (root["traceId"], root["spanId"])
    assert {"key": "gen_ai.usage.input_tokens", "value": {"intValue": "7"}} in root["attributes"]
    assert (
        'agentbox_adapter_dispatch_total{slot="memory",method="store",impl="local",outcome="success"} 1'
        in runtime.metrics()
    )
    assert "private" not in "".join(bodies) + runtime.metrics()
    with pytest.raises(agentbox.NotFoundError):
        agentbox.open().metrics()


def test_a_collector_that_never_answers_holds_up_nothing(world):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        world.box("true", env={"AGENTBOX_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        # It had gone before anyone read its request.
        assert b"agentbox.exec" in silent.accept()[0].makefile("rb").read()


def test_a_host_serves_its_own_runtime(world):
    runtime, path = agentbox.open(), world.root.parent / "host.sock"
    runtime.memory.store("a", "b")
    with runtime.daemon(socket=path) as server:
        assert Client(server.address)("GET", "/v1/memory/a").json["value"] == "b"
    assert not path.exists()


@pytest.mark.parametrize(
    "before, after",
    [
        ("", '[box]\nmemory = "1g"\n'),
        ("\ufeff[box] # é\r\nmemory = '2g' # why\r\n", '\ufeff[box] # é\r\nmemory = "1g" # why\r\n'),
        ("[box]\ncpus = 1 # why\n\n# Next\n[egress]\n", '[box]\ncpus = 1 # why\nmemory = "1g"\n\n# Next\n[egress]\n'),
        ("box.cpus = 1", 'box.cpus = 1\nbox.memory = "1g"\n'),
        ("box = { cpus = 1 }\n", 'box = { memory = "1g", cpus = 1 }\n'),
        ("[box.env]\nA = 'b'\n", "[box.env]\nA = 'b'\n\n[box]\nmemory = \"1g\"\n"),
    ],
)
def test_an_edit_keeps_comments_and_layout(world, before, after):
    world.write({"agentbox.toml": before})
    assert '"1g"' in agentbox.State().edit(agentbox.Project.load(), {("box", "memory"): "1g"})
    assert (world.repo / "agentbox.toml").read_bytes().decode() == after


def test_an_edit_consents_only_to_what_it_adds(world):
    state = agentbox.State()
    world.write({"agentbox.toml": "[egress]\nallow = [\n  'a.org', # why\n]\nforward = [22] # theirs\n"})
    state.edit(agentbox.Project.load(), {("egress", "allow"): ["b.org"]})
    assert not state.is_trusted(agentbox.Project.load())
    with pytest.raises(agentbox.InvalidError):
        state.edit(agentbox.Project.load(), {("box", "memory"): "much"})
    world.write({"agentbox.toml": (world.repo / "agentbox.toml").read_text().replace('"b.org"', "")})
    state.edit(agentbox.Project.load(), {("egress", "allow"): ["c.org"], ("egress", "forward"): None})
    assert state.is_trusted(agentbox.Project.load())
    assert (world.repo / "agentbox.toml").read_text() == '[egress]\n# why\nallow = ["c.org"]\n# theirs\n'


def test_setup_asks_on_a_terminal(world):
    terminal = Terminal(world, ABX, "setup", "--tui")
    terminal.expect("checks a change")
    terminal.type("make test\n\n\nnot a/host\na.org, b.org\n\n30m\ny\n")
    assert terminal.finish() == 0 and "warning" in terminal.screen
    policy = world.json("check")["policy"]
    assert (policy["checks"], policy["egress"]["allow"], policy["limits"]["timeout"]) == (
        ["make test"],
        ["a.org", "b.org"],
        1800,
    )
    world.box("true")
