"""abxd, and a client that holds every answer to the OpenAPI document."""

import functools
import http.client
import json
import re
import socket
import subprocess
from types import SimpleNamespace

import jsonschema

from support.servers import free_port
from support.world import ABX, fake_secret

ABXD = ABX.with_name("abxd")


@functools.cache
def openapi():
    return json.loads(subprocess.check_output([ABXD, "--openapi"]))


def operation_for(method, path):
    for template, operations in sorted(openapi()["paths"].items(), key=lambda entry: "{" in entry[0]):
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path.split("?")[0]) and method.lower() in operations:
            return template, operations[method.lower()]
    return None, None


class Client:
    def __init__(self, address, headers=None):
        self.address, self.headers, self.used = address, headers or {}, set()

    def connect(self):
        link = socket.socket(socket.AF_UNIX if isinstance(self.address, str) else socket.AF_INET)
        link.settimeout(60)
        link.connect(self.address if isinstance(self.address, str) else ("127.0.0.1", self.address))
        return link

    def __call__(self, method, path, body=None, status=None, **headers):
        """`status` is by default the one that the document gives for success."""
        link = http.client.HTTPConnection("127.0.0.1", self.address if isinstance(self.address, int) else 80)
        link.sock = self.connect()
        fields = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        body = body if isinstance(body, (bytes, str, type(None))) else json.dumps(body)
        link.request(method, path, body.encode() if isinstance(body, str) else body, fields)
        answer = link.getresponse()
        text, kind = answer.read().decode(errors="replace"), answer.headers.get_content_type()
        link.close()
        data = json.loads(text) if kind.endswith("json") and text else None
        template, operation = operation_for(method, path)
        assert answer.status == int(status or (min(operation["responses"]) if operation else 200)), (
            answer.status,
            text,
            body,
        )
        if operation:
            self.used.add((method.lower(), template))
            content = operation["responses"].get(str(answer.status), operation["responses"]["default"]).get("content")
            assert bool(content) == bool(text)
            jsonschema.validate(data, content[kind].get("schema", {}) if content else {})
        return SimpleNamespace(json=data, text=text, headers=answer.headers)


class Daemon:
    """With `api`, which is more keys of that table, it listens on TCP too."""

    def __init__(self, world, manifest="", api=None, state=None):
        self.world, self.port, token = world, free_port(), fake_secret()
        self.state = state or world.state
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"API_TOKEN": token}
        if api is not None:
            manifest += f"\n[api]\nlisten = '{self.port}'\ntoken_from = 'API_TOKEN'\n{api}"
        world.write({"daemon.toml": manifest}, under=world.root)
        self.socket = world.root.parent / f"{self.port}.sock"
        self.own = Client(str(self.socket))
        self.tcp = Client(self.port, {"Authorization": f"Bearer {token}"})
        self.stranger = Client(self.port)
        self.start()

    def start(self):
        where = ["--socket", self.socket, "--state", self.state, "--manifest", self.world.root / "daemon.toml"]
        self.process = self.world.spawn(ABXD, *where, env=self.env)
        said = self.process.stderr.readline()
        assert "listening" in said, said

    def log(self):
        return list(map(json.loads, (self.state / "abxd.log").read_text().splitlines()))


def console(world, *verb):
    """The link that `abx serve` or `abx setup` prints."""
    return world.spawn(ABX, *verb, "--port", "0").stdout.readline().strip()
