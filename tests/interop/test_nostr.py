"""The mesh and payments with nostr-tools, another relay and Alby's wallet service."""

import json

import pytest

from support.in_process import as_the_user  # noqa: F401

import agentbox
from support.mesh import NODE, Machine, start_peer
from support.servers import free_port, make_certificate
from support.world import fake_secret, wait_until

PRELUDE = """
globalThis.WebSocket = require("ws");
const nostr = require("nostr-tools"), [url, nsec, ...given] = process.argv.slice(1);
const key = nostr.nip19.decode(nsec).data;
const now = Math.floor(Date.now() / 1000), other = nostr.generateSecretKey();
const sign = (draft, by = key) => nostr.finalizeEvent({kind: 1, created_at: now, tags: [], content: "", ...draft}, by);
let relay;
const say = event => relay.publish(event).then(why => why.split(":")[0] || "ok", no => no.message.split(":")[0]);
const find = filter => new Promise(done => {
  const events = [], sub = relay.subscribe([filter],
    {onevent: event => events.push(event), oneose: () => (done(events), sub.close()), onclose: done});
});
const contents = async filter => (await find(filter)).map(event => event.content);
"""


def node(world, url, key, script, *given):
    program = f"""{PRELUDE} (async () => {{ relay = await nostr.Relay.connect(url); {script} }})()
        .then(result => process.stdout.write(JSON.stringify(result ?? null), () => process.exit()));"""
    return json.loads(world.call("node", "-e", program, url, key.reveal_secret(), *given, env=NODE).stdout)


def other_relay(world):
    start_peer(world, "other_relay", port := free_port())
    return f"ws://127.0.0.1:{port}"


def test_nostr_tools_against_our_relay(world):
    friend = agentbox.Identity.generate()
    ours = Machine(world, "ours").configure(
        relay__enabled=True,
        relay__allowed_pubkeys=[friend.did],
        relay__allowed_kinds=[1, 5, 1059, 20001, 30000],
        relay__max_event_bytes=4096,
        relay__names__Friend=friend.did,
    )
    ours.start().abx("mesh", "send", friend.did, "hello")
    script = """
      const seen = {}, live = [], note = sign({content: "é\\u0001\\n", tags: [["t", "x"]]});
      const page = (content, age) => sign({kind: 30000, content, tags: [["d", "a"]], created_at: now - age});
      const last = new Promise(done => relay.subscribe([{kinds: [1, 20001]}],
        {onevent: event => live.push(event.content) == 2 && done()}));
      seen.answers = [];
      for (const event of [note, note, page("old", 9), page("new", 1), page("older", 20), sign({kind: 20001}),
          sign({}, other), sign({kind: 7}), {...sign({}), content: "x"}, sign({content: given[1]}),
          sign({content: "a ".repeat(3000)}), sign({tags: [["expiration", "1"]]}), sign({created_at: now + 9999})])
        seen.answers.push(await say(event));
      await last;
      seen.found = [live.sort(), await contents({"#t": ["x"]}), await contents({kinds: [30000, 20001]})];
      await say(sign({kind: 5, tags: [["e", note.id]]}));
      seen.deleted = [await contents({kinds: [1]}), await say(note)];
      seen.guarded = [await find({kinds: [1059]}), await contents({"#p": [nostr.getPublicKey(key)]})];
      await relay.auth(async draft => nostr.finalizeEvent(draft, key));
      seen.message = nostr.nip17.unwrapEvent((await find({kinds: [1059]}))[0], key).content;
      await say(nostr.nip17.wrapEvent(key, {publicKey: given[0]}, "and to you"));
      const web = url.replace("ws", "http");
      seen.nips = (await nostr.nip11.fetchRelayInformation(url)).supported_nips;
      seen.names = (await (await fetch(web + "/.well-known/nostr.json?name=friend")).json()).names;
      return seen;"""
    assert node(world, ours.relay, friend, script, ours.hex, fake_secret("ghp_")) == {
        "answers": "ok duplicate ok ok duplicate ok restricted blocked invalid blocked invalid invalid invalid".split(),
        "found": [["", "é\x01\n"], ["é\x01\n"], ["new"]],
        "deleted": [[], "blocked"],
        "guarded": ["auth-required: those kinds are private", []],
        "message": "hello",
        "nips": [1, 5, 9, 11, 40, 42],
        "names": {"friend": friend.public_key.hex},
    }
    assert [each["text"] for each in ours.lines("mesh", "messages")] == ["and to you"]


def test_an_empty_allowlist_admits_only_our_own_key(world):
    ours = Machine(world, "ours").configure(relay__enabled=True).start()
    script = "return [await say(sign({})), await say(sign({}, other))];"
    assert node(world, ours.relay, agentbox.Identity.load(ours.state / "key"), script) == ["ok", "restricted"]


