"""The `external` adapters against abxd on another state directory, signing with NIP-98."""

import pytest

import agentbox
from support import slot_contract as contract
from support.daemon import Daemon


class OnADaemon:
    @pytest.fixture
    def runtime(self, world):
        did = world.json("id")["did"]
        self.daemon = Daemon(world, api=f"keys = ['{did}']\nrate_limit = 100000", state=world.root / "far")
        url = self.daemon.tcp("POST", "/v1/pods", {"name": "mine", "owner": did}).json["url"]
        base = self.daemon.url
        world.manifest(
            f"adapters.{self.slot} = 'external'\n[federation]\nsign_requests = true\n"
            f"pods_url = '{url}work/'\nbeads_url = '{base}'\nevents_url = '{base}/v1/events'\n"
        )
        with agentbox.open() as opened:
            yield opened

    def elsewhere(self):
        objects = ["git", "-C", self.daemon.state / "pods", "cat-file", "--batch-all-objects", "--batch"]
        files = [path.read_bytes() for path in self.daemon.state.rglob("*") if path.is_file()]
        return b"".join(files) + self.daemon.world.call(*objects, stdin=b"").stdout


class TestPods(OnADaemon, contract.PodContract):
    slot, keeps_history = "pods", False


class TestBeads(OnADaemon, contract.SharedBeadContract):
    slot = "beads"


class TestEvents(OnADaemon, contract.EventContract):
    slot = "events"

    def test_dispatch_read_and_subscribe(self, runtime):
        sent = [runtime.events.dispatch("built", {"n": n}, session_id="s") for n in range(40)]
        runtime.events.flush()
        with agentbox.open(state=self.daemon.state, manifest={}) as far:
            assert [(event["payload"], event["session_id"]) for event in far.events.read("built")] == [
                (event["payload"], "s") for event in sent
            ]
