"""The mock model keeps to the vendors' own schemas, in what it takes and in what it gives."""

import json
import urllib.error
import urllib.request

import pytest

from support import model_rules
from support.models import start_model
from support.world import BUILD

USER = [{"role": "user", "content": "hi"}]
SHELL = {"name": "bash", "parameters": {}}
REQUESTS = {
    "responses": ("/v1/responses", {"model": "m", "input": "hi"}, [SHELL | {"type": "function", "strict": False}]),
    "chat": ("/v1/chat/completions", {"model": "gpt-6", "messages": USER}, [{"type": "function", "function": SHELL}]),
    "messages": (
        "/v1/messages",
        {"model": "m", "max_tokens": 9, "messages": USER},
        [{"name": "bash", "input_schema": {"type": "object"}}],
    ),
    "gemini": (
        "/v1beta/models/m:streamGenerateContent",
        {"contents": [{"parts": [{"text": "hi"}]}]},
        [{"functionDeclarations": [SHELL]}],
    ),
}


@pytest.mark.parametrize("dialect", REQUESTS)
def test_its_replies_fit_and_a_wrong_request_is_refused(world, dialect):
    world.strict_model = True
    model_rules.use(BUILD / "sdks")
    path, body, tools = REQUESTS[dialect]
    url = f"http://127.0.0.1:{start_model(world)}{path}"
    body = body | ({} if dialect == "gemini" else {"stream": True})

    def ask(more):
        request = urllib.request.Request(url, json.dumps(body | more).encode(), {"anthropic-version": "2023-06-01"})
        return urllib.request.urlopen(request).read().decode()

    for more in ({}, {"tools": tools}):
        events = [json.loads(line[6:]) for line in ask(more).splitlines() if line.startswith("data: {")]
        assert events and [model_rules.mismatch(f"{dialect} reply", event) for event in events] == [None] * len(events)
    for wrong in ({"made_up": 1}, {"tools": [1]}, {"max_tokens": 9 if dialect != "messages" else "9"}):
        with pytest.raises(urllib.error.HTTPError, match="400"):
            ask(wrong)