def test_we_sync_with_an_independent_relay(world):
    url, friend = other_relay(world), agentbox.Identity.generate()
    mesh = agentbox.open(manifest={"mesh": {"peer_relays": [url], "relay": {"allowed_pubkeys": [friend.did]}}}).mesh
    script = "for (let n = 0; n < 250; n++) await say(sign({content: `${n}`, created_at: now - 1e6 - (n >> 3)}));"
    node(world, url, friend, script + "await say(sign({content: 'a stranger'}, other));")
    ours = mesh.publish(f"ours {fake_secret('ghp_')}", tags=[("t", "x")])
    mesh.sync(60)
    assert {event["content"] for event in mesh.query()} == {*map(str, range(250)), "ours [SECRET]"}
    assert node(world, url, friend, "return find({'#t': ['x']});") == [ours]
    daemon = Machine(world, "daemon").configure(peer_relays=[url], relay__allowed_pubkeys=[friend.did]).start()
    wait_until(lambda: len(daemon.notes()) == 250)
    node(world, url, friend, "await say(sign({content: 'live'}));")
    wait_until(lambda: "live" in daemon.notes())


def test_a_peer_behind_tls(world):
    theirs, ours, port = Machine(world, "theirs"), Machine(world, "ours"), free_port()
    url = f"wss://localhost:{port}"
    theirs.configure(relay__enabled=True, relay__allowed_pubkeys=[ours.did], relay__public_url=url).start()
    script = """const [cert, key] = process.argv.slice(3).map(file => require("fs").readFileSync(file));
      require("tls").createServer({cert, key}, link => link.on("error", () => {})
        .pipe(require("net").connect(process.argv[2], "127.0.0.1")).pipe(link)).listen(process.argv[1], console.log)"""
    world.spawn("node", "-e", script, port, theirs.port, *make_certificate(world, "localhost")).stdout.readline()
    assert "not trusted" in ours.configure(peer_relays=[url]).abx("mesh", "publish", "hello").stderr
    ours.abx("mesh", "sync", env={"SSL_CERT_FILE": str(world.root / "ca.pem")})
    assert theirs.notes() == {"hello"}


def test_the_exported_key_spends_the_marks_address(world):
    runtime = agentbox.open(manifest={"mesh": {"taproot": "mainnet"}})
    for n in range(4):
        runtime.pods.write("/a", str(n))
        marks = runtime.mesh.mark()["marks"]
    script = """const { bech32m, createBase58check } = require("@scure/base");
      const { decode } = createBase58check(bytes => require("crypto").createHash("sha256").update(bytes).digest());
      const { schnorr } = require("@noble/curves/secp256k1");
      for (const descriptor of process.argv.slice(1)) {
        const wif = decode(/^rawtr\\((.*)\\)$/.exec(descriptor)[1]);
        console.log(wif[0], bech32m.encode("bc", [1, ...bech32m.toWords(schnorr.getPublicKey(wif.slice(1, 33)))]));
      }"""
    derived = world.call("node", "-e", script, *runtime.mesh.reveal_trail_keys(), env=NODE).stdout
    assert derived.splitlines() == [f"128 {mark['address']}" for mark in marks]


@pytest.mark.parametrize("relay", ["ours", "theirs"])
def test_l402_through_albys_wallet_service(world, relay):
    ours = Machine(world, "relay").configure(relay__enabled=True, relay__ingress_policy="open")
    url = ours.start().relay if relay == "ours" else other_relay(world)
    _, uri = start_peer(world, "lightning", url, port := free_port())
    world.abx("secret", "set", "WALLET", stdin=uri)
    consumer = {"enabled": True, "max_sats_per_call": 50, "daily_budget_sats": 100, "wallet_from": "WALLET"}
    payments = agentbox.open(manifest={"payments": {"consumer": consumer}}).payments

    def buy(path, **options):
        response = payments.fetch(f"http://127.0.0.1:{port}/{path}", **options)
        return response.payment["outcome"], response.body if response.status == 200 else response.payment["reason"]

    assert buy("21/well", key="k") == buy("21/well", key="k") == ("paid", b"the goods")
    assert buy("51/well") == ("denied", "exceeds-per-call-cap")
    assert buy("50/refuse") == ("failed", "the wallet said INSUFFICIENT_BALANCE")
    assert [buy("10/stumble")[0], buy("10/stumble")] == ["pending", ("paid", b"the goods")]
    assert buy("10/lie")[0] == "pending" and [each["outcome"] for each in payments.reconcile()] == ["paid"]
    assert [buy("10/same"), buy("10/same")] == [("paid", b"the goods"), ("denied", "invoice-already-paid")]
    # 51 are spent, and 4 on fees.
    assert buy("46/well") == ("denied", "daily-budget-exceeded")
    assert len(json.loads(payments.fetch(f"http://127.0.0.1:{port}/paid").body)) == 4
    (world.state / "secrets/WALLET").unlink()
    assert uri[-64:].encode() not in world.stored_bytes()


def test_a_script_has_a_witness(world):
    witness = Machine(world, "witness").configure(relay__enabled=True, witness_for=[world.json("id")["did"]]).start()
    runtime = agentbox.open(manifest={"mesh": {"peer_relays": [witness.relay], "witnesses": [witness.did]}})
    run = runtime.runs.run("custom", task="x", command="true")
    receipt, said = agentbox.verify_receipt(runtime.runs.export(run)), runtime.mesh.anchor(run.id)
    agentbox.check_witness(receipt, witness.did, [each.event for each in said])
    with pytest.raises(agentbox.Error, match="has not countersigned"):
        agentbox.check_witness(receipt, witness.did, [said[1].event])
    assert [each.verdict for each in runtime.mesh.verify_witnessed(witness.did)] == ["trusted", "trusted"]
