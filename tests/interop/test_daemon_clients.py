"""abxd with clients, servers and tools that are not ours."""

import asyncio
import base64
import json
import ssl

import pytest
import websockets

from support.daemon import Daemon
from support.servers import free_port, make_certificate
from support.slot_servers import serve_json
from support.terminal import Terminal
from support.world import BUILD, wait_until

NODE = {"NODE_PATH": str(BUILD / "interop/node_modules")}
PRELUDE = """
const nostr = require("nostr-tools"), solid = require("@inrupt/solid-client"), crypto = require("crypto");
const base = process.argv[1], keys = process.argv.slice(2).map(key => nostr.nip19.decode(key).data);
const signed = (key, more = {}) => async (url, init = {}) => {
  const tags = [["u", url], ["method", init.method ?? "GET"]];
  if (init.body) tags.push(["payload", crypto.createHash("sha256").update(init.body).digest("hex")]);
  const event = nostr.finalizeEvent({kind: 27235, created_at: Math.floor(Date.now() / 1000), tags, content: ""}, key);
  return fetch(url, {...init, headers: {...init.headers, ...more,
    Authorization: "Nostr " + btoa(JSON.stringify(event))}});
};
"""
ACTION = {"source_agent_id": 1, "target_node_id": 2, "action_type": 0}


def someone(world, name):
    state = ["--state", world.root / name]
    return world.json("id", *state)["did"], world.abx("id", "--reveal-secret", *state).stdout.strip()


def node(world, daemon, script, *keys):
    program = f"{PRELUDE}(async () => {{{script}}})().then(result => console.log(JSON.stringify(result)));"
    return json.loads(world.call("node", "-e", program, daemon.url, *keys, env=NODE).stdout)


def test_nip_98_from_nostr_tools(world):
    (did, key), (_, other) = someone(world, "listed"), someone(world, "other")
    daemon, body = Daemon(world, api=f"keys = ['{did}']"), '{"key":"a","value":1}'
    good, spare, bare, stranger, stale = node(
        world,
        daemon,
        """const token = (key, body, age = 0) => nostr.nip98.getToken(base + "/v1/memory", "post",
             event => nostr.finalizeEvent({...event, created_at: event.created_at - age}, key), true, body);
           const body = {key: "a", value: 1};
           return Promise.all([token(keys[0], body), token(keys[0], body), token(keys[0]), token(keys[1], body),
             token(keys[0], body, 90)]);""",
        key,
        other,
    )
    call = daemon.stranger
    for method, path, sent, token, words in [
        ("POST", "/v1/memory?x", body, good, "not for the URL"),
        ("GET", "/v1/memory", None, good, "another method"),
        ("POST", "/v1/memory", body.replace("1", "2"), spare, "payload"),
        ("POST", "/v1/memory", body, bare, "payload"),
        ("POST", "/v1/memory", body, stranger, "not in api.keys"),
        ("POST", "/v1/memory", body, stale, "60 seconds"),
    ]:
        assert words in call(method, path, sent, 401, Authorization=token).text
    call("POST", "/v1/memory", body, Authorization=good)
    assert daemon.own("GET", "/v1/activities").json["activities"][0]["prov:wasAssociatedWith"]["@id"] == did
    for _ in range(2):
        assert "has been used" in call("POST", "/v1/memory", body, 401, Authorization=good).text
        daemon.process.kill()
        daemon.process.wait()
        daemon.start()


def test_a_mandate_opens_only_what_it_names_until_it_is_revoked(world):
    did, key = someone(world, "holder")
    mandate = world.abx("credential", "mandate", did, "memory:write:notes", "pods:write:/shared/").stdout
    daemon = Daemon(world, api="")
    script = (
        """const ask = signed(keys[0], {"Agentbox-Mandate": "%s"}), statuses = [];
      for (const [method, path, body] of [["POST", "/v1/memory", {key: "a", value: 1, namespace: "notes"}],
          ["POST", "/v1/memory", {key: "a", value: 1}], ["GET", "/v1/runs"], ["POST", "/v1/tasks", {}],
          ["PUT", "/pods/shared/a", {}], ["PUT", "/pods/a", {}], ["PUT", "/pods/shared/.acl", {}], ["POST",
            "/v1/pods", {name: "shared2"}]])
        statuses.push((await ask(base + path, {method, body: JSON.stringify(body)})).status);
      return statuses;"""
        % base64.b64encode(mandate.encode()).decode()
    )
    assert node(world, daemon, script, key) == [201, 403, 403, 403, 201, 403, 403, 403]
    assert set(node(world, daemon, script, someone(world, "thief")[1])) == {403}
    world.abx("credential", "revoke", json.loads(mandate)["id"])
    assert set(node(world, daemon, script, key)) == {403}


