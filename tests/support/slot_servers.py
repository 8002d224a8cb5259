"""Servers for the shared adapters. PostgreSQL and Solid are real; the rest are mocks of their protocols."""

import contextlib
import http.server
import json
import subprocess
import threading
import urllib.parse
import urllib.request

from support.servers import UNPRIVILEGED, free_port, start
from support.world import BUILD, fake_secret, wait_until

POSTGRES = BUILD / "postgres/bin"


class Postgres:
    """It logs every statement, so a search of its directory covers all that it was ever sent."""

    def __init__(self, directory, *settings):
        self.directory, self.port, self.password = directory / "data", free_port(), fake_secret(size=16)
        self.settings = settings or ("log_statement=all", "fsync=off")
        (directory / "password").write_text(self.password)
        init = [POSTGRES / "initdb", "-D", self.directory, "-U", "me", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        subprocess.run([*UNPRIVILEGED, *init, f"--pwfile={directory}/password"], check=True, capture_output=True)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://me:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        argv = [POSTGRES / "postgres", "-D", self.directory, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with open(self.directory / "server.log", "a") as log:
            self.process = subprocess.Popen(
                [*UNPRIVILEGED, *argv, *(f"--{each}" for each in self.settings)], stderr=log
            )
        wait_until(lambda: self.sql("SELECT 1", check=False) == "1")

    def stop(self):
        self.process.send_signal(2)
        self.process.wait()

    def sql(self, text, database="postgres", check=True):
        argv = [POSTGRES / "psql", "-XqtA", "-v", "ON_ERROR_STOP=1", self.url(database)]
        return subprocess.run(argv, input=text, capture_output=True, text=True, check=check).stdout.strip()

    def new_database(self):
        name = "d" + fake_secret(size=10).lower()
        self.sql(f"CREATE DATABASE {name}")
        return name


@contextlib.contextmanager
def solid_server(directory):
    """The Community Solid Server, keeping its files in `directory`."""
    url = f"http://127.0.0.1:{free_port()}/"
    program = BUILD / "interop/node_modules/.bin/community-solid-server"
    options = [
        "-p",
        url.split(":")[2][:-1],
        "-b",
        url,
        "-l",
        "error",
        "-c",
        "@css:config/file-root.json",
        "-f",
        directory,
    ]
    server = subprocess.Popen([program, *options], cwd=directory)

    def answers():
        assert server.poll() is None
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(url).status == 200

    try:
        wait_until(answers, patience=240)
        yield url
    finally:
        server.kill()
        server.wait()


def serve_json(world, answer, port=0):
    """`answer(method, path, body)` gives a status and a reply. Each request is kept in `seen`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with server.lock:
                server.seen.append({"path": self.path, "headers": dict(self.headers), "body": raw.decode()})
                status, reply = answer(self.command, self.path, json.loads(raw or "null"))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 128

    server = Server(("127.0.0.1", port), Handler)
    server.seen, server.lock, server.url = [], threading.Lock(), f"http://127.0.0.1:{server.server_port}"
    return start(world, server)


def serve_sink(world, port=0):
    """Keeps events in `received`, unless `down` is set."""

    def answer(_method, _path, body):
        if sink.down:
            return 503, {}
        sink.received.append(body)
        return 200, {}

    sink = serve_json(world, answer, port)
    sink.received, sink.down = [], False
    return sink


def serve_embeddings(world):
    """Its vectors say only whether a text is about cats or about cars."""

    def answer(_method, path, body):
        assert path == "/v1/embeddings"
        topics = [("cat", "kitten", "feline"), ("car", "engine")]
        vectors = [[0.01 + sum(word in text for word in words) for words in topics] for text in body["input"]]
        return 200, {"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)][::-1]}

    return serve_json(world, answer)


def serve_beads(world, beads):
    """The ecosystem's routes, and ours for a list, over `beads`, a host adapter."""
    import agentbox

    def answer(method, target, body):
        url = urllib.parse.urlsplit(target)
        name, *action = map(urllib.parse.unquote, url.path.removeprefix("/v1/beads/").split("/"))
        try:
            if query := {"ready": beads.ready, "unclosed": beads.list}.get(name):
                return 200, query(dict(urllib.parse.parse_qsl(url.query)).get("parent_id", ""))
            if method == "GET":
                return 200, beads.show(name)
            if name in ("epics", "children"):
                return 201, beads.create(body)
            if action == ["deps"]:
                beads.depend(name, body["blocker_id"])
                return 201, {"child_id": name} | body
            return 200, beads.claim(name, body["actor"]) if action == ["claim"] else beads.close(name, body["outcome"])
        except agentbox.NotFoundError:
            return 404, {"resource": "bead", "id": name}
        except agentbox.ConflictError:
            return 409, {"id": name, "actor": beads.show(name)["actor"]}
        except agentbox.InvalidError as error:
            return 400, {"message": str(error)}

    return serve_json(world, answer)
