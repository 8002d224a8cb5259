"""Real agents through Bedrock, Vertex AI and Azure. The clouds are the mock model under their names."""

import base64
import http.server
import json
from urllib.parse import parse_qs

import pytest

from support.agents import CHECK, DUMP, EDIT, run
from support.models import counted, pose_as_providers, requests, served
from support.servers import start
from support.world import fake_secret

pytestmark = pytest.mark.usefixtures("installed")


def works_through(world, agent, host, secrets, checks, *argv):
    pose_as_providers(world, *checks, command=f"{EDIT} && {DUMP} | base64 > dump", names=[host])
    result = run(world, agent, "--verify", CHECK, *argv)
    assert [each["host"] for each in result["hosts"]["allowed"]] == [host] == [result["deliveries"][0]["host"]]
    assert counted(result) == served(requests(world)) and result["usage_source"] == "observed"
    assert {event["data"]["model"] for event in world.events("usage") if event["source"] == "observed"} == {
        entry["model"] for entry in requests(world) if "model" in entry
    }
    world.abx("apply")
    seen = base64.b64decode((world.repo / "dump").read_text()) + world.stored_bytes()
    assert not any(secret.encode() in seen for secret in secrets)
    assert "budget" in run(world, agent, "--max-tokens", "1000", *argv, status=1)["outcome"]


@pytest.mark.parametrize("source", ["variables", "aws"])
def test_claude_on_bedrock(world, source):
    keys = {
        "AccessKeyId": "AKIA" + fake_secret(size=16).upper(),
        "SecretAccessKey": fake_secret(),
        "SessionToken": fake_secret(),
    }
    world.env |= {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
    if source == "variables":
        world.env |= dict(zip(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], keys.values()))
        world.env["ANTHROPIC_MODEL"] = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
    else:
        world.write(
            {"keys.json": json.dumps(keys), "bin/aws": f"#!/bin/sh\ncat {world.home}/keys.json"}, under=world.home
        )
        world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    signed = ["--aws", keys["AccessKeyId"], keys["SecretAccessKey"], "eu-west-1"]
    works_through(world, "claude", "bedrock-runtime.eu-west-1.amazonaws.com", list(keys.values())[1:], signed)


def google_credentials(world, kind):
    """Returns the token that they are good for, and their own secret."""
    token, refresh = fake_secret(), fake_secret()
    world.call("openssl", "genrsa", "-out", world.root / "account.pem")
    key = (world.root / "account.pem").read_text()

    def is_signed(assertion):
        text, _, signature = assertion.rpartition(".")
        world.write({"signature": base64.urlsafe_b64decode(signature + "==")}, under=world.root)
        world.call(
            "openssl",
            "dgst",
            "-sha256",
            "-prverify",
            "account.pem",
            "-signature",
            "signature",
            stdin=text,
            cwd=world.root,
        )
        return json.loads(base64.urlsafe_b64decode(text.split(".")[1] + "=="))["aud"] == url

    class Tokens(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            assert is_signed(form["assertion"][0]) if "assertion" in form else form["refresh_token"] == [refresh]
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"access_token": token, "expires_in": 3600}).encode()
            )

    url = f"http://127.0.0.1:{start(world, http.server.ThreadingHTTPServer(('127.0.0.1', 0), Tokens)).port}/token"
    account = {
        "type": kind,
        "token_uri": url,
        "client_email": "a@example.invalid",
        "private_key": key,
        "refresh_token": refresh,
    }
    world.write({".config/gcloud/application_default_credentials.json": json.dumps(account)}, under=world.home)
    return [token, refresh, key.split("\n")[2]]


def test_claude_on_vertex(world):
    secrets = google_credentials(world, "service_account")
    world.env |= {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "mine", "CLOUD_ML_REGION": "global"}
    works_through(world, "claude", "aiplatform.googleapis.com", secrets, ["--key", secrets[0]])
    assert requests(world)[-1]["path"].startswith("/v1/projects/mine/locations/global/publishers/anthropic/models/")


def test_gemini_on_vertex(world):
    secrets = google_credentials(world, "authorized_user")
    world.env |= {
        "GOOGLE_GENAI_USE_VERTEXAI": "true",
        "GOOGLE_CLOUD_PROJECT": "mine",
        "GOOGLE_CLOUD_LOCATION": "us-central1",
    }
    works_through(world, "gemini", "us-central1-aiplatform.googleapis.com", secrets, ["--key", secrets[0]])
    assert requests(world)[-1]["path"].startswith(
        "/v1beta1/projects/mine/locations/us-central1/publishers/google/models/"
    )


def test_claude_on_foundry(world):
    key = fake_secret()
    world.env |= {
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_RESOURCE": "mine",
        "ANTHROPIC_FOUNDRY_API_KEY": key,
    }
    works_through(world, "claude", "mine.services.ai.azure.com", [key], ["--key", key])


def test_codex_on_azure(world):
    key = fake_secret()
    world.env |= {"AZURE_RESOURCE_NAME": "mine", "AZURE_OPENAI_API_KEY": key}
    works_through(world, "codex", "mine.openai.azure.com", [key], ["--key", key], "--provider", "azure")
    assert requests(world)[-1]["auth_headers"] == ["api-key"]
