"""Asks a model one question, from a box and through the broker. It reads a JSON request and prints the answer."""

from __future__ import annotations

import json
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any


def post(request: dict[str, Any], path: str, body: dict[str, Any]) -> Any:
    headers = {"Content-Type": "application/json", "anthropic-version": "2023-06-01"}
    if request["dialect"] != "anthropic":
        del headers["anthropic-version"]
    call = urllib.request.Request(request["url"] + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(call, timeout=request["timeout"]) as reply:
        return json.load(reply)


def ask(request: dict[str, Any]) -> str:
    model, prompt = request["model"], request["prompt"]
    body = {"model": model, "messages": [{"role": "user", "content": prompt}]}
    if request["dialect"] == "openai":
        return str(post(request, "/chat/completions", body)["choices"][0]["message"]["content"] or "")
    if request["dialect"] == "anthropic":
        parts = post(request, "/v1/messages", {**body, "max_tokens": 4096})["content"]
    else:
        path = f"/v1beta/models/{urllib.parse.quote(model, safe='')}:generateContent"
        reply = post(request, path, {"contents": [{"role": "user", "parts": [{"text": prompt}]}]})
        parts = reply["candidates"][0]["content"]["parts"]
    return "".join(part.get("text", "") for part in parts)


def main() -> None:
    try:
        result = {"response": ask(json.load(sys.stdin.buffer)).encode(errors="replace").decode()}
    except urllib.error.HTTPError as error:
        result = {"failure": f"the model's API answered {error.code}: {error.read(500).decode(errors='replace')}"}
    except (OSError, ValueError, LookupError, TypeError) as error:
        result = {"failure": f"the model's API gave no answer: {error!r}"}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
