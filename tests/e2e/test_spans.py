"""Spans under OpenTelemetry's conventions for generative AI, and its standard variables."""

import http.server
import json

import pytest

from support.scripted import run_script
from support.servers import start
from support.world import fake_secret


def collector(world):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = start(world, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.posts, server.url = [], f"http://127.0.0.1:{server.port}"
    return server


def attributes(holder):
    return {each["key"]: next(iter(each["value"].values())) for each in holder["attributes"]}


def test_calls_and_tools_are_spans_of_the_run_and_hold_no_content(world):
    server, key = collector(world), fake_secret()
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{server.url}/base/",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{key}, x-team = a=b",
        "OTEL_RESOURCE_ATTRIBUTES": "team=blue,service.name=other",
        "OTEL_SERVICE_NAME": "agents",
    }
    run_script(world, [("A private thought.", "env > seen")], env=env)
    assert {(path, head["Authorization"], head["x-team"]) for path, head, _ in server.posts} == {
        ("/base/v1/traces", f"Bearer {key}", "a=b")
    }
    batches = [json.loads(body)["resourceSpans"][0] for _, _, body in server.posts]
    assert attributes(batches[0]["resource"]).items() >= {"service.name": "agents", "team": "blue"}.items()
    spans = [span for batch in batches for span in batch["scopeSpans"][0]["spans"]]
    assert [span["name"] for span in spans] == ["chat m", "execute_tool bash", "chat m", "invoke_agent custom"]
    assert {(span["traceId"], span["parentSpanId"]) for span in spans[:3]} == {
        (spans[3]["traceId"], spans[3]["spanId"])
    }
    assert spans[0]["kind"] == 3 and attributes(spans[0])["gen_ai.usage.input_tokens"] == "100"
    assert attributes(spans[1])["gen_ai.tool.call.id"] == "call_1"
    assert (
        "private" not in json.dumps(spans)
        and "seen" not in json.dumps(spans)
        and key.encode() not in world.stored_bytes()
    )


@pytest.mark.parametrize(
    "env, posted, warning",
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "{}"}, ("/v1/traces", "application/x-protobuf"), ""),
        (
            {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "{}/x", "OTEL_EXPORTER_OTLP_ENDPOINT": "{}"},
            ("/x", "application/x-protobuf"),
            "",
        ),
        ({"AGENTBOX_OTLP_ENDPOINT": "{}"}, ("/v1/traces", "application/json"), ""),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "{}", "OTEL_SDK_DISABLED": "TRUE"}, None, ""),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "{}", "OTEL_TRACES_EXPORTER": "none"}, None, ""),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "{}", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, None, "use http/protobuf"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "{}", "OTEL_EXPORTER_OTLP_HEADERS": "a=b%0d%0ac: d"}, None, "one line"),
    ],
)
def test_the_variables_choose_where_and_how(world, env, posted, warning):
    server = collector(world)
    result = world.run("true", env={name: value.format(server.url) for name, value in env.items()})
    assert [(path, head["Content-Type"]) for path, head, _ in server.posts] == [posted] * bool(posted)
    assert [warning in each for each in result["warnings"]] == [True] * bool(warning)


def test_one_collectors_headers_do_not_go_to_another(world):
    theirs, ours = collector(world), collector(world)
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": theirs.url, "OTEL_EXPORTER_OTLP_HEADERS": "key=value"}
    world.run("true", env=env | {"AGENTBOX_OTLP_ENDPOINT": ours.url})
    assert [head["key"] for _, head, _ in ours.posts] == [None] and theirs.posts == []
