"""Servers on loopback for a box to reach."""

import http.server
import os
import socket
import socketserver
import ssl
import threading

from support.world import wait_until

# As root, a server would refuse to start, or change to a user who cannot read its files.
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves files, answers /hello, and echoes what is posted."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/hello":
            return self.reply(f"hello {self.headers['Host']}".encode())
        return super().do_GET()

    def do_POST(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.reply(self.rfile.read(int(self.headers["Content-Length"])))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return self.reply(body)

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_):
        self.server.requests.append(f"{self.headers['Host']}{self.path}")

    def log_message(self, *_):
        pass


def start(world, server):
    server.daemon_threads = True
    server.port = server.server_address[1]
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    world.cleanups.append(lambda: (server.shutdown(), server.server_close()))
    return server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def make_certificate(world, *names):
    """A private authority in ca.pem, and a certificate from it."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    world.call(
        "openssl", "req", "-x509", *key, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", cwd=world.root
    )
    world.call(
        "openssl",
        "req",
        "-x509",
        *key,
        "-subj",
        f"/CN={names[0]}",
        "-addext",
        "subjectAltName=DNS:" + ",DNS:".join(names),
        "-addext",
        "basicConstraints=CA:FALSE",
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
        "-keyout",
        "server.key",
        "-out",
        "server.pem",
        cwd=world.root,
    )
    return world.root / "server.pem", world.root / "server.key"


def serve_http(world, tls_name=None):
    """Serves world.root / "www". With a name, over TLS from an authority that the host's variables trust."""
    directory = world.root / "www"
    directory.mkdir(exist_ok=True)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *a: Handler(*a, directory=directory))
    server.requests = []
    if tls_name:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*make_certificate(world, tls_name))
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.handle_error = lambda *_: None
        for variable in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"):
            world.env[variable] = str(world.root / "ca.pem")
    return start(world, server)


def serve_tcp(world, talk):
    """Calls `talk` with each client's socket."""

    class Server(socketserver.ThreadingTCPServer):
        request_queue_size = 1024

    return start(world, Server(("127.0.0.1", 0), lambda client, *_: talk(client)))


def echo(client):
    while data := client.recv(65536):
        client.sendall(data)


def start_squid(world):
    """A proxy that wants a password, and that alone knows where site.test is."""
    port = free_port()
    home = world.root / "squid"
    hashed = world.call("openssl", "passwd", "-apr1", "p@ss").stdout
    world.write(
        {
            "passwords": f"me:{hashed}",
            "hosts": "127.0.0.1 site.test\n",
            "conf": f"""
http_port 127.0.0.1:{port}
auth_param basic program /usr/lib/squid/basic_ncsa_auth passwords
acl known proxy_auth REQUIRED
http_access allow known
hosts_file hosts
dns_nameservers 127.0.0.1
pid_filename none
access_log none
cache_log /dev/null
pinger_enable off
""",
        },
        under=home,
    )
    squid = world.spawn("env", "-C", home, *UNPRIVILEGED, "squid", "-N", "-n", f"abx{port}", "-f", "conf")
    wait_until(lambda: world.call("curl", "-s", f"http://127.0.0.1:{port}/", status=None).returncode == 0)
    return squid, port


def serve_paths(world):
    """Keeps the path of each request in `paths`."""

    def note(client):
        server.clients.append(client)
        if line := client.makefile("rb").readline():
            server.paths.append(line.split()[1].decode())
            client.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")

    server = serve_tcp(world, note)
    server.clients, server.paths, server.url = [], [], f"http://127.0.0.1:{server.port}"
    return server