def test_inrupts_client_and_web_access_control(world):
    (did, key), (friend, friends_key) = someone(world, "owner"), someone(world, "friend")
    daemon = Daemon(world, api="")
    assert daemon.tcp("POST", "/v1/pods", {"name": "me", "owner": did}).json["url"] == f"{daemon.url}/pods/me/"
    daemon.tcp("POST", "/v1/pods", {"name": "me", "owner": friend}, 409)
    script = """
      const me = {fetch: signed(keys[0])}, friend = signed(keys[1]), url = base + "/pods/me/notes/a", seen = {};
      const thing = solid.buildThing({name: "it"}).addStringNoLocale("urn:x:name", 'first "é"').addInteger("urn:x:n",
        1).build();
      await solid.createContainerAt(base + "/pods/me/notes/", me);
      await solid.saveSolidDatasetAt(url, solid.setThing(solid.createSolidDataset(), thing), me);
      const read = await solid.getSolidDataset(url, me);
      await solid.saveSolidDatasetAt(url, solid.setThing(read, solid.setStringNoLocale(solid.getThing(read,
        url + "#it"), "urn:x:name", "second")), me);
      seen.names = solid.getStringNoLocaleAll(solid.getThing(await solid.getSolidDataset(url, me), url + "#it"),
        "urn:x:name");
      const statuses = async () => (await Promise.all([fetch(url), friend(url), friend(url + ".acl"), friend(url,
        {method: "DELETE"}),
        friend(url, {method: "PATCH", headers: {"Content-Type": "application/sparql-update"},
          body: "INSERT DATA { <#a> <#b> 1 }"}),
        me.fetch(base + "/pods/")])).map(reply => reply.status);
      seen.before = await statuses();
      const guarded = await solid.getSolidDatasetWithAcl(url, me);
      let acl = solid.setAgentResourceAccess(solid.createAclFromFallbackAcl(guarded), "%s", {read: false,
        append: true, write: false, control: false});
      await solid.saveAclFor(guarded, solid.setPublicResourceAccess(acl, {read: true, append: false, write: false,
        control: false}), me);
      seen.after = await statuses();
      seen.allow = (await friend(url)).headers.get("WAC-Allow");
      seen.listed = solid.getContainedResourceUrlAll(await solid.getSolidDataset(base + "/pods/me/notes/", me));
      await solid.deleteSolidDataset(url, me);
      await solid.deleteContainer(base + "/pods/me/notes/", me);
      return seen;"""
    assert node(world, daemon, script % friend, key, friends_key) == {
        "names": ["second"],
        "before": [401, 403, 403, 403, 403, 403],
        "after": [200, 200, 403, 403, 204, 403],
        "allow": 'user="read append", public="read"',
        "listed": [f"{daemon.url}/pods/me/notes/a"],
    }
    assert world.json("pod", "list", "/me/") == ["/me/.acl"]


def test_promtool_accepts_the_metrics(world):
    daemon = Daemon(world, "observability.metrics = true")
    daemon.own("GET", "/health")
    metrics = daemon.own("GET", "/metrics").text
    assert "http_request_duration_seconds_bucket" in metrics and "agentbox_adapter_duration_seconds_sum" in metrics
    world.call("promtool", "check", "metrics", stdin=metrics)


