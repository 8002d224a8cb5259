"""The contract, for the adapters that need no real server."""

import json
import os
import subprocess
import threading

import agentbox
import pytest

from support import host_adapters, slot_contract as contract
from support.slot_servers import serve_beads, serve_sink


@pytest.fixture
def runtime(request, world):
    with request.instance.open(world) as opened:
        yield opened


def from_manifest(world, text, **options):
    world.manifest(text)
    return agentbox.open(**options)


class TestLocalMemory(contract.MemoryContract):
    def open(self, world):
        return from_manifest(world, "adapters.memory = 'embedded-ruvector'")


class TestLocalPods(contract.PodContract):
    def open(self, world):
        return from_manifest(world, "adapters.pods = 'local'")


class TestLocalBeads(contract.SharedBeadContract):
    def open(self, world):
        return from_manifest(world, "adapters.beads = 'local'")


class TestBeadsOverHttp(contract.SharedBeadContract):
    def open(self, world):
        self.server = serve_beads(world, host_adapters.DictBeads())
        return from_manifest(world, f"federation = {{mode = 'client', external_url = '{self.server.url}'}}")

    def elsewhere(self):
        return json.dumps(self.server.seen).encode()


class TestLocalEvents(contract.EventContract):
    def open(self, world):
        return from_manifest(world, "adapters.events = 'local'")


class TestMirroredEvents(contract.EventContract):
    def open(self, world):
        return from_manifest(world, "adapters.events = 'local-jsonl'")

    def delivered(self, runtime):
        files = sorted((runtime.state.directory / "events").iterdir())
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]


class TestEventsOverHttp(contract.EventContract):
    def open(self, world):
        self.sink = serve_sink(world)
        return from_manifest(
            world, f"adapters.events = 'external'\nintegrations.external_events.url = '{self.sink.url}/in'"
        )

    def delivered(self, _runtime):
        return self.sink.received

    def elsewhere(self):
        return json.dumps(self.sink.seen).encode()


class TestLocalOrchestrator(contract.OrchestratorContract):
    def open(self, world):
        return agentbox.open(manifest=self.policy)


class Processes:
    """Runs agents as plain processes, and tells `report` what they do."""

    def __init__(self, report):
        self.report, self.children, self.seen = report, {}, []

    def start(self, id, request):
        self.seen.append(request)
        argv = ["sh", "-c", request["command"], "sh", *request["args"]]
        child = self.children[id] = subprocess.Popen(argv, env=request["env"], stdout=subprocess.PIPE, text=True)

        def watch():
            for line in child.stdout:
                self.report(id, "stdout", {"data": line})
            self.report(id, "exit", {"code": child.wait()})

        threading.Thread(target=watch, daemon=True).start()


class TestStdioBridge(contract.OrchestratorContract):
    def open(self, world):
        (from_us, to_host), (from_host, to_us) = os.pipe(), os.pipe()
        world.cleanups.append(lambda: [os.close(fd) for fd in (to_host, from_host)])

        def report(id, kind, payload):
            event = {
                "jsonrpc": "2.0",
                "method": "agent.event",
                "params": {"agentId": id, "kind": kind, "payload": payload},
            }
            os.write(to_us, b"not JSON\n" + json.dumps(event).encode() + b"\r\n")

        def serve():
            for call in map(json.loads, open(from_us)):
                if call["method"] == "agent.spawn":
                    self.host.start(call["id"], call["params"])
                else:
                    self.host.children[call["params"]["agentId"]].terminate()

        self.host = Processes(report)
        threading.Thread(target=serve, daemon=True).start()
        return agentbox.open(
            manifest=self.policy | {"adapters": {"orchestrator": "stdio-bridge"}}, bridge=(from_host, to_host)
        )

    def elsewhere(self):
        return repr(self.host.seen).encode()


class Hosted:
    def open(self, _world):
        self.adapter = self.make()
        return agentbox.open(adapters={self.slot: self.adapter}, manifest=getattr(self, "policy", {}))

    def elsewhere(self):
        return repr(vars(self.adapter)).encode()


class TestHostMemory(Hosted, contract.MemoryContract):
    slot, make = "memory", host_adapters.DictMemory


class TestHostPods(Hosted, contract.PodContract):
    slot, make = "pods", host_adapters.DictPods


class TestHostBeads(Hosted, contract.BeadContract):
    slot, make = "beads", host_adapters.DictBeads


class TestHostSink(Hosted, contract.EventContract):
    slot, make = "events", host_adapters.ListSink

    def delivered(self, _runtime):
        return self.adapter.received


class HostOrchestrator(Processes):
    def __init__(self):
        super().__init__(lambda id, *event: self.events[id].append((len(self.events[id]), *event)))
        self.events = {}

    def spawn(self, request):
        id = f"urn:agentbox:agent:mine-{len(self.events)}"
        self.events[id] = []
        self.start(id, request)
        return id

    def list(self):
        return [(id, "running" if child.poll() is None else "terminated") for id, child in self.children.items()]

    def poll(self, id, first):
        return self.events[id][first:]

    def terminate(self, id):
        if id not in self.children:
            raise agentbox.NotFoundError(id)
        self.children[id].terminate()


class TestHostOrchestrator(Hosted, contract.OrchestratorContract):
    slot, make = "orchestrator", HostOrchestrator
