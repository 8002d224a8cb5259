"""The public registries, from a recording, on one port of loopback.

It is a proxy that answers for every host itself, and a mirror: /HOST/PATH there, or on MIRROR through the proxy, is
that host's PATH. A mirror asks for a login, but for what lies beneath /open.
"""

import base64
import hashlib
import http.server
import json
import re
import ssl
import time
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from support.servers import make_certificate, start
from support.world import BUILD, fake_secret

RECORDING = BUILD / "toolchains/recording"
MIRROR = "mirror.test"
HOSTS = [
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "index.crates.io",
    "static.crates.io",
    "proxy.golang.org",
    "sum.golang.org",
    "repo.maven.apache.org",
]


def recorded(url, accept="*/*", record=False):
    """The status, the content type and the body."""
    file = RECORDING / hashlib.sha256(f"{url} {accept}".encode()).hexdigest()
    if record and not file.exists():
        try:
            reply = urllib.request.urlopen(urllib.request.Request(url, headers={"Accept": accept}), timeout=120)
        except urllib.error.HTTPError as error:
            reply = error
        if reply.status >= 500 or reply.status == 429:
            return reply.status, "text/plain", b""
        RECORDING.mkdir(parents=True, exist_ok=True)
        file.write_bytes(
            json.dumps([reply.status, reply.headers.get("Content-Type", "")]).encode() + b"\n" + reply.read()
        )
    head, _, body = (file.read_bytes() if file.exists() else b'[404, "text/plain"]\nnot recorded').partition(b"\n")
    return *json.loads(head), body


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
            Handler(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        server, host, path = self.server, self.headers["Host"].removesuffix(":443"), urlsplit(self.path).path
        base = None
        if host not in HOSTS:
            base = f"https://{MIRROR}" if host == MIRROR else server.url
            if path.startswith("/open/"):
                base, path = base + "/open", path[5:]
            elif self.headers["Authorization"] not in server.logins:
                return self.reply(401, "text/plain", b"")
            host, _, path = path[1:].partition("/")
            path = "/" + path
        if host not in HOSTS:
            return self.reply(404, "text/plain", b"")
        accept = (
            self.headers.get("Accept", "*/*")
            if host == "pypi.org" or "/-/" not in path and "registry." in host
            else "*/*"
        )
        status, kind, body = recorded(f"https://{host}{path}", accept, server.records)
        server.served.append((path, time.time()))
        if base and (host == "pypi.org" or "registry." in host and "/-/" not in path or path == "/config.json"):
            for each in HOSTS:
                body = re.sub(f"https://{each}(:443)?/".encode(), f"{base}/{each}/".encode(), body)
        if base and path == "/config.json":
            body = json.dumps(json.loads(body) | {"auth-required": True}).encode()
        return self.reply(status, kind, body)

    do_HEAD = do_GET

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.reply(404, "text/plain", b"")

    def reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=86400")
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


def serve_registries(world, record=False):
    """The world's tools then use it. With `record`, what is not in the recording is fetched."""
    server = start(world, Server(("127.0.0.1", 0), Handler))
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(*make_certificate(world, MIRROR, *HOSTS))
    server.records, server.served, server.token = record, [], fake_secret()
    server.url = f"http://127.0.0.1:{server.port}"
    basic = base64.b64encode(f"me:{server.token}".encode()).decode()
    server.logins = [server.token, f"Bearer {server.token}", f"Basic {basic}"]
    for variable in (
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "REQUESTS_CA_BUNDLE",
        "PIP_CERT",
        "CARGO_HTTP_CAINFO",
        "npm_config_cafile",
    ):
        world.env[variable] = str(world.root / "ca.pem")
    world.env |= {"HTTPS_PROXY": server.url, "https_proxy": server.url, "NO_PROXY": "127.0.0.1,localhost"}
    return server