@pytest.mark.skipif(not (BUILD / "otel/bin/otel-tui").exists(), reason="otel-tui needs micromamba")
def test_a_real_collector_shows_the_spans(world):
    port = free_port()
    viewer = Terminal(
        world,
        BUILD / "otel/bin/otel-tui",
        "--host",
        "127.0.0.1",
        "--http",
        port,
        "--grpc",
        free_port(),
        "--disable-internal-metrics",
    )
    viewer.resize(50, 240)
    wait_until(
        lambda: viewer.read() is not None and world.call("curl", "-s", f"127.0.0.1:{port}", status=None).returncode == 0
    )
    daemon = Daemon(world, f"observability.otlp_endpoint = 'http://127.0.0.1:{port}'")
    daemon.own("POST", "/v1/memory", {"key": "a", "value": 1})
    daemon.own("POST", "/v1/tasks", {"agent": "custom", "task": "x", "command": "true"})
    for name in ("agentbox.adapter.memory.store", "invoke_agent"):
        viewer.expect(name)


def subscribe(daemon, query=""):
    return websockets.unix_connect(str(daemon.socket), f"ws://localhost/v1/agent-events/stream{query}")


def test_subscribers_get_history_live_events_and_what_they_missed(world):
    daemon = Daemon(world)

    def emit(count):
        return daemon.own("POST", "/v1/agent-events/batch", {"events": [ACTION] * count}).json["event_ids"]

    async def listen():
        first = emit(2)
        async with subscribe(daemon) as link:
            assert json.loads(await link.recv())["type"] == "connected"
            assert [event["id"] for event in json.loads(await link.recv())["events"]] == first
            await link.send(iter(['{"type":', '"ping"}']))
            assert json.loads(await link.recv())["type"] == "pong"
            world.abx("event", "dispatch", "from.elsewhere")
            last = json.loads(await link.recv())["params"]["event"]
        missed = emit(600) + emit(600)
        async with subscribe(daemon, f"?after={last['id']}") as link:
            await link.recv()
            assert [json.loads(await link.recv())["params"]["event"]["id"] for _ in missed] == missed
            await link.send("x" * 200000)
            await link.wait_closed()
            assert link.close_code == 1009

    asyncio.run(asyncio.wait_for(listen(), 120))


def test_the_link_to_a_host_project_and_the_beacon(world):
    flashes = []
    beacon = serve_json(world, lambda _method, _path, body: (200, flashes.append(body)))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*make_certificate(world, "localhost"))
    world.env["SSL_CERT_FILE"] = str(world.root / "ca.pem")

    async def play():
        links, port = asyncio.Queue(), free_port()

        async def host(link):
            await links.put(link)
            await link.wait_closed()

        settings = f"[api]\nhost_url = 'wss://localhost:{port}/wss/agent-events'\nbeacon_url = '{beacon.url}'"
        daemon = Daemon(world, settings)
        early = daemon.own("POST", "/v1/agent-events/emit", ACTION).json["event_id"]
        agent = 'until grep focus "$AGENTBOX_INBOUND"; do sleep 0.1; done'
        run = daemon.own("POST", "/v1/tasks", {"agent": "custom", "task": "x", "command": agent}).json["taskId"]
        async with websockets.serve(host, "127.0.0.1", port, ssl=context, subprotocols=["vc-agent-events.v1"]):
            link = await links.get()
            sent = json.loads(await link.recv())
            assert (link.subprotocol, sent["id"], sent["direction"]) == ("vc-agent-events.v1", early, "outbound")
            await link.close()
            link = await links.get()
            async with subscribe(daemon, f"?after={early}") as subscriber:
                await subscriber.recv()
                await link.send(json.dumps({"type": "user_interaction", "kind": "focus", "target_node_id": 2}))
                assert json.loads(await subscriber.recv())["params"]["event"]["direction"] == "inbound"
            later = daemon.own("POST", "/v1/agent-events/emit", ACTION).json["event_id"]
            assert json.loads(await link.recv())["id"] == later
        assert "user_interaction" in daemon.own("GET", f"/v1/tasks/{run}/logs/stream").text
        daemon.own("POST", "/v1/memory", {"key": "k", "value": "private"})

    asyncio.run(asyncio.wait_for(play(), 120))
    assert wait_until(lambda: flashes) == [{"key": "k", "namespace": "default", "action": "store"}]
