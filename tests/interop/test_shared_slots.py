"""The slots against real PostgreSQL with pgvector, the Community Solid Server, jsonld and nostr-tools."""

import json

import pytest

from support.in_process import as_the_user  # noqa: F401

import agentbox
from support import slot_contract as contract
from support.servers import serve_http, start_squid
from support.slot_servers import POSTGRES, Postgres, serve_sink, solid_server
from support.world import BUILD, VECTORS, fake_secret, needs_vectors, wait_until

NODE = {"NODE_PATH": str(BUILD / "interop/node_modules")}


def files_in(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and ".internal" not in path.parts]
    return b"".join(bytes(path) + path.read_bytes() for path in paths if path.exists())


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    if not POSTGRES.is_dir():
        pytest.skip("./bootstrap test --all installs PostgreSQL where there is micromamba")
    server = Postgres(tmp_path_factory.mktemp("postgres"))
    yield server
    server.stop()


@pytest.fixture(scope="module")
def solid(tmp_path_factory):
    directory = tmp_path_factory.mktemp("solid")
    with solid_server(directory) as url:
        yield url, directory


@pytest.mark.xdist_group("postgres")
class InPostgres:
    @pytest.fixture
    def runtime(self, world, postgres):
        self.postgres, self.database = postgres, postgres.new_database()
        world.abx("secret", "set", "DATABASE", stdin=postgres.url(self.database))
        world.manifest("[federation]\nmode = 'client'\npostgres_from = 'DATABASE'\n")
        with agentbox.open() as opened:
            yield opened

    def elsewhere(self):
        self.postgres.sql("CHECKPOINT")
        return files_in(self.postgres.directory / "pg_wal") + (self.postgres.directory / "server.log").read_bytes()


class TestPostgresBeads(InPostgres, contract.SharedBeadContract):
    pass


class TestPostgresMemory(InPostgres, contract.MemoryContract):
    def test_another_machine_sees_the_same(self, world, runtime):
        stored = runtime.memory.store("a key", "shared")
        conninfo = {"ruvector_external": {"conninfo": self.postgres.url(self.database)}}
        other = agentbox.open(
            state=world.root / "other", manifest={"adapters": {"memory": "external-pg"}, "integrations": conninfo}
        )
        assert other.memory.get("a key") == stored and other.resolve(stored["urn"])["value"] == "shared"

    def test_the_words_of_an_earlier_release_are_made_again(self, runtime):
        runtime.memory.store_all([{"key": "k", "value": "Việt"}, {"key": "plain", "value": "viet"}])
        runtime.close()
        self.postgres.sql(
            """UPDATE agentbox_memories SET words = 'k:1 việt:2' WHERE key = 'k';
            DROP INDEX agentbox_memories_namespace_idx; UPDATE agentbox_schema SET version = 5 WHERE part = 'memory'""",
            self.database,
        )
        with agentbox.open() as upgraded:
            assert {found["key"] for found in upgraded.memory.search("Việt")} == {"k", "plain"}

    def test_a_search_uses_the_vector_index(self, runtime):
        runtime.memory.store_all({"key": f"k{n}", "value": n, "vector": [1, n, n % 7]} for n in range(2000))
        self.postgres.sql("ANALYZE", self.database)
        assert runtime.memory.search(vector=[1, 3, 3], limit=1)[0]["key"] == "k3"
        runtime.close()
        scans = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname LIKE 'agentbox_nearest_%'"

        wait_until(lambda: self.postgres.sql(scans, self.database) == "1")

    def test_a_restart_needs_none_of_ours(self, runtime):
        runtime.memory.store("before", 1)
        self.postgres.stop()
        self.postgres.start()
        runtime.memory.store("between", 2)
        self.postgres.stop()
        try:
            with pytest.raises(agentbox.UnavailableError, match="cannot reach PostgreSQL"):
                runtime.memory.store("during", 3)
        finally:
            self.postgres.start()
        assert runtime.memory.list() == ["before", "between"]

    def test_newer_tables_are_refused(self, runtime):
        runtime.memory.list()
        self.postgres.sql("UPDATE agentbox_schema SET version = 99", self.database)
        with pytest.raises(agentbox.NotReadyError, match="version 99.*upgrade"):
            agentbox.open().memory.list()

    def test_the_password_is_never_shown_or_stored(self, world, postgres):
        wrong = fake_secret(size=12)
        for connection in (
            postgres.url().replace(postgres.password, wrong),
            f"postgresql://me:a@{wrong}@127.0.0.1:1/x",
            f"postgresql://me:{wrong}%zz@127.0.0.1/x",
            f"host=127.0.0.1 port={postgres.port} user=me password = '{wrong}'",
        ):
            world.write({"agentbox.toml": f"adapters.memory = 'external-pg'\nfederation.postgres = \"{connection}\""})
            shown = [world.abx("check"), world.abx("check", "--json"), world.abx("trust")]
            shown.append(world.abx("memory", "store", "a", "b", status=125))
            assert "PostgreSQL" in shown[-1].stderr and "127.0.0.1" in shown[1].stdout
            assert wrong not in "".join(done.stdout + done.stderr for done in shown)
        assert wrong.encode() not in world.stored_bytes()


