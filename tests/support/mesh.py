"""Machines of a mesh, each with a state directory and a manifest of its own."""

import json

from support.daemon import ABXD
from support.servers import free_port
from support.world import BUILD, SOURCE

NODE = {"NODE_PATH": str(BUILD / "interop/node_modules")}


class Machine:
    def __init__(self, world, name):
        self.world, self.state, self.file = world, world.root / name, world.root / f"{name}.toml"
        self.port = free_port()
        self.socket = world.root.parent / f"{self.port}.sock"
        self.relay, self.url = f"ws://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.port}"
        self.where = ["--state", self.state, "--manifest", self.file]
        self.configure()
        self.did = self.json("id")["did"]
        self.hex = self.did.removeprefix("did:nostr:")

    def configure(self, text="", **mesh):
        """A key with two underscores in it is one of a table beneath [mesh]."""
        if "relay__enabled" in mesh:
            mesh["relay__port"] = self.port
        lines = [f"mesh.{key.replace('__', '.')} = {json.dumps(value)}" for key, value in mesh.items()]
        self.file.write_text("\n".join([*lines, text]))
        return self

    def daemon(self):
        return [ABXD, "--socket", self.socket, *self.where]

    def start(self):
        self.process = self.world.spawn(*self.daemon())
        said = self.process.stderr.readline()
        assert "listening" in said, said
        return self

    def abx(self, verb, *argv, **options):
        return self.world.abx(verb, *self.where, *argv, **options)

    def json(self, verb, *argv, **options):
        return json.loads(self.abx(verb, "--json", *argv, **options).stdout)

    def lines(self, verb, *argv):
        return list(map(json.loads, self.abx(verb, "--json", *argv).stdout.splitlines()))

    def notes(self):
        return {event["content"] for event in self.lines("mesh", "events", '{"kinds": [1], "limit": 5000}')}


def start_peer(world, name, *argv):
    """One of the independent programs in tests/interop. Returns it with its first line."""
    peer = world.spawn("node", SOURCE / f"tests/interop/{name}.cjs", *argv, env=NODE, stdin=-1)
    line = peer.stdout.readline().strip()
    assert line, peer.stderr.read()
    return peer, line
