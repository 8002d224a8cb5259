"""Ordinary tools work in a box unchanged, against servers that the tests start."""

import pytest

from support.servers import serve_http, start_squid
from support.terminal import Terminal
from support.world import ABX


@pytest.fixture
def site(world):
    server = serve_http(world, "site.test")
    world.manifest(f"egress.hosts.'site.test' = '127.0.0.1:{server.port}'")
    return server


def test_git_clones_over_https(world, site):
    world.git("clone", "-q", "--bare", world.repo, world.root / "www/repo.git")
    world.git("update-server-info", cwd=world.root / "www/repo.git")
    assert world.box("git clone -q https://site.test/repo.git /tmp/r && cat /tmp/r/README.md").stdout == "hello\n"


def test_python_with_asyncio_multiprocessing_and_venv(world, site):
    world.write(
        {
            "app.py": """
import asyncio, multiprocessing, ssl, urllib.request

async def fetch():
    reader, writer = await asyncio.open_connection("site.test", 443, ssl=ssl.create_default_context())
    writer.write(b"GET /hello HTTP/1.0\\r\\nHost: site.test\\r\\n\\r\\n")
    return await reader.readline(), await asyncio.to_thread(urllib.request.urlopen("https://site.test/hello").read)

with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-1, -2]), asyncio.run(fetch()))
"""
        }
    )
    done = world.box("python3 -m venv .venv && .venv/bin/pip --version >&2 && .venv/bin/python app.py")
    assert done.stdout == "[1, 2] (b'HTTP/1.1 200 OK\\r\\n', b'hello site.test')\n"


def test_node_fetch(world, site):
    script = "fetch('https://site.test/hello').then(r => r.text()).then(console.log)"
    assert world.abx("exec", "node", "-e", script).stdout == "hello site.test\n"
    assert world.events("egress.allowed")[0]["data"]["via"] == "direct"


def test_a_jvm_https_client(world, site):
    world.call(
        "keytool",
        "-importcert",
        "-noprompt",
        "-file",
        world.root / "ca.pem",
        "-keystore",
        "trust",
        "-storepass",
        "changeit",
    )
    world.write(
        {
            "Get.java": """
import java.net.URI;
import java.net.http.*;
class Get {
  public static void main(String[] none) throws Exception {
    var request = HttpRequest.newBuilder(URI.create("https://site.test/hello")).build();
    System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
  }
}"""
        }
    )
    done = world.abx(
        "exec", "java", "-Djavax.net.ssl.trustStore=trust", "-Djavax.net.ssl.trustStorePassword=changeit", "Get.java"
    )
    assert done.stdout == "hello site.test"


def test_gcc_with_make(world):
    world.write(
        {
            "hi.c": '#include <stdio.h>\nint main(void) { return puts("built") < 0; }\n',
            "Makefile": "test: hi\n\t@./hi\n",
        }
    )
    assert world.abx("exec", "make", "-sj2", "test").stdout == "built\n"


def test_vim_under_tmux(world):
    terminal = Terminal(world, ABX, "exec", "tmux", "new-session", "vim README.md")
    terminal.expect("hello")
    terminal.type("A world")
    terminal.expect("world")
    terminal.type("\x0f:wq\r")
    assert terminal.finish() == 0
    assert (world.repo / "README.md").read_text() == "hello world\n"
    assert terminal.mode() == terminal.mode_before


def test_behind_an_authenticating_proxy_with_a_private_authority_and_no_dns(world):
    secure, plain = serve_http(world, "site.test"), serve_http(world)
    proxy = f"127.0.0.1:{start_squid(world)[1]}"
    allow = ["--allow", f"site.test:{secure.port}", "--allow", f"site.test:{plain.port}"]
    https, http = (f"https://site.test:{secure.port}/hello", f"http://site.test:{plain.port}/hello")
    env = {"HTTPS_PROXY": f"http://me:p%40ss@{proxy}"}
    done = world.box(f"curl -sSf {https} {http} && curl -sSf --noproxy '*' {https} && env", *allow, env=env)
    assert done.stdout.count("hello site.test") == 3 and "p%40ss" not in done.stdout
    world.box(f"! curl -sf {https}", env=env)
    world.box(f"! curl -sf {https}", *allow, env={"HTTPS_PROXY": f"http://me:wrong@{proxy}"})
    assert "cannot resolve site.test" in world.box(f"curl -s {http}", *allow, env=env | {"NO_PROXY": ".test"}).stdout
    assert len(secure.requests) == 2
