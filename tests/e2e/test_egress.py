"""The gate, with real clients in a real box."""

import json
import socket

import pytest

from support.servers import echo, serve_http, serve_tcp
from support.world import ABX, wait_until

ROUTES = pytest.mark.parametrize("route", ["", "--noproxy '*'"], ids=["proxy", "direct"])

TUNNEL = """
import socket, ssl, sys
def tunnel(target):
    s = socket.create_connection(("127.0.0.1", 61080))
    s.sendall(f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n".encode())
    assert b" 200 " in s.recv(39)
    return s
def drain(s):
    return b"".join(iter(lambda: s.recv(65536), b"")).decode()
"""


def pin(world, server, name="site.test"):
    world.manifest(f"[egress.hosts]\n'{name}' = '127.0.0.1:{server.port}'\n")
    return server


def python(world, script, **options):
    return world.abx("exec", "python3", "-c", TUNNEL + script, **options).stdout


def denials(world):
    return [(host["host"], host["reason"]) for host in world.json("show")["hosts"]["denied"]]


@ROUTES
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_allowed_host_is_reached_and_another_is_not(world, scheme, route):
    server = pin(world, serve_http(world, "site.test" if scheme == "https" else None))
    done = world.box(f"curl -sS {route} {scheme}://site.test/hello; ! curl -sSf {route} {scheme}://other.test/hello")
    assert done.stdout == "hello site.test" and server.requests == ["site.test/hello"]
    assert denials(world) == [("other.test", "not_allowed")]
    assert "abx allow other.test" in done.stderr
    kinds = [event["kind"] for event in world.events()]
    assert kinds.index("egress.allowed") < kinds.index("egress.closed")


def test_the_hosts_loopback_is_out_of_reach_unless_forwarded(world):
    server = serve_http(world)
    url = f"http://127.0.0.1:{server.port}/hello"
    world.box(f"curl -s {url}", status=7)
    assert "is an address" in world.box(f"curl -s --noproxy '' {url}").stdout
    assert (
        "this machine"
        in world.box(
            f"curl -s --noproxy '' http://localhost:{server.port}/", "--allow", f"localhost:{server.port}"
        ).stdout
    )
    assert server.requests == []
    world.manifest(f"egress.forward = [{server.port}]")
    assert world.box(f"curl -s {url} http://localhost:{server.port}/hello").stdout.count("hello") == 2


@ROUTES
@pytest.mark.parametrize("framing", ["", "-H 'Transfer-Encoding: chunked'"], ids=["length", "chunked"])
def test_large_bodies_pass_whole_and_are_counted(world, route, framing):
    pin(world, serve_http(world))
    world.box(
        f"head -c 5000000 /dev/urandom > /tmp/a; "
        f"curl -sS {route} {framing} --data-binary @/tmp/a http://site.test/ | cmp - /tmp/a"
    )
    [use] = world.json("show")["hosts"]["allowed"]
    assert 5000000 < use["sent"] < 5010000 and 5000000 < use["received"] < 5001000


@pytest.mark.parametrize("connect", ["tunnel('site.test:443')", "socket.create_connection(('site.test', 443))"])
def test_the_tls_name_must_be_the_target(world, connect):
    pin(world, serve_http(world, "site.test"))
    script = f"ssl._create_unverified_context().wrap_socket({connect}, server_hostname=%r)"
    python(world, script % "site.test")
    for name in ("other.test", None):
        python(world, script % name, status=1)
        assert denials(world) == [("site.test", "name_mismatch")]


def test_http_must_name_the_target_and_gets_one_request_a_connection(world):
    server = pin(world, serve_http(world))
    assert "names another server" in world.box("curl -s -H 'Host: other.test' http://site.test/hello").stdout
    both = "GET /hello HTTP/1.1\r\nHost: site.test\r\n\r\nGET /hello HTTP/1.1\r\nHost: other.test\r\n\r\n"
    assert (
        python(world, f"s = tunnel('site.test:80'); s.sendall({both.encode()}); print(drain(s))").count("200 OK") == 1
    )
    assert server.requests == ["site.test/hello"]


def test_other_protocols_need_a_port_of_their_own_and_may_half_close(world):
    def greet_then_count(client):
        client.sendall(b"hi ")
        client.sendall(str(len(client.makefile("rb").read())).encode())

    server = pin(world, serve_tcp(world, greet_then_count), "db.test")
    talk = "s = socket.create_connection(('db.test', %d)); %s s.sendall(b'x' * 99); s.shutdown(1); print(drain(s))"
    assert python(world, talk % (server.port, "print(s.recv(3));")) == "b'hi '\n99\n"
    assert python(world, talk % (443, ""), status=None).strip() == ""
    assert denials(world) == [("db.test", "unknown_protocol")]


def test_a_websocket_stays_open_both_ways(world):
    def upgrade(client):
        assert b"Upgrade: websocket" in client.recv(4096)
        client.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        echo(client)

    pin(world, serve_tcp(world, upgrade))
    assert (
        python(
            world,
            r"""
s = tunnel("site.test:80")
s.sendall(b"GET / HTTP/1.1\r\nHost: site.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
assert b" 101 " in s.recv(4096)
for frame in (b"one", b"two"):
    s.sendall(frame)
    print(s.recv(9).decode())""",
        )
        == "one\ntwo\n"
    )


def test_repeated_denials_are_counted_not_repeated(world):
    python(
        world,
        "for _ in range(300):\n s = socket.create_connection(('127.0.0.1', 61080))\n"
        " s.sendall(b'CONNECT no.test:443 HTTP/1.1\\r\\n\\r\\n'); drain(s); s.close()",
    )
    assert world.json("show")["hosts"]["denied"][0]["count"] == 300
    assert len(world.events("egress.denied")) == 9


def test_a_published_port_appears_on_the_hosts_loopback(world):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    world.manifest(f"egress.publish = [{port}]")
    child = world.spawn(ABX, "exec", "python3", "-m", "http.server", "-b", "127.0.0.1", str(port))
    wait_until(lambda: world.call("curl", "-s", f"http://127.0.0.1:{port}/README.md", status=None).stdout == "hello\n")
    child.terminate()
    child.wait()
    assert json.dumps(world.events("egress.allowed")).count('"publish"') >= 1
    world.call("curl", "-s", f"http://127.0.0.1:{port}/", status=7)