@pytest.mark.xdist_group("solid")
class TestSolidPods(contract.PodContract):
    keeps_history = False
    etag_grain = 1.1  # This server's ETags count whole seconds.
    odd_name = "é 100% 'q' #1&.txt"  # Its file store lists the characters that Windows forbids encoded twice.

    @pytest.fixture
    def runtime(self, world, solid):
        url, self.directory = solid
        world.manifest(f"adapters.pods = 'external'\nfederation.pods_url = '{url}{fake_secret(size=8)}/'")
        with agentbox.open() as opened:
            yield opened

    def elsewhere(self):
        return files_in(self.directory)


def test_nostr_tools_accepts_our_nip98(world):
    sink = serve_sink(world)
    runtime = agentbox.open(
        manifest={"federation": {"mode": "client", "events_url": f"{sink.url}/in?a=1", "sign_requests": True}}
    )
    runtime.events.dispatch("x", {"é": 1})
    runtime.events.flush()
    script = """
const nip98 = require("nostr-tools/nip98"), [url, header, body] = process.argv.slice(1);
nip98.unpackEventFromToken(header).then(async event => {
  await nip98.validateEvent(event, url, "POST", JSON.parse(body));
  console.log(event.pubkey);
});"""
    request = [sink.seen[0]["headers"]["Authorization"], sink.seen[0]["body"]]
    done = world.call("node", "-e", script, f"{sink.url}/in?a=1", *request, env=NODE)
    assert done.stdout.strip() == runtime.identity.public_key.hex
    world.call("node", "-e", script, f"{sink.url}/other", *request, env=NODE, status=1)


def test_requests_go_through_the_proxy_and_verify_tls(world):
    server, (_, port) = serve_http(world, tls_name="site.test"), start_squid(world)
    world.env["HTTPS_PROXY"] = f"http://me:p%40ss@127.0.0.1:{port}"
    world.manifest(f"[federation]\nmode = 'client'\npods_url = 'https://site.test:{server.port}/'")
    assert world.abx("pod", "read", "/hello").stdout == f"hello site.test:{server.port}"
    distrust = dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], "")
    assert "not trusted" in world.abx("pod", "read", "/hello", env=distrust, status=125).stderr
    world.manifest(f"[federation]\nmode = 'client'\npods_url = 'https://localhost:{server.port}/'")
    assert "hostname mismatch" in world.abx("pod", "read", "/hello", status=125).stderr


@needs_vectors
def test_our_json_ld_expands_with_no_term_dropped(world):
    runtime = agentbox.open()
    with runtime.runs.session() as session:
        slots, bead = runtime.slots_for(session.agent), runtime.beads.create("Epic", tags={"@odd": None})
        child = runtime.beads.depend(slots.beads.create("Child", parent=bead), bead)
        urns = [slots.memory.store("a", {"@id": "not one", "n": None})["urn"], runtime.memory.store("b", None)["urn"]]
        urns += [child["id"], runtime.pods.write("/a", "x").urn, slots.events.dispatch("x", [1], session_id="s")["urn"]]
        urns += [session.agent.mandate.id, runtime.credentials.issue({"level": 3}, type="ReviewCredential").id]
        urns.append(runtime.orchestrator.spawn(command="true").id)
        runtime.pods.delete("/a")
    journal = agentbox.Journal(world.state / "journal", runtime.identity)
    urns += [event.data["@id"] for event in journal.events("main") if event.kind == "activity"]
    documents = [runtime.resolve(urn) for urn in urns]
    sidecar = f"HEAD~:.prov/.scopes/{runtime.project.scope}/a"
    documents.append(json.loads(world.git("-C", world.state / "pods", "show", sidecar)))
    # In safe mode, whatever would be dropped is an error.
    script = """
const fs = require("fs"), jsonld = require("jsonld"), contexts = process.argv[1];
const read = name => JSON.parse(fs.readFileSync(`${contexts}/${name}`));
const documentLoader = async url => ({documentUrl: url, document: read(read("index.json")[url].file)});
Promise.all(JSON.parse(fs.readFileSync(0)).map(each => jsonld.expand(each, {documentLoader, safe: true})))
  .then(all => console.log(JSON.stringify(all)));"""
    expand = ["node", "-e", script, VECTORS / "jsonld-contexts"]
    expanded = json.loads(world.call(*expand, stdin=json.dumps(documents), env=NODE).stdout)
    assert [each[0]["@id"] for each in expanded[:-1]] == urns
    assert [len(each[0]) for each in expanded] == [len(each) - 1 for each in documents]
    assert expanded[-1][0]["@type"] == ["http://www.w3.org/ns/prov#Activity"]
    world.call(*expand, stdin=json.dumps([documents[0] | {"@context": {}}]), env=NODE, status=1)
